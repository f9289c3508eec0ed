/* A C++ library that uses Weir and leaves work behind. */
#ifndef STRESS_EXITS_SCENE_H
#define STRESS_EXITS_SCENE_H

#include <weir/types.h>

/* Tells a finished exit from a crash or a failed call. */
enum { EXIT_MARK = 42 };

/* The host functions are the program's, since the scene's own code may be unloaded. */
typedef struct scene {
  const char *selector;
  unsigned seed;         /* its two lowest bits choose which static destructors call Weir */
  weir_host_fn running;  /* has work pending behind it */
  weir_host_fn finished; /* the last of that work */
} scene;

WEIR_BEGIN_DECLS
WEIR_API void scene_set(const scene *wanted);
WEIR_END_DECLS

#endif
