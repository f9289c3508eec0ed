/* Finds the vendors' compilers beside their plugins, and reads --for. It loads no plugin. */
#include "products.h"

#include <ctype.h>
#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <weir/backend.h>

#include "../cli.h"
#include "manifest.h"
#include "workspace.h"

static void add(request *asked, product added) {
  product *all = lasting(calloc(asked->product_count + 1, sizeof *all));
  if (asked->product_count) memcpy(all, asked->products, asked->product_count * sizeof *all);
  all[asked->product_count++] = added;
  asked->products = all;
}

static product *with_format(const request *asked, const char *format) {
  for (size_t i = 0; i < asked->product_count; i++) {
    if (!strcmp(asked->products[i].format, format)) return &asked->products[i];
  }
  return NULL;
}

static bool is_format(const char *text) {
  size_t length = 0;
  while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-') length++;
  return length && length < sizeof((weir_device_info *)NULL)->module_format && !text[length];
}

/* Adds to `found` a product for each file in the folder that is named `before`, a format and `after`. */
static void find_files(const char *folder, const char *before, const char *after, const char *name, request *found) {
  struct dirent **files = NULL;
  int count = scandir(folder, &files, NULL, alphasort);
  for (int i = 0; i < count; i++) {
    const char *file = ((struct dirent *)lasting(files[i]))->d_name;
    if (strlen(file) <= strlen(before) + strlen(after) || strncmp(file, before, strlen(before)) != 0) continue;
    char *format = formatted("%s", file + strlen(before));
    char *end = format + strlen(format) - strlen(after);
    if (strcmp(end, after) != 0) continue;
    *end = '\0';
    product each = {.name = name ? name : format, .format = format, .is_vendors = true};
    each.compiler = name ? formatted("%s/%s", folder, file) : NULL;
    if (is_format(format)) add(found, each);
  }
  free((void *)files);
}

static void find_compilers(const char *name, const char *path, void *found) {
  static const char *previous = "";
  if (!strcmp(name, previous)) return; /* a plugin that another hides */
  previous = formatted("%s", name);
  find_files(dirname(formatted("%s", path)), formatted("weir-%s.", name), ".compiler", previous, found);
}

static void choose(request *all, const char *name) {
  const char *known = "";
  bool any = false;
  for (product *each = all->products; each < all->products + all->product_count; each++) {
    if (!strcasecmp(each->name, name)) any = each->chosen = true;
    if (each == all->products || strcmp(each->name, each[-1].name) != 0)
      known = formatted("%s%s%s", known, *known ? ", " : "", each->name);
  }
  if (any) return;
  exit(cli_error(EXIT_USAGE, "--for takes %s, not '%s'; another backend needs a compiler beside its plugin", known,
                 name));
}

static void pass_over(request *asked, const product *later, const product *first) {
  if (asked->named) {
    exit(cli_error(EXIT_USAGE, "%s and %s would both write the .%s file; build each with an --output of its own",
                   first->name, later->name, first->format));
  }
  asked->passed_over = formatted("%s%-7s left out: the .%s file is %s's; build it with --for %s and another --output\n",
                                 asked->passed_over, later->name, first->format, first->name, later->name);
}

void products_choose(request *asked, const char *names) {
  request all = {0};
  for (backend each = 0; each < BACKENDS; each++)
    add(&all, (product){.name = backends[each].name, .format = backends[each].format, .built_in = each});
  if (weir_backend_scan(find_compilers, &all) != WEIR_OK) exit(cli_error(EXIT_FAILED, "%s", weir_last_error()));
  asked->named = names;
  asked->passed_over = "";
  char *rest = formatted("%s", names ? names : "");
  for (const char *name = NULL; (name = strsep(&rest, "," BLANKS));) {
    if (*name) choose(&all, name);
  }
  /* A format has one file. It is the first backend's, unless only a later one was asked for. */
  for (product *each = all.products; each < all.products + all.product_count; each++) {
    product *first = with_format(asked, each->format);
    each->chosen |= !names;
    if (!first) add(asked, *each);
    if (first && first->chosen && each->chosen) pass_over(asked, each, first);
    if (first && !first->chosen && each->chosen) *first = *each;
  }
}

void products_add_earlier(request *asked) {
  request found = {0};
  const char *slash = strrchr(asked->output, '/');
  find_files(dirname(formatted("%s", asked->output)), formatted("%s.", slash ? slash + 1 : asked->output), "", NULL,
             &found);
  for (size_t i = 0; i < found.product_count; i++) {
    const char *format = found.products[i].format;
    if (!with_format(asked, format) && manifest_has_trailer(formatted("%s.%s", asked->output, format), format))
      add(asked, found.products[i]);
  }
}
