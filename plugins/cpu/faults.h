/* The fault hook, by which a program tests its handling of errors (P16). */
#ifndef CPU_FAULTS_H
#define CPU_FAULTS_H

#include "cpu.h"

/* Of each device: zero, a weir_fault that is to come, or a mark that the device is lost. */
extern _Atomic weir_fault faults[CPU_MOST_DEVICES];

weir_status faults_device_open(weir_plugin_device *device);
weir_status faults_device_extensions(weir_plugin_device *device, const weir_extension *const **out_list);

/* DEVICE_LOST if the device is. */
weir_status faults_check_device(const weir_plugin_device *device);

/* OK if another thread's work took the fault first. */
__attribute__((cold)) weir_status faults_take(const weir_plugin_device *device);

/* Begins each entry that does work. */
#define RETURN_IF_FAULT(device)                                                 \
  do {                                                                          \
    if (atomic_load_explicit(&faults[(device)->index], memory_order_relaxed)) { \
      weir_status taken = faults_take(device);                                  \
      if (taken != WEIR_OK) return taken;                                       \
    }                                                                           \
  } while (0)

#endif
