/* Adding the work of a mishap: before the fault, the fault itself, and after it. */
#ifndef CONFORMANCE_KIT_SCENE_WORK_H
#define CONFORMANCE_KIT_SCENE_WORK_H

#include "conformance/kit/scene.h"

void scene_lead_up(scene *self);
void scene_provoke(scene *self);
void scene_follow_up(scene *self, void *used_marker);
void scene_add_waiters(scene *self);
void scene_add_later_work(scene *self);
void scene_allocate_and_free(scene *self);

/* Records `marker` again, or a new one if that is NULL. NULL if it was not recorded. */
void *scene_add_marker(scene *self, lane queue, uint64_t flags, void *marker);

#endif
