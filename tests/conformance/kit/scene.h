/* The state of one mishap, and the judging of what entries return in it. */
#ifndef CONFORMANCE_KIT_SCENE_H
#define CONFORMANCE_KIT_SCENE_H

#include "conformance/kit/mishap.h"
#include "conformance/kit/race.h"

enum { PART = SHEET_SIZE / 4, SMALL = 64 };

/* The parts of a sheet. */
enum { BEFORE = 0, AFTER = PART, LATER = 2 * PART };

typedef struct scene {
  mishap plan;
  workshop *shop;
  rig *on, *peer;
  uint64_t flags;           /* of the marker after the fault */
  lane victim, waiter, far; /* one that there is no queue for has no `device`, and so may a rig's side lane */
  sheet source, trace, aside, echo, far_source, far_echo; /* `trace` is the victim's, and `aside` the side lane's */
  void *earlier, *next, *later, *beside, *crossing, *waited, *far_waited; /* NULL if it was not recorded */
  weir_status told;                                                       /* by the entry that was given the work */
  bool loses, provoked, lost, peer_lost;                                  /* the last two: it has said so */
  bool has_later_work, has_more_aside, has_echo, has_glimpse;
  uint8_t glimpse[SHEET_SIZE]; /* of the trace, when its work was first said to have stopped */
  char story[256];
} scene;

#define CHECK(self, condition, format, ...) \
  EXPECT(condition, "expected " format "\nthe fault: %s", ##__VA_ARGS__, (self)->story)

#define CHECK_STATUS(self, condition, wanted, what, seen)                                      \
  CHECK(self, condition, "%s from %s, saw %s (%.1000s)", wanted, what, weir_status_name(seen), \
        (seen) == WEIR_OK ? "no error" : weir_last_error())

static inline bool coin(void) { return random_below(2); }

static inline bool is_queued(void) { return target.plugin.queue_create; }

static inline bool has_flag(uint64_t flag) { return target.plugin.flags & flag; }

/* Returns whether it was OK. Nothing else is right, but for the news that the device is lost. */
bool scene_unharmed(scene *self, const weir_plugin_device *device, weir_status status, const char *what);

void scene_expect_the_fault(scene *self, weir_status status, const char *what);

/* The queue that failed may refuse more work. */
bool scene_accepted(scene *self, lane queue, weir_status status);

#endif
