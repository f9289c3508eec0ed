/* Linked into the library that counts lines, so that a process which ends with _exit still writes its counts. */
#include <sys/syscall.h>
#include <unistd.h>

void __gcov_dump(void);

__attribute__((visibility("default"))) void _exit(int status) {
  __gcov_dump();
  for (;;) syscall(SYS_exit_group, status);
}
