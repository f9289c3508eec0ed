/* An intrusive doubly linked list. All zero is empty. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include <stddef.h>

typedef struct list_link {
  struct list_link *previous, *next;
} list_link;

typedef struct list {
  list_link *first, *last;
} list;

#define LIST_EACH(link, items) for (list_link * (link) = (items)->first; (link); (link) = (link)->next)

static inline size_t list_length(const list *items) {
  size_t length = 0;
  LIST_EACH (link, items) length++;
  return length;
}

static inline void list_insert(list *items, list_link *previous, list_link *added, list_link *next) {
  *added = (list_link){previous, next};
  *(previous ? &previous->next : &items->first) = added;
  *(next ? &next->previous : &items->last) = added;
}

static inline void list_append(list *items, list_link *added) { list_insert(items, items->last, added, NULL); }

static inline void list_prepend(list *items, list_link *added) { list_insert(items, NULL, added, items->first); }

static inline void list_remove(list *items, list_link *removed) {
  *(removed->previous ? &removed->previous->next : &items->first) = removed->next;
  *(removed->next ? &removed->next->previous : &items->last) = removed->previous;
}

static inline list_link *list_pop(list *items) {
  list_link *first = items->first;
  if (!first) return NULL;
  items->first = first->next;
  *(first->next ? &first->next->previous : &items->last) = NULL;
  return first;
}

#endif
