/* weir demo: a pipeline, and a first example of Weir.
 *
 * The data go through a device in chunks. Each chunk is uploaded, changed by a kernel, and downloaded, and each of
 * those stages has a stream. With two buffers on the device, one chunk can be uploaded while the one before is
 * computed. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/weir.h>

#include "cli.h"
#include "commands.h"
#include "shipped_kernels.h"

enum { CHUNK_BYTES = 4 << 20, CHUNK_VALUES = CHUNK_BYTES / sizeof(uint32_t), MOST_CHUNKS = 1000 };

/* Every call returns a status, and leaves a sentence about any failure in weir_last_error(). */
static void check(weir_status status) {
  if (status != WEIR_OK) exit(cli_error(EXIT_FAILED, "%s", weir_last_error()));
}

/* A buffer on the device, and an event for each stage that a chunk in it has passed. */
typedef struct slot {
  weir_buffer buffer;
  weir_event uploaded, computed, downloaded;
} slot;

typedef struct pipeline {
  weir_stream upload, compute, download;
  weir_kernel kernel; /* zero on a device without kernels */
  uint32_t group_size;
  slot slots[2];
  size_t chunks;
  uint32_t *input, *output;
} pipeline;

/* Queues one chunk's work, and returns without waiting for any of it. */
static void queue_chunk(const pipeline *job, size_t chunk) {
  const slot *current = &job->slots[chunk % 2];
  size_t first = chunk * CHUNK_VALUES;

  /* The buffer is free once its last chunk has left. */
  if (chunk >= 2) check(weir_stream_wait_event(job->upload, current->downloaded));
  check(weir_upload(job->upload, current->buffer, 0, job->input + first, CHUNK_BYTES));
  check(weir_event_record(current->uploaded, job->upload));

  check(weir_stream_wait_event(job->compute, current->uploaded));
  if (job->kernel.id) {
    uint32_t count = CHUNK_VALUES;
    weir_grid grid = weir_grid_1d(count, job->group_size);
    weir_arg args[] = {weir_arg_buffer(current->buffer, WEIR_READ_WRITE), weir_arg_value(&count, sizeof count)};
    check(weir_launch(job->compute, job->kernel, &grid, args, 2));
  }
  check(weir_event_record(current->computed, job->compute));

  check(weir_stream_wait_event(job->download, current->computed));
  check(weir_download(job->download, job->output + first, current->buffer, 0, CHUNK_BYTES));
  /* Recording an event again changes none of the waits that were queued on it. */
  check(weir_event_record(current->downloaded, job->download));
}

/* Runs the whole job, checks every value, and returns the time that it took. */
static double run(const pipeline *job) {
  memset(job->output, 0, job->chunks * CHUNK_BYTES);
  double start = cli_seconds();
  for (size_t chunk = 0; chunk < job->chunks; chunk++) queue_chunk(job, chunk);
  /* One wait is enough: a failure on any stream follows the events to this one. */
  check(weir_stream_sync(job->download, WEIR_FOREVER));
  double elapsed = (cli_seconds() - start) * 1e3;

  for (size_t i = 0; i < job->chunks * CHUNK_VALUES; i++) {
    uint32_t expected = job->kernel.id ? 3 * job->input[i] + 1 : job->input[i];
    if (job->output[i] == expected) continue;
    exit(cli_error(EXIT_FAILED, "value %zu is wrong: expected %" PRIu32 ", saw %" PRIu32, i, expected, job->output[i]));
  }
  return elapsed;
}

static weir_stream make_stream(weir_device device, const char *name, weir_role role) {
  weir_stream stream;
  check(weir_stream_create(device, &(weir_stream_desc){.size = sizeof(weir_stream_desc), .name = name, .role = role},
                           &stream));
  return stream;
}

/* Pinned memory is host memory that a device can copy from and to while other work goes on. */
static uint32_t *make_host_array(weir_device device, size_t chunks) {
  weir_buffer buffer;
  void *address = NULL;
  check(weir_buffer_alloc(device, WEIR_MEMORY_PINNED, chunks * CHUNK_BYTES, &buffer));
  check(weir_buffer_address(buffer, &address));
  return address;
}

static void explain_no_kernel(const weir_device_info *info) {
  printf("The demo has no kernel for this device, so it runs its copies only.\n");
  if (info->capabilities & WEIR_CAP_KERNELS)
    printf("Build %s as demo.%s, and give that with --module.\n", cli_installed_path("share/weir/demo.c"),
           info->module_format);
}

/* With no extension, a name stands for the image that suits the device: demo.so, demo.ptx and so on. */
static void load_kernel(pipeline *job, weir_device device, const char *asked) {
  weir_module module;
  weir_device_info info = {.size = sizeof info};
  weir_kernel_info limits = {.size = sizeof limits};
  check(weir_device_get_info(device, &info));
  const char *path = asked ? asked : shipped_kernels("demo", &info, NULL);
  weir_status status = path ? weir_module_load_file(device, path, &module) : WEIR_UNSUPPORTED;
  if (!path || (status == WEIR_UNSUPPORTED && !asked)) {
    explain_no_kernel(&info);
    return;
  }
  check(status);
  check(weir_module_kernel(module, "triple_plus_one", &job->kernel));
  check(weir_kernel_get_info(job->kernel, &limits));
  job->group_size = limits.suggested_group_size[0];
}

static pipeline make_pipeline(weir_device device, size_t chunks, const char *module) {
  pipeline job = {.chunks = chunks};
  load_kernel(&job, device, module);
  job.upload = make_stream(device, "upload", WEIR_ROLE_TRANSFER);
  job.compute = make_stream(device, "compute", WEIR_ROLE_COMPUTE);
  job.download = make_stream(device, "download", WEIR_ROLE_TRANSFER);
  for (slot *each = job.slots; each < job.slots + 2; each++) {
    check(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, CHUNK_BYTES, &each->buffer));
    check(weir_event_create(0, &each->uploaded));
    check(weir_event_create(0, &each->computed));
    check(weir_event_create(0, &each->downloaded));
  }
  job.input = make_host_array(device, chunks);
  job.output = make_host_array(device, chunks);
  for (uint32_t i = 0; i < chunks * CHUNK_VALUES; i++) job.input[i] = (i + 1) * 2654435761U;
  return job;
}

/* The demo destroyed nothing. The registry knows every stream, and releases them all. */
static void release_streams(void) {
  weir_stream streams[3];
  weir_stream_info infos[3];
  size_t before = 0;
  size_t after = 0;
  check(weir_registry_streams(streams, 3, &before));
  for (size_t i = 0; i < before && i < 3; i++) {
    infos[i].size = sizeof infos[i];
    check(weir_stream_get_info(streams[i], &infos[i]));
  }
  check(weir_registry_release_all(WEIR_FOREVER));
  check(weir_registry_streams(NULL, 0, &after));
  printf("The registry released %zu streams:", before - after);
  for (size_t i = 0; i < before && i < 3; i++) printf("%s %s", i ? "," : "", infos[i].name);
  printf("\n");
}

int command_demo(int argc, char **argv) {
  const char *selector = NULL;
  const char *module = NULL;
  const char *chunks_text = "64";
  cli_parse(argc, argv,
            "Usage: weir demo [--device SELECTOR] [--chunks N] [--module FILE]\n\n"
            "Puts N chunks of 4 MiB through upload, kernel and download on three streams, and checks every value.\n"
            "N is 64 by default, which takes 512 MiB of host memory.\n"
            "SELECTOR is name[:index], such as cpu or gpu:1. The default is $WEIR_DEVICE, and then auto.\n"
            "FILE is share/weir/demo.c, built for that device. The default is kernels/BACKEND/demo.FORMAT\n"
            "beside its plugin.\n",
            (cli_option[]){
                {"device", .value = &selector}, {"chunks", .value = &chunks_text}, {"module", .value = &module}, {0}},
            NULL);
  size_t chunks = cli_number("chunks", chunks_text, 1, MOST_CHUNKS);

  weir_device device;
  weir_device_info info = {.size = sizeof info};
  check(weir_device_select(selector, &device));
  check(weir_device_get_info(device, &info));
  printf("Device: %s:%" PRIu32 ", %s\n", info.backend, info.index, info.name);

  pipeline overlapped = make_pipeline(device, chunks, module);
  pipeline serial = overlapped;
  serial.upload = serial.download = serial.compute;

  run(&serial); /* warms up the device and its memory */
  double one = run(&serial);
  double three = run(&overlapped);
  printf("%zu MiB in %zu chunks: all %zu values are correct\n", chunks * CHUNK_BYTES >> 20, chunks,
         chunks * CHUNK_VALUES);
  printf("  one stream:    %6.1f ms\n  three streams: %6.1f ms (%.2f times the speed)\n", one, three, one / three);

  release_streams();
  check(weir_shutdown(WEIR_FOREVER)); /* and the buffers, events and module */
  return EXIT_OK;
}
