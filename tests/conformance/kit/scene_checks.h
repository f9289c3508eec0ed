/* Learning of a mishap's fault, and what must hold afterwards. */
#ifndef CONFORMANCE_KIT_SCENE_CHECKS_H
#define CONFORMANCE_KIT_SCENE_CHECKS_H

#include "conformance/kit/scene.h"

/* Looks for the end of the failed work in the way that the plan says. */
void scene_inquire(scene *self);

/* These two are for the first marker after the fault. */
void scene_check_next(scene *self);
void scene_expect_next_to_tell(scene *self, weir_status status, const char *what);

/* Every other marker, and the work that each covers. It may be repeated. */
void scene_check_the_rest(scene *self);

void scene_check_fresh_start(scene *self);
void scene_check_peer(scene *self);

#endif
