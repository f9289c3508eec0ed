#include "memory/chunk.h"

#include <stdlib.h>

chunk *chunk_new(heap *owner) {
  chunk *made = owner->spare_chunks;
  if (!made) return malloc(sizeof *made);
  owner->spare_chunks = made->after;
  return made;
}

void chunk_delete(heap *owner, chunk *self) {
  self->after = owner->spare_chunks;
  owner->spare_chunks = self;
}

static void claim_extend(claim *self, uint64_t count, doubts at_use) {
  self->doubts.program = MAX(self->doubts.program, at_use.program);
  self->doubts.communication = MAX(self->doubts.communication, at_use.communication);
  if (count <= self->by_count.start) return;
  tree_remove(&self->arena->claims, &self->by_count);
  self->by_count.start = count;
  tree_insert(&self->arena->claims, &self->by_count);
}

static claim *claim_of(const arena *by, const chunk *on) {
  claim *found = on->claims;
  while (found && found->arena != by) found = found->next;
  return found;
}

bool claim_add(arena *by, chunk *on, uint64_t count, doubts at_use) {
  heap *owner = by->heap;
  claim *made = claim_of(by, on);
  by->newest = MAX(by->newest, count);
  if (made) {
    claim_extend(made, count, at_use);
    made->serial = owner->claims_made++;
    return true;
  }
  made = owner->spare_claims ? owner->spare_claims : malloc(sizeof *made);
  if (!made) return false;
  if (made == owner->spare_claims) owner->spare_claims = made->next;
  /* Field by field, since gcc clears the whole with a slow string instruction. */
  made->by_count.start = made->by_count.end = count;
  made->doubts = at_use;
  made->serial = owner->claims_made++;
  made->arena = by;
  made->chunk = on;
  made->next = on->claims;
  on->claims = made;
  if (!by->claims.root) {
    list_append(&owner->arenas, &by->link);
    owner->arena_count++;
  }
  tree_insert(&by->claims, &made->by_count);
  return true;
}

void claim_drop(claim *self) {
  heap *owner = self->arena->heap;
  claim **at = &self->chunk->claims;
  while (*at != self) at = &(*at)->next;
  *at = self->next;
  tree_remove(&self->arena->claims, &self->by_count);
  if (!self->arena->claims.root) {
    list_remove(&owner->arenas, &self->arena->link);
    owner->arena_count--;
  }
  self->next = owner->spare_claims;
  owner->spare_claims = self;
}

/* NULL for a chunk with several claims, which no stream can have without waiting. */
static tree *home_of(heap *owner, const chunk *self) {
  if (!self->claims) return &owner->free[self->segment->tier];
  return self->claims->next ? NULL : &self->claims->arena->chunks[self->segment->tier];
}

static list *list_of(heap *owner, const chunk *self) {
  return self->claims ? &owner->pending_chunks : self->before || self->after ? NULL : &owner->idle_chunks;
}

void chunk_unfile(heap *owner, chunk *self) {
  owner->pending -= self->claims ? self->size : 0;
  if (home_of(owner, self)) tree_remove(home_of(owner, self), &self->by_fit);
  if (list_of(owner, self)) list_remove(list_of(owner, self), &self->link);
}

static void file_alone(heap *owner, chunk *self) {
  owner->pending += self->claims ? self->size : 0;
  self->in_use = false;
  self->by_fit.start =
      owner->splits ? self->segment->number << 32 | (uint32_t)(self->offset / HEAP_ALIGNMENT) : self->size;
  self->by_fit.end = self->size;
  if (home_of(owner, self)) tree_insert(home_of(owner, self), &self->by_fit);
  if (list_of(owner, self)) list_append(list_of(owner, self), &self->link);
}

void chunk_absorb(heap *owner, chunk *self, chunk *next) {
  for (claim *moved = NULL; (moved = next->claims);) {
    claim *same = claim_of(moved->arena, self);
    if (same) {
      claim_extend(same, moved->by_count.start, moved->doubts);
      same->serial = MAX(same->serial, moved->serial);
      claim_drop(moved);
    } else {
      next->claims = moved->next;
      moved->chunk = self;
      moved->next = self->claims;
      self->claims = moved;
    }
  }
  self->size += next->size;
  self->after = next->after;
  if (next->after) next->after->before = self;
  chunk_delete(owner, next);
}

/* Memory that is about to be free must not be joined to memory that is behind a hold. */
static bool may_join(const chunk *self, const chunk *neighbour) {
  if (!neighbour || neighbour->in_use) return false;
  const claim *a = self->claims;
  const claim *b = neighbour->claims;
  if (!a || !b) return a == b;
  return !a->next && !b->next && a->arena == b->arena &&
         ((a->doubts.program == b->doubts.program && a->doubts.communication == b->doubts.communication) ||
          (claim_is_sure(a) && claim_is_sure(b)));
}

void chunk_file(heap *owner, chunk *self) {
  if (may_join(self, self->after)) {
    chunk_unfile(owner, self->after);
    chunk_absorb(owner, self, self->after);
  }
  if (may_join(self, self->before)) {
    self = self->before;
    chunk_unfile(owner, self);
    chunk_absorb(owner, self, self->after);
  }
  file_alone(owner, self);
}

static void drop_claims(chunk *self) {
  while (self->claims) claim_drop(self->claims);
}

static bool copy_claims(chunk *to, const chunk *from) {
  for (const claim *each = from->claims; each; each = each->next) {
    if (!claim_add(each->arena, to, each->by_count.start, each->doubts)) return false;
  }
  return true;
}

chunk *chunk_carve(heap *owner, chunk *self, size_t size, bool keep_claims) {
  chunk_unfile(owner, self);
  chunk *front = owner->splits && self->size > size ? chunk_new(owner) : NULL;
  if (front) {
    front->segment = self->segment;
    front->offset = self->offset;
    front->size = size;
    front->before = self->before;
    front->after = self;
    front->claims = NULL;
  }
  if (front && keep_claims && !copy_claims(front, self)) {
    drop_claims(front);
    chunk_delete(owner, front);
    front = NULL;
  }
  if (front) {
    if (front->before) front->before->after = front;
    self->before = front;
    self->offset += size;
    self->size -= size;
    file_alone(owner, self);
  } else {
    front = self;
    if (!keep_claims) drop_claims(front);
  }
  front->in_use = true;
  return front;
}
