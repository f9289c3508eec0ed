/* The cases, and choosing among them. */
#ifndef RUNNER_CATALOG_H
#define RUNNER_CATALOG_H

#include "conformance/case.h"

/* In the order in which they run. */
const conformance_case *catalog_first(void);

/* Keeps the cases that match a term of the comma-separated filter. Returns a term that matches none, or NULL. */
const char *catalog_keep(const char *filter);

/* Keeps every `count`th case, beginning with the `number`th, so that the shards get like shares of the slow ones. */
void catalog_keep_shard(uint64_t number, uint64_t count);

const char *subject_name(subject tested);

/* Whether the case cites a rule of the group, which is a letter such as 'M'. */
bool case_is_in_group(const conformance_case *self, char group);
bool case_cites(const conformance_case *self, const char *rule);

#endif
