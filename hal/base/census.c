/* Lists /proc/self/task, and parses a thread's status file. */
#include "base/census.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

pid_t census_own_id(void) { return (pid_t)syscall(SYS_gettid); }

static const char *field(const char *status, const char *label) {
  const char *found = strstr(status, label);
  return found ? found + strlen(label) : "";
}

bool census_read(pid_t id, census_entry *out_entry) {
  char status[8192];
  (void)snprintf(status, sizeof status, "/proc/self/task/%d/status", (int)id);
  int file = open(status, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  ssize_t length = read(file, status, sizeof status - 1);
  close(file);
  if (length <= 0) return false;
  status[length] = '\0';
  *out_entry = (census_entry){.state = *field(status, "\nState:\t"),
                              .threads = (uint32_t)strtoul(field(status, "\nThreads:"), NULL, 10),
                              .blocked = strtoull(field(status, "\nSigBlk:"), NULL, 16)};
  return out_entry->state;
}

bool census_each(void (*visit)(pid_t id, void *arg), void *arg) {
  DIR *folder = opendir("/proc/self/task");
  if (!folder) return false;
  for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
    if (entry->d_name[0] != '.') visit((pid_t)strtol(entry->d_name, NULL, 10), arg);
  }
  closedir(folder);
  return true;
}
