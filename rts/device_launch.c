// Launching kernels, and running again those that outgrow their arena.
#include "device.h"

#include <inttypes.h>

#define KZ_FIRST_ARENA_BYTES (16 << 20)

#define KZ_SHAPE_FORMAT                                                                                                \
  "%" PRId64 " x %" PRId64 " x %" PRId64 " blocks of %" PRId64 " x %" PRId64 " x %" PRId64 " threads with %" PRId64    \
  " bytes of shared memory"
#define KZ_SHAPE_VALUES(shape) shape[0], shape[1], shape[2], shape[3], shape[4], shape[5], shape[6]

static void kz_enqueue(kz_thread *thread, int index, const kz_int shape[7], void **arguments) {
  kz_context *context = thread->context;
  kz_device *device = context->device;
  const kz_kernel *kernel = &thread->module->program->kernels[index];
  device->driver->prepare(thread, index, shape[6], arguments);
  if (context->config.debugging) kz_device_wait(thread);
  int64_t began = context->config.debugging ? kz_nanoseconds() : 0;

  void *function = thread->module->kernels[index].function;
  kz_device_begin(thread, kernel->name, kernel->site);
  int error = device->driver->launch(device, function, shape, arguments);
  // A launch needs memory for its threads' stacks, and for buffers that the driver has yet to place.
  if (error && device->driver->is_out_of_memory(error)) {
    kz_store_empty_cache(context);
    error = device->driver->launch(device, function, shape, arguments);
  }
  kz_device_end(thread, error, "launch a kernel", kernel->site);
  device->last_kernel = kernel;

  if (!context->config.debugging) return;
  kz_device_wait(thread);
  kz_log(context, "Ran the kernel %s as " KZ_SHAPE_FORMAT " in %.0f us", kernel->name, KZ_SHAPE_VALUES(shape),
         (double)(kz_nanoseconds() - began) / 1e3);
}

// The largest of `*bytes`, half of that, and so on, that can be had and is above `floor`. Failing that, `floor` itself.
static void *kz_take_arena(kz_thread *thread, kz_int *bytes, kz_int floor, int site) {
  for (; *bytes > floor; *bytes = *bytes / 32 * 16) {
    void *arena = kz_try_alloc(thread, *bytes, site);
    if (arena) return arena;
  }
  return kz_alloc(&thread->call, *bytes = floor, 1, site);
}

// The arena and the backups are ordinary memory, so they are pooled, counted, and freed if the call fails.
static void kz_launch_with_arena(kz_thread *thread, int index, const kz_int wanted[7], void **arguments) {
  kz_call *call = &thread->call;
  kz_device *device = thread->context->device;
  const kz_kernel *kernel = &thread->module->program->kernels[index];
  kz_kernel_state *state = &thread->module->kernels[index];
  int count = 0, site = kernel->site;
  while (kernel->updated && kernel->updated[count] >= 0) count++;
  void *updated[count + 1], *backups[count + 1];
  for (int k = 0; k < count; k++) {
    memcpy(&updated[k], arguments[kernel->updated[k]], sizeof updated[k]);
    backups[k] = kz_duplicate(thread, updated[k], site);
  }

  kz_int shape[7], bytes = kz_max(state->arena_bytes, KZ_FIRST_ARENA_BYTES);
  memcpy(shape, wanted, sizeof shape);
  void *arena = kz_take_arena(thread, &bytes, 4096, site);
  for (;;) {
    kz_device_reset_state(thread, arena, bytes);
    kz_enqueue(thread, index, shape, arguments);
    kz_device_wait(thread);
    if (!device->pinned->last.outcome.exhausted) break;
    uint64_t used = device->driver->arena_used(thread, site);
    kz_int need = used < (uint64_t)KZ_ENORMOUS ? kz_round_up((kz_int)used, 16) : KZ_ENORMOUS, before = bytes;
    kz_release(call, arena);
    bytes = kz_min(kz_max(4 * bytes, need), device->most_arena_bytes / 16 * 16);
    arena = kz_take_arena(thread, &bytes, before, site);
    if (bytes == before && shape[0] == 1)
      kz_raise(thread, "out_of_memory", site,
               "out of memory: the kernel %s needs at least %" PRId64 " bytes on the device, and can have %" PRId64,
               kernel->name, need, bytes);
    if (bytes == before) shape[0] = kz_max(shape[0] / 4, 1);
    for (int k = 0; k < count; k++)
      kz_device_copy(call, updated[k], 0, backups[k], 0, kz_block_of(thread, backups[k])->bytes, site);
  }
  state->arena_bytes = bytes;
  kz_release(call, arena);
  for (int k = 0; k < count; k++) kz_release(call, backups[k]);
}

void kz_launch(kz_call *call, int index, const kz_int shape[7], void **arguments) {
  static const kz_int most_blocks[] = {INT32_MAX, 65535, 65535};
  kz_thread *thread = (kz_thread *)call;
  kz_device *device = thread->context->device;
  const kz_kernel *kernel = &thread->module->program->kernels[index];
  int fits = shape[6] >= 0 && shape[6] <= kz_device_shared_bytes(call);
  for (int axis = 0; axis < 3; axis++) {
    if (shape[axis] <= 0 || shape[3 + axis] <= 0) return;
    fits &= shape[axis] <= most_blocks[axis] && shape[3 + axis] <= device->most_block_axes[axis];
  }
  if (!fits || shape[3] * shape[4] * shape[5] > device->most_block)
    kz_raise(thread, "limit_exceeded", kernel->site, "the device cannot run the kernel %s as " KZ_SHAPE_FORMAT,
             kernel->name, KZ_SHAPE_VALUES(shape));
  kz_device_settle(thread);
  arguments[0] = &device->state;
  if (kernel->allocates) kz_launch_with_arena(thread, index, shape, arguments);
  else kz_enqueue(thread, index, shape, arguments);
  device->unchecked = kernel->checks;
}
