/* A module that blocks while it is loaded, as a driver's compiler does, until the test answers it on a socket. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void ask_and_wait(void) {
  enum { PATIENCE_MILLISECONDS = 20000 };
  const char *number = getenv("TEST_SOCKET");
  struct pollfd peer = {.fd = number ? (int)strtol(number, NULL, 10) : -1, .events = POLLIN};
  if (write(peer.fd, "?", 1) == 1 && poll(&peer, 1, PATIENCE_MILLISECONDS) == 1 && write(peer.fd, "!", 1) != 1) abort();
}
