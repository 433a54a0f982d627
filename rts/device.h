// The device layer. The files named device* hold all that CUDA and OpenCL have in common, and reach either through a
// kz_driver.
#ifndef KZ_DEVICE_H
#define KZ_DEVICE_H

#include "internal.h"

#include "device_state.h"

#define KZ_STAGED_BYTES (64 << 10)
#define KZ_TIMERS 256

// Host memory that the device can reach.
typedef struct {
  char read[KZ_STAGED_BYTES];
  // Filled from the front by writes that may still be under way.
  char written[4 * KZ_STAGED_BYTES];
  // After a wait, its outcome is that of the last kernel. CUDA uses no other part.
  kz_opencl_state last;
} kz_pinned;

typedef union {
  kz_device_state cuda;
  kz_opencl_state opencl;
} kz_any_state;

typedef struct {
  void *start, *stop;
  const char *name;
  int site;
} kz_timer;

// Followed by a zero byte.
typedef struct {
  char *data;
  size_t length;
} kz_bytes;

static const kz_bytes kz_no_bytes = {NULL, 0};

// A function that gives an int gives 0 or the API's error, unless it says otherwise. One that takes a thread may fail.
typedef struct {
  const char *name;
  // Of the API's record, which starts with a kz_device.
  size_t record_bytes;
  const char *(*reason)(const kz_device *, int error);
  int (*is_out_of_memory)(int error);

  // Loads the API's library, and gives the number of devices.
  int (*open)(kz_thread *);
  // Turns to one of them, and fills in its name, platform and kind.
  void (*select)(kz_thread *, int position);
  // Fills in the rest of its description, and its limits.
  void (*inspect)(kz_thread *);
  // Makes the context, the queue, `pinned` and `state`. An earlier try may have come part of the way.
  void (*start)(kz_thread *);
  // Lets the calling thread use the context.
  int (*attach)(kz_device *);
  void (*close)(kz_device *);

  // Waits for all work. Once there has been a fault, it always gives an error.
  int (*wait)(kz_device *);
  // Null if there is no room.
  void *(*reserve)(kz_device *, kz_int bytes);
  void (*dispose)(kz_device *, void *memory);
  // These and `launch` only add work to the queue. If the device has a `timer`, they record in it.
  int (*copy_in)(kz_device *, void *memory, kz_int offset, const void *from, size_t bytes);
  int (*copy_out)(kz_device *, void *to, const void *memory, kz_int offset, size_t bytes);
  int (*copy_within)(kz_device *, void *to, kz_int to_offset, const void *from, kz_int from_offset, size_t bytes);
  // After a wait. Negative if the time is unknown.
  double (*microseconds)(kz_device *, kz_timer *);

  // Fails if the device lacks something that the source needs. May be null.
  void (*admit)(kz_thread *, const char *source);
  // Both set the module's `device_code`. `binary` is filled in unless it is null.
  int (*load)(kz_thread *, kz_module *, kz_bytes binary);
  void (*build)(kz_thread *, kz_module *, kz_bytes source, kz_bytes *binary);
  void (*unload)(kz_device *, kz_module *);
  // The most threads in a block that all the module's kernels can run, or `wanted` if that is less.
  kz_int (*kernel_threads)(kz_thread *, kz_int wanted);

  // The state of a kernel that starts with this arena. Gives its size.
  size_t (*fresh_state)(kz_device *, void *arena, kz_int arena_bytes, kz_any_state *);
  // After a wait, what the last kernel asked of its arena.
  uint64_t (*arena_used)(kz_thread *, int site);
  // All of a launch that is not to be timed.
  void (*prepare)(kz_thread *, int kernel, kz_int shared_bytes, void **arguments);
  int (*launch)(kz_device *, void *function, const kz_int shape[7], void **arguments);
} kz_driver;

struct kz_device {
  const kz_driver *driver;
  // How far it has come: a device is chosen, its context is ready, it has had a fault that lasts.
  int chosen, ready, broken;
  kz_device_info info;
  // Tells this driver's binaries from another's.
  char version[256];
  // How many threads fill the device.
  kz_int threads;
  kz_int least_block, most_block, most_block_axes[3], shared_bytes, most_arena_bytes;
  // What suits it better than a program's own fallbacks, or 0.
  kz_int block_size, tile_size, reg_tile_size;

  void *queue;
  kz_pinned *pinned;
  kz_int written_bytes;
  // Device memory that holds a kz_any_state.
  void *state;
  // Work was given since the last wait, and among it a kernel that may fail a check.
  int busy, unchecked;
  // The kernel that a fault is most likely due to, or null.
  const kz_kernel *last_kernel;
  kz_timer timers[KZ_TIMERS], *timer;
  int timer_count;
  // A list, linked through the first word of each.
  void *temporaries;
};

#pragma GCC visibility push(hidden)

extern const kz_driver kz_cuda_driver, kz_opencl_driver;

// device_choice.c
kz_device *kz_device_choose(kz_thread *);
// Fails with the API's library and reason, if there is an error before any context is made.
void kz_device_require(kz_thread *, int error);
// Stores the address of a library's function in a function pointer.
void kz_find_function(kz_thread *, void *library, const char *title, const char *name, void *pointer);

// device.c
// Fails if there is an error. `doing` completes "cannot".
void kz_device_check(kz_thread *, int error, const char *doing, int site);
// Waits for all work, but does not look at the outcome.
void kz_device_wait(kz_thread *);
// Fails if the last kernel failed a check.
void kz_device_settle(kz_thread *);
// Clears the outcome, and gives the next kernel this arena.
void kz_device_reset_state(kz_thread *, void *arena, kz_int arena_bytes);
// Around each piece of work. The second takes what the driver gave.
void kz_device_begin(kz_thread *, const char *name, int site);
void kz_device_end(kz_thread *, int error, const char *doing, int site);

// device_code.c
// Zeroed memory that lasts until the program has loaded, or has failed to.
kz_bytes kz_temporary(kz_thread *, size_t bytes);
void kz_free_temporaries(kz_device *);
// For device code that does not compile.
__attribute__((noreturn)) void kz_refuse_source(kz_thread *, const char *reason, const char *log);

#pragma GCC visibility pop

#endif
