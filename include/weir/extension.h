/* Extensions: named, versioned tables in which a plugin offers what Weir has no call for (B8). */
#ifndef WEIR_EXTENSION_H
#define WEIR_EXTENSION_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

struct weir_plugin_device;

/* The first member of every table. A later version only adds to the end of its table; any other change takes a new
 * name. Names that begin with "weir." are Weir's own, and a vendor's begin with the name of its plugin. */
typedef struct weir_extension {
  const char *name;
  uint32_t version; /* from 1 */
  uint32_t reserved;
} weir_extension;

/* Gives the device's table of that name, if its version is `version` or later, and what the plugin calls the device,
 * which most tables' functions take. Both last until weir_shutdown. `out_plugin_device` may be NULL. Weir has no part
 * in a call of such a function, so read the table's own header for what it allows.
 * Fails with NOT_FOUND, which names the tables that there are, or UNSUPPORTED if this one is too old. */
WEIR_API weir_status weir_device_get_extension(weir_device device, const char *name, uint32_t version,
                                               const void **out_table, struct weir_plugin_device **out_plugin_device);

/* Gives all of the device's tables, in an array that ends with NULL and lasts until weir_shutdown. */
WEIR_API weir_status weir_device_list_extensions(weir_device device, const weir_extension *const **out_list);

/* The fault hook, by which a test makes work fail on the device (P16). Version 1. */
#define WEIR_FAULT_EXTENSION "weir.faults"

typedef uint32_t weir_fault;
enum {
  WEIR_FAULT_OPERATION = 1, /* the work fails with FAILED, and the device goes on */
  WEIR_FAULT_DEVICE = 2,    /* the device is lost, at least until it is closed */
};

typedef struct weir_fault_extension {
  weir_extension header;

  /* The next copy, fill or launch that the device is given, strided ones too, fails when its turn comes, by the path
   * that a real fault takes. It may be called from any thread at any time. UNSUPPORTED for a fault that the driver
   * cannot provoke. */
  weir_status (*fail_next)(struct weir_plugin_device *device, weir_fault fault);
} weir_fault_extension;

WEIR_END_DECLS

#endif
