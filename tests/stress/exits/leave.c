/* Usage: leave SCENE.so SELECTOR main|thread|dlclose SEED. Sets the scene, and leaves it in that way. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stress/exits/scene.h"

enum { DEADLINE_SECONDS = 15 };

static sem_t arrived, opened, done;

static void require(int condition, const char *otherwise) {
  if (condition) return;
  (void)fprintf(stderr, "%s\n", otherwise);
  _exit(EXIT_FAILURE);
}

static weir_status running(void *unused) {
  (void)unused;
  sem_post(&arrived);
  return sem_wait(&opened);
}

static weir_status finished(void *unused) {
  (void)unused;
  return sem_post(&done);
}

static void *exit_thread(void *unused) {
  (void)unused;
  exit(EXIT_MARK);
}

int main(int count, char **arguments) {
  require(count == 5, "expected four arguments");
  alarm(DEADLINE_SECONDS);
  require(!sem_init(&arrived, 0, 0) && !sem_init(&opened, 0, 0) && !sem_init(&done, 0, 0), "no semaphores");
  void *library = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
  require(library != NULL, "cannot load the scene");
  scene wanted = {arguments[2], (unsigned)strtoul(arguments[4], NULL, 10), running, finished};
  ((void (*)(const scene *))dlsym(library, "scene_set"))(&wanted);
  sem_wait(&arrived);

  if (strcmp(arguments[3], "dlclose") == 0) {
    require(dlclose(library) == 0 && !dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD), "the scene was not unloaded");
    /* The host function now returns into a library that nothing refers to. */
    sem_post(&opened);
    if (wanted.seed & 8) sem_wait(&done);
    return EXIT_MARK;
  }
  sem_post(&opened);
  if (strcmp(arguments[3], "main") == 0) return EXIT_MARK;
  pthread_t thread;
  require(pthread_create(&thread, NULL, exit_thread, NULL) == 0, "cannot start a thread");
  for (;;) pause();
}
