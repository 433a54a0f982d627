// The runtime, for those who embed it: runners, server executables and libraries.
// One thread at a time may use a context. A function that returns int gives 0 on success, and one that returns a
// pointer gives null on failure; kz_last_error then says why.
#ifndef KZ_RUNTIME_H
#define KZ_RUNTIME_H

#include <stdio.h>

#include "program.h"

// Threads, memory and perhaps a device. It outlives the programs loaded into it.
typedef struct kz_context kz_context;
// A loaded program, with its constants and tunables.
typedef struct kz_module kz_module;

// KZ_HOST runs the targets "c" and "multicore".
typedef enum { KZ_HOST, KZ_CUDA, KZ_OPENCL } kz_api;

// Zero or null is the default of every field. What the pointers refer to must outlive the context.
typedef struct {
  kz_api api;
  // By default as many as the affinity mask allows.
  int threads;
  // Logging notes what the runtime does. Debugging also waits for each launch, and notes its sizes and time.
  int logging, debugging;
  // By default standard error.
  FILE *log;

  // A part of the device's name, "#k" for number k in the list, or "#k PART" for number k of those with PART in their
  // name. Numbers start at 0. By default the first GPU, or else the first device.
  const char *device;
  // A part of an OpenCL platform's name. Only its devices then count.
  const char *platform;
  // An in-order cl_command_queue to work in. It decides the device.
  void *queue;
  // For CUDA, keeps arrays in managed memory, which the host can address too.
  int unified_memory;

  // For the OpenCL compiler or NVRTC.
  const char *const *build_options;
  int build_option_count;
  // Keeps the binary, if kz_load has to build one.
  const char *cache_file;
  // Files that kz_load writes the device code to, or takes it from. For CUDA, the binary is PTX.
  const char *dump_source, *load_source, *dump_binary, *load_binary;

  // The fallbacks of the tunables that kz_tunable names, and of all thresholds.
  kz_int default_block_size, default_grid_size, default_tile_size, default_reg_tile_size, default_threshold;
} kz_config;

#define KZ_MESSAGE_BYTES 4096

typedef struct {
  // As replies name it. It may be the failed program's own string.
  const char *code;
  // -1 if there is none.
  int site;
  char message[KZ_MESSAGE_BYTES];
} kz_error;

typedef struct {
  char name[256], platform[256];
  int is_gpu;
  // For CUDA only, as the 90 of sm_90 and the 13000 of CUDA 13.0.
  int architecture, driver_version;
  kz_int memory_bytes;
} kz_device_info;

typedef struct {
  const char *name;
  // The text of the site, or null.
  const char *place;
  int site;
  // How many runs the duration covers. Past a cap, events with one name and site are merged.
  kz_int count;
  double microseconds;
} kz_event;

typedef struct {
  const char *space;
  kz_int current, peak;
} kz_usage;

// Generated code recurses and keeps arrays on the stack, so do all else inside this. Gives an errno.
int kz_with_big_stack(void (*body)(void *), void *argument);

kz_api kz_api_of(const kz_program *);

// Starts no thread and touches no device. Null only if the host is out of memory.
kz_context *kz_context_new(const kz_config *);
// Makes the device ready now, and not at its first use.
int kz_context_start(kz_context *);
// Unload all modules first. Frees all memory, even if it is still held.
void kz_context_free(kz_context *);
// Not 0 once the device has had a fault that only a new process recovers from.
int kz_context_broken(const kz_context *);
const kz_error *kz_last_error(const kz_context *);
// Loads the driver, but makes no device context.
int kz_describe_device(kz_context *, kz_device_info *);
// Writes a line for each device of the configured API and platform, with the "#k" that chooses it. Gives their number,
// or -1 after writing why there are none.
int kz_list_devices(const kz_config *, FILE *);
// Lists the devices on standard output, and reads a number from standard input. Gives 0 and a value for the field
// `device`, or 1 if there is no device or the input ends first.
int kz_ask_for_device(const kz_config *, char choice[16]);
// The cl_command_queue or CUstream that the context works in. The context keeps its reference.
void *kz_device_queue(kz_context *);
// Waits for all work on the device.
int kz_context_sync(kz_context *);
// These two replace a field of the configuration.
void kz_set_log(kz_context *, FILE *);
void kz_set_cache_file(kz_context *, const char *path);
// Gives unused memory back to the system.
void kz_clear_caches(kz_context *);

// `image` is source that starts with "// kenaz", or a binary, or such source, a zero byte and its binary. It is empty
// if there are no kernels, and is done with on return. A binary for CUDA is a cubin or PTX.
kz_module *kz_load(kz_context *, const kz_program *, const void *image, kz_int image_bytes);
// Also forgets the events, since they refer to the program.
void kz_unload(kz_module *);
// The position of a tunable, or -1.
int kz_find_tunable(const kz_module *, const char *name);
// A null value brings back the program's default.
void kz_set_tunable(kz_module *, int index, const kz_int *value);
// As Futhark's tools name it.
const char *kz_tunable_class(const kz_program *, int index);

// Borrows the arguments, and gives a hold on the memory of each result. A unique argument is overwritten if it has one
// hold and is passed once, and is otherwise copied first.
int kz_run(kz_module *, int entry, kz_slot *results, const kz_slot *arguments);

// Memory where the target keeps arrays, with one hold. Offsets and sizes are in bytes.
void *kz_memory_new(kz_context *, kz_int bytes);
// Gives a hold on the embedder's own memory, which the runtime then uses as it is, and neither counts nor frees.
void *kz_memory_adopt(kz_context *, void *memory, kz_int bytes);
int kz_memory_write(kz_context *, void *memory, kz_int offset, const void *from, kz_int bytes);
int kz_memory_read(kz_context *, void *to, const void *memory, kz_int offset, kz_int bytes);
void kz_memory_drop(kz_context *, void *memory);

int kz_prim_bytes(kz_prim);
int kz_port_slots(const kz_port *);
// Drops the memory of each component of a value. Null memory is skipped.
void kz_value_drop(kz_context *, const kz_port *, const kz_slot *);

void kz_set_profiling(kz_context *, int on);
// The events so far, in order. They are valid until the context is next used.
const kz_event *kz_events(const kz_context *, kz_int *count);
// Gives the number of spaces.
int kz_memory_usage(kz_context *, kz_usage spaces[2]);
// Forgets the events, and lowers each peak to the current use.
void kz_reset_report(kz_context *);
// Writes peaks and events as JSON, and forgets the events.
void kz_write_report(kz_context *, FILE *);
// Writes the peaks, and a table of the runs, mean and total time of each kernel and each kind of copy. It changes
// nothing, and fails only if the host is out of memory.
int kz_write_cost_centres(kz_context *, FILE *);

#endif
