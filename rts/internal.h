// What the parts of the runtime know of each other. Each includes this first.
#ifndef KZ_INTERNAL_H
#define KZ_INTERNAL_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime.h"

#define KZ_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define KZ_CACHE_LINE 64
// No request or size reaches this, so sums of a few cannot overflow.
#define KZ_ENORMOUS ((kz_int)1 << 56)
// Blocks up to this size come from a thread's own lists.
#define KZ_SMALL_BYTES (512 << 10)
#define KZ_SIZE_CLASSES 48
#define KZ_STACK_BYTES ((size_t)256 << 20)

typedef struct kz_thread kz_thread;
typedef struct kz_pool kz_pool;
typedef struct kz_device kz_device;

// The record of a piece of memory. On the host it lies KZ_HEADER_BYTES before the data.
//
// References of the embedder and of constants are `holds`. They last through a call, so a held block needs no other
// count, and a failed call is undone by freeing each block that has `references`.
typedef struct kz_block {
  kz_int references;
  int holds;
  // -1 for a block of the store.
  int size_class;
  // As requested.
  kz_int bytes;
  // Until this thread leaves this parallel region, no other can know of the block.
  kz_thread *owner;
  uint64_t region;
  void *data;
  // In a free list, or in one of the store's rings.
  struct kz_block *next, *previous;
  // Among a thread's small blocks, or in a bucket of the device's table.
  struct kz_block *sibling;
  // What the system gave, and how much of it the data may use.
  void *base;
  kz_int reserved, capacity;
} kz_block;

#define KZ_HEADER_BYTES 128

// Large host blocks, or all device blocks.
typedef struct {
  pthread_mutex_t lock;
  // The heads of two rings, newest first.
  kz_block live, cached;
  kz_int live_bytes, most_live_bytes, cached_bytes, cached_count;
  // The size of the space.
  kz_int limit;
  unsigned colour;
  // Device blocks by address.
  kz_block **buckets;
  size_t bucket_count, block_count;
} kz_store;

struct kz_thread {
  kz_call call;
  // Other threads are running too.
  int in_task;
  int on_device;
  // How many constants it is in the middle of, and how many of them it began inside a task.
  int computing, locked;
  uint64_t region;
  // The change in bytes in use since the context last took count, and the most that it has been.
  kz_int used, most_used;
  kz_context *context;
  kz_module *module;
  jmp_buf *handler;
  kz_block *free[KZ_SIZE_CLASSES];
  // Each small block that it made, in use or not.
  kz_block *blocks;
  unsigned colour;
  kz_thread *next;
  kz_error error;
  // Its blocks that other threads have freed.
  kz_block *returned __attribute__((aligned(KZ_CACHE_LINE)));
};

typedef struct {
  kz_event *events;
  kz_int count, capacity;
  // The open region of host code.
  const char *name;
  int site, depth;
  int64_t began;
} kz_profile;

struct kz_context {
  // The caller's, and the first in the list of all.
  kz_thread main;
  kz_config config;
  kz_store store;
  // The records of the embedder's own memory. They have no owner.
  kz_store adopted;
  kz_int used, peak;
  // Bytes of small blocks made since they were last swept.
  kz_int small_growth;
  pthread_mutex_t constants_lock;
  kz_pool *pool;
  kz_device *device;
  kz_profile profile;
};

typedef struct {
  int ready, slot_count;
  kz_slot *slots;
  // The slots that are memory, with null for the others.
  void **held;
} kz_constant_state;

typedef struct {
  kz_int value;
  int set, read_by_constant;
} kz_tunable_state;

typedef struct {
  void *function;
  // The dynamic shared memory opted into, and the arena that last sufficed.
  kz_int shared_bytes, arena_bytes;
} kz_kernel_state;

struct kz_module {
  kz_context *context;
  const kz_program *program;
  int threads;
  kz_constant_state *constants;
  kz_tunable_state *tunables;
  kz_kernel_state *kernels;
  void *device_code;
  // kz_run does not wait for the last kernels, so its caller must.
  int leaves_finish;
  // The most threads in a block that all kernels can run, or 0 if unknown, and the most shared memory of any one's own.
  kz_int most_threads, static_shared_bytes;
};

static inline int64_t kz_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline kz_int kz_min(kz_int a, kz_int b) { return a < b ? a : b; }
static inline kz_int kz_max(kz_int a, kz_int b) { return a > b ? a : b; }
static inline kz_int kz_round_up(kz_int n, kz_int unit) { return (n + unit - 1) / unit * unit; }

#pragma GCC visibility push(hidden)

// context.c
// Writes a line to the log, if logging or debugging is on.
__attribute__((format(printf, 2, 3))) void kz_log(const kz_context *, const char *format, ...);

// failure.c
__attribute__((noreturn, cold, format(printf, 4, 5))) void kz_raise(kz_thread *, const char *code, int site,
                                                                    const char *format, ...);
// Sets the last error, outside a call. Gives 1.
__attribute__((format(printf, 3, 4))) int kz_reject(kz_context *, const char *code, const char *format, ...);
// The last error and its backtrace, in the form that Futhark's tools expect.
void kz_write_error(const kz_context *, const kz_program *, FILE *);
void kz_describe_check(kz_thread *, int check, const kz_int *values);
// Zeroed host memory for the runtime's own records.
void *kz_record(kz_thread *, size_t count, size_t bytes);
// Runs `body` as a call of `module`, which may be null, and cleans up if it fails.
int kz_attempt(kz_context *, kz_module *module, void (*body)(kz_thread *, void *), void *argument);

// memory.c
kz_block *kz_block_of(kz_thread *, const void *memory);
// Null if there is no room.
void *kz_try_alloc(kz_thread *, kz_int bytes, int site);
void *kz_duplicate(kz_thread *, const void *memory, int site);
// Turns a reference into a hold.
void kz_hold(kz_thread *, void *memory);
// Adds the main thread's use of memory, and that of the given others, to the context's.
void kz_take_count(kz_context *, kz_int used, kz_int most_used);
// These three need the workers to be idle.
void kz_free_unheld(kz_context *);
void kz_sweep_small(kz_context *, int even_held);
void kz_limit_small(kz_context *);

// store.c
void kz_store_init(kz_store *);
kz_block *kz_store_take(kz_context *, kz_int bytes);
void kz_store_give(kz_context *, kz_block *);
kz_block *kz_store_find(const kz_store *, const void *address);
// These two add and remove a record, and leave its memory alone.
kz_block *kz_store_note(kz_store *, void *address);
void kz_store_forget(kz_store *, kz_block *);
void kz_store_empty_cache(kz_context *);
void kz_store_free(kz_context *);
// How far past a page boundary the next large array should start.
kz_int kz_stagger(unsigned *colour);

// module.c
int kz_slot_count(const kz_port *, int count);

// parallel.c
int kz_available_cores(void);
// Frees the pool, but not its threads' states.
void kz_pool_stop(kz_context *);

// report.c
void kz_add_event(kz_thread *, const char *name, int site, double microseconds);

// The device layer
// Starts the device if need be, and lets the calling thread use it.
void kz_device_enter(kz_thread *);
// These do the same in two parts, so that a call with no kernels and no arrays never waits for a device. The first
// starts none, and the second follows it when one is needed.
void kz_device_resume(kz_thread *);
void kz_device_need(kz_thread *);
// The value of a tunable. `value` is null if none is set.
kz_int kz_device_size(kz_thread *, const char *name, const kz_int *value, kz_int fallback);
// Waits for all work, and fails if a kernel did.
void kz_device_finish(kz_thread *);
// After a failure. A kernel's failure came first, so it replaces the host's.
void kz_device_recover(kz_thread *);
void *kz_device_reserve(kz_context *, kz_int bytes);
void kz_device_dispose(kz_context *, void *address);
void kz_device_load(kz_thread *, kz_module *, const void *image, kz_int bytes);
void kz_device_unload(kz_module *);
void kz_device_close(kz_context *);

#pragma GCC visibility pop

#endif
