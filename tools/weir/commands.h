/* The subcommands of `weir`. Each gets its own name as argv[0], and returns the exit code. */
#ifndef COMMANDS_H
#define COMMANDS_H

int command_devices(int argc, char **argv);
int command_demo(int argc, char **argv);
int command_new_plugin(int argc, char **argv);
int command_build_kernel(int argc, char **argv);
int command_check(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_conform(int argc, char **argv);

#endif
