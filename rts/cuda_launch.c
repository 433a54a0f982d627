// Launching kernels, and running again those that outgrow their arena.
#include "cuda_shared.h"

#include <inttypes.h>
#include <stddef.h>

#define KZ_FIRST_ARENA_BYTES (16 << 20)

// Functions are looked up at their first launch, since that is when the driver loads their code.
static void *kz_cuda_function(kz_thread *thread, int index, kz_int shared_bytes) {
  kz_device *device = thread->context->device;
  const kz_kernel *kernel = &thread->module->program->kernels[index];
  kz_kernel_state *state = &thread->module->kernels[index];
  if (!state->function) {
    void *function;
    int result = device->cuda.module_function(&function, thread->module->device_code, kernel->symbol);
    kz_cuda_check(thread, result, "find a kernel", kernel->site);
    state->function = function;
  }
  if (shared_bytes > state->shared_bytes) {
    int result = device->cuda.function_set(state->function, KZ_CUDA_FUNCTION_DYNAMIC_SHARED, (int)shared_bytes);
    kz_cuda_check(thread, result, "give a kernel its shared memory", kernel->site);
    state->shared_bytes = shared_bytes;
  }
  return state->function;
}

static void kz_cuda_enqueue(kz_thread *thread, int index, kz_int blocks, const kz_int shape[7], void **arguments) {
  kz_device *device = thread->context->device;
  const kz_kernel *kernel = &thread->module->program->kernels[index];
  void *function = kz_cuda_function(thread, index, shape[6]);
  int result;
  kz_cuda_begin(thread, kernel->name, kernel->site);
  for (int tries = 0; tries < 2; tries++) {
    result = device->cuda.launch(function, (unsigned)blocks, (unsigned)shape[1], (unsigned)shape[2], (unsigned)shape[3],
                                 (unsigned)shape[4], (unsigned)shape[5], (unsigned)shape[6], device->stream, arguments,
                                 NULL);
    // A launch needs memory for its threads' stacks.
    if (result != KZ_CUDA_OUT_OF_MEMORY) break;
    kz_store_empty_cache(thread->context);
  }
  kz_cuda_check(thread, result, "launch a kernel", kernel->site);
  device->last_kernel = kernel;
  kz_cuda_end(thread);
}

// The largest of `*bytes`, half of that, and so on, that can be had and is above `floor`. Failing that, `floor` itself.
static void *kz_cuda_arena(kz_thread *thread, kz_int *bytes, kz_int floor, int site) {
  for (; *bytes > floor; *bytes = *bytes / 32 * 16) {
    void *arena = kz_try_alloc(thread, *bytes);
    if (arena) return arena;
  }
  return kz_alloc(&thread->call, *bytes = floor, 1, site);
}

static kz_int kz_cuda_arena_need(kz_thread *thread, int site) {
  unsigned long long used;
  void *state = (void *)(uintptr_t)thread->context->device->state;
  kz_device_read(&thread->call, &used, state, offsetof(kz_device_state, arena_used), sizeof used, site);
  return used < (unsigned long long)KZ_ENORMOUS ? kz_round_up((kz_int)used, 16) : KZ_ENORMOUS;
}

// The arena and the backups are ordinary memory, so they are pooled, counted, and freed if the call fails.
static void kz_cuda_launch_with_arena(kz_thread *thread, int index, const kz_int shape[7], void **arguments) {
  kz_call *call = &thread->call;
  const kz_kernel *kernel = &thread->module->program->kernels[index];
  kz_kernel_state *state = &thread->module->kernels[index];
  int count = 0, site = kernel->site;
  while (kernel->updated && kernel->updated[count] >= 0) count++;
  void *updated[count + 1], *backups[count + 1];
  for (int k = 0; k < count; k++) {
    memcpy(&updated[k], arguments[kernel->updated[k]], sizeof updated[k]);
    backups[k] = kz_duplicate(thread, updated[k], site);
  }

  kz_int blocks = shape[0], limit = thread->context->store.limit / 16 * 16;
  kz_int bytes = kz_max(state->arena_bytes, KZ_FIRST_ARENA_BYTES);
  void *arena = kz_cuda_arena(thread, &bytes, 4096, site);
  for (;;) {
    kz_cuda_reset_state(thread, arena, bytes);
    kz_cuda_enqueue(thread, index, blocks, shape, arguments);
    kz_cuda_wait(thread);
    if (!thread->context->device->pinned->outcome.exhausted) break;
    kz_int need = kz_cuda_arena_need(thread, site), before = bytes;
    kz_release(call, arena);
    bytes = kz_min(kz_max(4 * bytes, need), limit);
    arena = kz_cuda_arena(thread, &bytes, before, site);
    if (bytes == before && blocks == 1)
      kz_raise(thread, "out_of_memory", site,
               "out of memory: the kernel %s needs at least %" PRId64 " bytes on the device, and can have %" PRId64,
               kernel->name, need, bytes);
    if (bytes == before) blocks = kz_max(blocks / 4, 1);
    for (int k = 0; k < count; k++)
      kz_device_copy(call, updated[k], 0, backups[k], 0, kz_block_of(thread, backups[k])->bytes, site);
  }
  state->arena_bytes = bytes;
  kz_release(call, arena);
  for (int k = 0; k < count; k++) kz_release(call, backups[k]);
}

void kz_launch(kz_call *call, int index, const kz_int shape[7], void **arguments) {
  static const kz_int most[] = {INT32_MAX, 65535, 65535, 1024, 1024, 64};
  kz_thread *thread = (kz_thread *)call;
  kz_device *device = thread->context->device;
  const kz_kernel *kernel = &thread->module->program->kernels[index];
  int fits = shape[6] >= 0 && shape[6] <= device->shared_bytes;
  for (int axis = 0; axis < 6; axis++) {
    if (shape[axis] <= 0) return;
    fits &= shape[axis] <= most[axis];
  }
  if (!fits || shape[3] * shape[4] * shape[5] > 1024)
    kz_raise(thread, "limit_exceeded", kernel->site,
             "the device cannot run the kernel %s as %" PRId64 " x %" PRId64 " x %" PRId64 " blocks of %" PRId64
             " x %" PRId64 " x %" PRId64 " threads with %" PRId64 " bytes of shared memory",
             kernel->name, shape[0], shape[1], shape[2], shape[3], shape[4], shape[5], shape[6]);
  kz_cuda_settle(thread);
  arguments[0] = &device->state;
  if (kernel->allocates) kz_cuda_launch_with_arena(thread, index, shape, arguments);
  else kz_cuda_enqueue(thread, index, shape[0], shape, arguments);
  device->unchecked = kernel->checks;
}
