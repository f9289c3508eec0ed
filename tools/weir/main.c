/* The entry point of `weir`: prints the usage, or runs a subcommand. */
#include <stdio.h>
#include <string.h>
#include <weir/plugin.h>
#include <weir/version.h>

#include "cli.h"
#include "commands.h"

static const struct {
  const char *name, *summary;
  int (*run)(int argc, char **argv);
} commands[] = {
    {"devices", "list the backends and their devices, or why one is unusable", command_devices},
    {"demo", "run a pipeline on three streams, and check its results", command_demo},
    {"check", "run a program, and report its races and leaks", command_check},
    {"trace", "run a program, and write its timeline for Perfetto", command_trace},
    {"build-kernel", "build a file of kernels for every backend", command_build_kernel},
    {"new-plugin", "write a working plugin to start from", command_new_plugin},
    {"conform", "test a plugin against the contract", command_conform},
};

enum { COMMAND_COUNT = sizeof commands / sizeof commands[0] };

static void print_usage(FILE *out) {
  (void)fputs("Usage: weir COMMAND [OPTIONS]\n       weir --help | --version\n\nCommands:\n", out);
  for (size_t i = 0; i < COMMAND_COUNT; i++) (void)fprintf(out, "  %-14s%s\n", commands[i].name, commands[i].summary);
  (void)fputs("\n'weir COMMAND --help' describes a command.\nExit codes: 0 success, 1 failure, 2 bad usage.\n", out);
}

static int run(int argc, char **argv) {
  if (argc < 2) {
    print_usage(stderr);
    return EXIT_USAGE;
  }
  for (size_t i = 0; i < COMMAND_COUNT; i++) {
    if (!strcasecmp(argv[1], commands[i].name)) return commands[i].run(argc - 1, argv + 1);
  }
  if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
    print_usage(stdout);
  } else if (!strcmp(argv[1], "--version")) {
    printf("weir %s (plugin ABI %d.%d)\n", weir_version(), WEIR_ABI_MAJOR, WEIR_ABI_MINOR);
  } else {
    return cli_error(EXIT_USAGE, "unknown %s '%s'; see 'weir --help'", argv[1][0] == '-' ? "option" : "command",
                     argv[1]);
  }
  return EXIT_OK;
}

int main(int argc, char **argv) { return cli_finish(run(argc, argv)); }
