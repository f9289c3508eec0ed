/* Asking about a kernel: the groups that it can have, those that suit it (K6), and the driver's own handle (B9). */
#include <weir/module.h>

#include "base/sized.h"
#include "device/driver.h"
#include "device/extension.h"
#include "resource/module.h"

/* Enough to hide the latency of a GPU's memory, and the cost of a group on a CPU. */
enum { USUAL_ITEMS = 256 };

/* The module is kept, so its kernels stay. */
static weir_status describe(device *owner, const kernel *asked, weir_kernel_info *info) {
  static const signature unknown = {.max_items = UINT64_MAX};
  const signature *known = asked->signature ? asked->signature : &unknown;
  uint64_t most = owner->info.max_group_items;
  uint32_t multiple = 1;
  if (owner->driver->kernel_limits) TRY(DRIVER(owner, kernel_limits, asked->native, &most, &multiple));
  most = MIN(MIN(most, owner->info.max_group_items), known->max_items);
  uint64_t product = 1;
  for (int axis = 0; axis < 3; axis++) {
    uint32_t size = known->shape[axis] ? known->shape[axis] : (uint32_t)MIN(owner->info.max_group_size[axis], most);
    info->max_group_size[axis] = size;
    info->suggested_group_size[axis] = known->shape[axis] ? size : 1;
    product = MIN(product * size, UINT32_MAX);
  }
  info->max_group_items = MIN(most, product);
  if (known->shape[0]) return WEIR_OK;
  uint32_t items = MIN(info->max_group_size[0], MAX((uint32_t)USUAL_ITEMS, multiple));
  info->suggested_group_size[0] = multiple && items > multiple ? items - items % multiple : items;
  return WEIR_OK;
}

/* Keeps the kernel's module, for the caller to let go. */
static weir_status acquire(weir_kernel handle, kernel **out_kernel, module **out_module) {
  kernel *asked = *out_kernel = slot_peek(&kernel_table, handle.id);
  module *of = *out_module = asked ? slot_lock(&module_table, load_relaxed(&asked->module_id)) : NULL;
  if (!of) return slot_error(&kernel_table, handle.id);
  bool live = load_acquire(&asked->slot.id) == handle.id;
  if (live) ref_take(&of->resource.refs);
  lock_drop(&of->resource.slot.lock);
  return live ? WEIR_OK : slot_error(&kernel_table, handle.id);
}

static weir_status get_info(weir_kernel handle, weir_kernel_info *out_info) {
  kernel *asked = NULL;
  module *of = NULL;
  TRY(sized_clear("out_info", out_info));
  TRY(acquire(handle, &asked, &of));
  weir_kernel_info info = {.size = sizeof info};
  weir_status status = life_check();
  if (status == WEIR_OK) status = describe(of->resource.device, asked, &info);
  resource_let_go(&of->resource, NULL);
  if (status == WEIR_OK) sized_write(out_info, &info, sizeof info);
  return status;
}

weir_status weir_kernel_get_info(weir_kernel kernel, weir_kernel_info *out_info) {
  return API(get_info(kernel, out_info));
}

static weir_status get_native(weir_kernel handle, void **out_native) {
  kernel *asked = NULL;
  module *of = NULL;
  TRY(clear_output(out_native));
  TRY(acquire(handle, &asked, &of));
  weir_status status = device_native_handle(of->resource.device, WEIR_NATIVE_KERNEL, asked->native, out_native);
  resource_let_go(&of->resource, NULL);
  return status;
}

weir_status weir_kernel_native(weir_kernel kernel, void **out_native) { return API(get_native(kernel, out_native)); }
