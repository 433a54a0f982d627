// What generated host code and the runtime know of each other.
// This file starts every generated unit, so it includes nothing and stays small.
#ifndef KZ_PROGRAM_H
#define KZ_PROGRAM_H

typedef __INT64_TYPE__ kz_int;

typedef enum { KZ_BOOL, KZ_I8, KZ_I16, KZ_I32, KZ_I64, KZ_U8, KZ_U16, KZ_U32, KZ_U64, KZ_F16, KZ_F32, KZ_F64 } kz_prim;

// A scalar is one slot, with its bytes first and an f16 as its bits. An array is a slot for its memory, which is dense
// and row-major, then one for each size.
typedef union {
  kz_int size;
  void *memory;
  unsigned char bytes[8];
} kz_slot;

// One thread's part in a call. The runtime's own state follows these fields.
typedef struct kz_call {
  int profiling;
} kz_call;

typedef struct {
  kz_prim elem;
  int rank;
} kz_component;

// A parameter or result of an entry point. Its value is the slots of its components, in order.
typedef struct {
  const char *type;
  int opaque, unique, component_count;
  const kz_component *components;
  // What may be known of an opaque type (form.h). Null if nothing.
  const struct kz_form *form;
} kz_port;

typedef struct {
  const char *name;
  // Borrows the arguments, and gives a reference to the memory of each result, which may be an argument's. It may
  // overwrite a unique argument, so nothing else may refer to that memory.
  void (*run)(kz_call *, kz_slot *results, const kz_slot *arguments);
  int param_count, result_count;
  const kz_port *params, *results;
  // The positions of the tunables that it may read, ended by -1. Null if there are none, or the loader needs none.
  const int *tunables;
} kz_entry;

typedef struct {
  // As replies name it, such as "index_out_of_bounds".
  const char *code;
  // Not for printf. Each of %i (signed), %u (unsigned), %f (the bits of a double) and %b (bool) stands for the next
  // value, and %% for a percent sign.
  const char *message;
  int site;
} kz_check;

typedef struct {
  // Its symbol in the device code, and its name in the profile.
  const char *symbol, *name;
  int site;
  // It may record a failed check in kz_device_state.
  int checks;
  // It allocates from the arena in kz_device_state. If that runs out, it is run again with a larger arena or, when no
  // larger one can be had, with fewer blocks on axis 0.
  int allocates;
  // For a kernel that allocates: the positions of the arguments whose memory it updates in place, ended by -1. A second
  // run must find them as the first did.
  const int *updated;
  // The size of each argument, counting the runtime's own as the first.
  int argument_count;
  const unsigned char *argument_bytes;
} kz_kernel;

typedef struct {
  // "c", "multicore", "cuda" or "opencl".
  const char *target;
  int entry_count, kernel_count, tunable_count, constant_count;
  const kz_entry *entries;
  const kz_kernel *kernels;
  const char *const *tunables;
  const kz_check *checks;
  // Null if the loader keeps them. Each is a line of file:line:column-column per frame, innermost first, or is empty.
  const char *const *sites;
  // For each tunable, not 0 if it is a threshold.
  const unsigned char *thresholds;
  // The opaque types, ended by one with no name. Null if there are none, or the loader keeps them.
  const kz_port *types;
} kz_program;

extern const kz_program kenaz_program;

// A failure, here or in any function below, jumps out of the call. The runtime then frees what the call allocated, and
// gives all other memory the count of references that it had before.
__attribute__((noreturn, cold)) void kz_fail(kz_call *, int check, const kz_int *values);

// Memory where the target keeps arrays, with one reference, aligned to 64 bytes. Never null, even for no elements. A
// negative or enormous count is a failure. On a GPU, host code only passes the address on. Safe inside a task.
__attribute__((malloc)) void *kz_alloc(kz_call *, kz_int count, kz_int elem_bytes, int site);
void kz_retain(kz_call *, void *memory);
void kz_release(kz_call *, void *memory);

// The results of constant function `index`, which `compute` writes the first time. Bit k of `is_memory` (64 to a word)
// is set if slot k is memory. The runtime keeps one reference to each, and the caller gets another. Safe inside a task.
const kz_slot *kz_constant(kz_call *, int index, void (*compute)(kz_call *, kz_slot *), int slot_count,
                           const kz_int *is_memory);

// GPU programs read their sizes from tunables named default_thread_block_size, default_grid_size, default_tile_size and
// default_reg_tile_size. For these the runtime may choose a better fallback, and keeps the value within what the device
// allows: a block size to a power of two, and a tile size to one whose square is an allowed block size.
kz_int kz_tunable(kz_call *, int index, kz_int fallback);
// Whether `size` is at least a tunable that chooses between two versions of some work.
int kz_threshold(kz_call *, int index, kz_int fallback, kz_int size);

// Around work on the host, outside tasks, only if profiling. They do not nest.
void kz_event_begin(kz_call *, const char *name, int site);
void kz_event_end(kz_call *);

// Runs each task below `count` once, on the pool, and returns when all are done. If some fail, it fails as the lowest
// did. One task, or a call from inside a task, runs on the calling thread.
void kz_parallel(kz_call *, kz_int count, void (*task)(kz_call *, const void *closure, kz_int), const void *closure);
kz_int kz_cores(kz_call *);

// The rest is for GPU targets. Work runs in the order given, and all of it is done when the call returns.

// `shape` is the blocks on three axes, the threads on three axes, and the bytes of dynamic shared memory. arguments[0]
// is left for the runtime, which passes the kz_device_state there. If the kernel fails a check, the call fails before
// any later work can use what the kernel wrote.
void kz_launch(kz_call *, int kernel, const kz_int shape[7], void **arguments);
// Offsets and sizes are in bytes. The host's buffer is done with on return.
void kz_device_read(kz_call *, void *to, const void *memory, kz_int offset, kz_int bytes, int site);
void kz_device_write(kz_call *, void *memory, kz_int offset, const void *from, kz_int bytes, int site);
void kz_device_copy(kz_call *, void *to, kz_int to_offset, const void *from, kz_int from_offset, kz_int bytes,
                    int site);
kz_int kz_device_threads(kz_call *);
kz_int kz_device_shared_bytes(kz_call *);

#endif
