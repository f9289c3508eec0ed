/* Short forms of Weir calls that must succeed, and small pieces of work. */
#ifndef SYSTEM_HARNESS_WORK_H
#define SYSTEM_HARNESS_WORK_H

#include <semaphore.h>
#include <weir/cpu_kernel.h>
#include <weir/weir.h>

weir_device select_device(const char *selector);
weir_device_info info_of(weir_device device);
weir_stream new_stream(weir_device device);
weir_stream named_stream(weir_device device, const char *name);
weir_buffer new_buffer(weir_device device, size_t size);
char *address_of(weir_buffer buffer); /* which must be a multiple of 256 */
weir_event new_event(void);
weir_module load_module(weir_device device, const char *fixture_name);
weir_kernel kernel_of(weir_module module, const char *name);

/* A kernel of the fixture plugin, which accepts any image and name. */
weir_kernel any_kernel(weir_device device);
weir_status launch_one_group(weir_stream stream, weir_kernel kernel);

/* Runs `body` as a kernel of `groups` groups, on a stream of the first cpu device. */
void launch_function(weir_stream stream, weir_status (*body)(const weir_cpu_work *work), uint32_t groups);

/* Makes `stream` wait until the event that it returns is signalled. */
weir_event hold_stream(weir_stream stream);

/* `expected` has the form "backend:index". */
void expect_selects(const char *selector, const char *expected);

/* Selecting fails with `expected` and clears its output. */
void expect_not_selected(const char *selector, weir_status expected);

/* Bytes survive an upload, a copy and a download, and a host function runs. Releases what it makes. */
void expect_works(weir_device device);

/* Bytes that differ from those at any nearby offset, or from another seed. The caller frees them. */
unsigned char *patterned_bytes(size_t size, unsigned seed);
void expect_holds(weir_stream stream, weir_buffer buffer, const void *expected, size_t size);

/* These add one to an atomic_int. */
weir_status count_call(void *counter);
void count_callback(weir_status status, void *counter);

/* A place where threads stop until the test lets them go. */
typedef struct gate {
  sem_t arrived, opened;
} gate;

void gate_init(gate *self);
weir_status stop_at_gate(void *self);
void gate_await_arrival(gate *self);
void gate_let_one_pass(gate *self);

/* Returns once `stream` is stuck in a host function at a fresh gate. */
void stick_stream(weir_stream stream, gate *self);

#endif
