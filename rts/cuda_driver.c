// The device layer on CUDA: devices, the primary context, one stream, and memory.
#include "cuda_driver.h"

#include <dlfcn.h>
#include <stddef.h>

static const char *kz_cuda_reason(const kz_device *device, int error) {
  const char *reason = NULL;
  return ((const kz_cuda *)device)->call.error_string(error, &reason) == 0 && reason ? reason : "unknown error";
}

static int kz_cuda_is_out_of_memory(int error) { return error == KZ_CUDA_OUT_OF_MEMORY; }

// The driver has threads of its own, so it is never closed.
static int kz_cuda_open(kz_thread *thread) {
  kz_cuda *cuda = (kz_cuda *)thread->context->device;
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) kz_raise(thread, "toolchain_missing", -1, "the NVIDIA driver is not installed: %s", dlerror());
#define KZ_CUDA_FIND(field, name, ...) kz_find_function(thread, library, "the NVIDIA driver", name, &cuda->call.field);
  KZ_CUDA_FUNCTIONS(KZ_CUDA_FIND)
  int count = 0;
  kz_device_require(thread, cuda->call.init(0));
  kz_device_require(thread, cuda->call.device_count(&count));
  return count;
}

static void kz_cuda_select(kz_thread *thread, int position) {
  kz_cuda *cuda = (kz_cuda *)thread->context->device;
  kz_device_info *info = &cuda->device.info;
  kz_device_require(thread, cuda->call.device_get(&cuda->id, position));
  kz_device_require(thread, cuda->call.device_name(info->name, sizeof info->name, cuda->id));
  strcpy(info->platform, "CUDA");
  info->is_gpu = 1;
}

static int kz_cuda_attribute(kz_thread *thread, int attribute) {
  kz_cuda *cuda = (kz_cuda *)thread->context->device;
  int value = 0;
  kz_device_require(thread, cuda->call.device_attribute(&value, attribute, cuda->id));
  return value;
}

static void kz_cuda_inspect(kz_thread *thread) {
  kz_device *device = thread->context->device;
  kz_cuda *cuda = (kz_cuda *)device;
  size_t memory_bytes = 0;
  kz_device_require(thread, cuda->call.driver_version(&device->info.driver_version));
  kz_device_require(thread, cuda->call.device_memory(&memory_bytes, cuda->id));
  snprintf(device->version, sizeof device->version, "%d", device->info.driver_version);
  device->info.memory_bytes = device->most_arena_bytes = (kz_int)memory_bytes;
  device->info.architecture =
      10 * kz_cuda_attribute(thread, KZ_CUDA_CAPABILITY_MAJOR) + kz_cuda_attribute(thread, KZ_CUDA_CAPABILITY_MINOR);
  device->threads = (kz_int)kz_cuda_attribute(thread, KZ_CUDA_MULTIPROCESSORS) *
                    kz_cuda_attribute(thread, KZ_CUDA_THREADS_PER_MULTIPROCESSOR);
  device->shared_bytes = kz_cuda_attribute(thread, KZ_CUDA_SHARED_OPT_IN);
  // Kernels shuffle across whole warps.
  device->least_block = 32;
  device->most_block = device->most_block_axes[0] = device->most_block_axes[1] = 1024;
  device->most_block_axes[2] = 64;
}

static int kz_cuda_attach(kz_device *device) {
  kz_cuda *cuda = (kz_cuda *)device;
  return cuda->call.context_set(cuda->context);
}

static kz_address kz_cuda_address(const void *memory, kz_int offset) {
  return (kz_address)(uintptr_t)memory + (kz_address)offset;
}

static void kz_cuda_start(kz_thread *thread) {
  kz_device *device = thread->context->device;
  kz_cuda *cuda = (kz_cuda *)device;
  const kz_cuda_functions *call = &cuda->call;
  cuda->managed = thread->context->config.unified_memory;
  if (!cuda->context) kz_device_check(thread, call->context_retain(&cuda->context, cuda->id), "make a context", -1);
  kz_device_check(thread, kz_cuda_attach(device), "use the context", -1);
  if (!device->queue)
    kz_device_check(thread, call->stream_create(&device->queue, KZ_CUDA_STREAM_NON_BLOCKING), "make a stream", -1);
  if (!device->pinned) {
    void *pinned;
    kz_device_check(thread, call->host_alloc(&pinned, sizeof(kz_pinned), KZ_CUDA_HOST_MAPPED), "pin host memory", -1);
    device->pinned = pinned;
  }
  kz_device_check(thread, call->host_address(&cuda->outcome, device->pinned, 0), "map host memory", -1);
  cuda->outcome += offsetof(kz_pinned, last.outcome);
  if (!device->state) {
    kz_address state;
    kz_device_check(thread, call->memory_alloc(&state, sizeof(kz_device_state)), "allocate", -1);
    device->state = (void *)(uintptr_t)state;
  }
}

static int kz_cuda_wait(kz_device *device) { return ((kz_cuda *)device)->call.stream_wait(device->queue); }

static void *kz_cuda_reserve(kz_device *device, kz_int bytes) {
  const kz_cuda *cuda = (kz_cuda *)device;
  kz_address address;
  int error = cuda->managed ? cuda->call.managed_alloc(&address, (size_t)bytes, KZ_CUDA_ATTACH_GLOBAL)
                            : cuda->call.memory_alloc(&address, (size_t)bytes);
  return error ? NULL : (void *)(uintptr_t)address;
}

static void kz_cuda_dispose(kz_device *device, void *memory) {
  ((kz_cuda *)device)->call.memory_free(kz_cuda_address(memory, 0));
}

static void kz_cuda_close(kz_device *device) {
  kz_cuda *cuda = (kz_cuda *)device;
  if (!cuda->context) return;
  kz_cuda_attach(device);
  if (device->queue) kz_cuda_wait(device);
  for (kz_timer *timer = device->timers; timer < device->timers + KZ_TIMERS; timer++) {
    if (timer->start) cuda->call.event_destroy(timer->start);
    if (timer->stop) cuda->call.event_destroy(timer->stop);
  }
  if (device->state) kz_cuda_dispose(device, device->state);
  if (device->pinned) cuda->call.host_free(device->pinned);
  if (device->queue) cuda->call.stream_destroy(device->queue);
  cuda->call.context_release(cuda->id);
}

static int kz_cuda_start_timer(kz_cuda *cuda) {
  kz_timer *timer = cuda->device.timer;
  if (!timer) return 0;
  int error = timer->start ? 0 : cuda->call.event_create(&timer->start, 0);
  if (!error && !timer->stop) error = cuda->call.event_create(&timer->stop, 0);
  return error ? error : cuda->call.event_record(timer->start, cuda->device.queue);
}

// `error` is that of the work that was timed.
static int kz_cuda_stop_timer(kz_cuda *cuda, int error) {
  kz_timer *timer = cuda->device.timer;
  return error || !timer ? error : cuda->call.event_record(timer->stop, cuda->device.queue);
}

static double kz_cuda_microseconds(kz_device *device, kz_timer *timer) {
  float milliseconds;
  return ((kz_cuda *)device)->call.event_elapsed(&milliseconds, timer->start, timer->stop) ? -1 : 1e3 * milliseconds;
}

static int kz_cuda_copy_in(kz_device *device, void *memory, kz_int offset, const void *from, size_t bytes) {
  kz_cuda *cuda = (kz_cuda *)device;
  int error = kz_cuda_start_timer(cuda);
  if (!error) error = cuda->call.copy_in(kz_cuda_address(memory, offset), from, bytes, device->queue);
  return kz_cuda_stop_timer(cuda, error);
}

static int kz_cuda_copy_out(kz_device *device, void *to, const void *memory, kz_int offset, size_t bytes) {
  kz_cuda *cuda = (kz_cuda *)device;
  int error = kz_cuda_start_timer(cuda);
  if (!error) error = cuda->call.copy_out(to, kz_cuda_address(memory, offset), bytes, device->queue);
  return kz_cuda_stop_timer(cuda, error);
}

static int kz_cuda_copy_within(kz_device *device, void *to, kz_int to_offset, const void *from, kz_int from_offset,
                               size_t bytes) {
  kz_cuda *cuda = (kz_cuda *)device;
  kz_address target = kz_cuda_address(to, to_offset), source = kz_cuda_address(from, from_offset);
  int error = kz_cuda_start_timer(cuda);
  if (!error) error = cuda->call.copy_within(target, source, bytes, device->queue);
  return kz_cuda_stop_timer(cuda, error);
}

static int kz_cuda_launch(kz_device *device, void *function, const kz_int shape[7], void **arguments) {
  kz_cuda *cuda = (kz_cuda *)device;
  int error = kz_cuda_start_timer(cuda);
  if (!error)
    error =
        cuda->call.launch(function, (unsigned)shape[0], (unsigned)shape[1], (unsigned)shape[2], (unsigned)shape[3],
                          (unsigned)shape[4], (unsigned)shape[5], (unsigned)shape[6], device->queue, arguments, NULL);
  return kz_cuda_stop_timer(cuda, error);
}

static size_t kz_cuda_fresh_state(kz_device *device, void *arena, kz_int arena_bytes, kz_any_state *state) {
  state->cuda.outcome = (kz_device_outcome *)(uintptr_t)((kz_cuda *)device)->outcome;
  state->cuda.arena = arena;
  state->cuda.arena_bytes = (kz_address)arena_bytes;
  return sizeof state->cuda;
}

static uint64_t kz_cuda_arena_used(kz_thread *thread, int site) {
  uint64_t used;
  void *state = thread->context->device->state;
  kz_device_read(&thread->call, &used, state, offsetof(kz_device_state, arena_used), sizeof used, site);
  return used;
}

const kz_driver kz_cuda_driver = {
    .name = "CUDA",
    .record_bytes = sizeof(kz_cuda),
    .reason = kz_cuda_reason,
    .is_out_of_memory = kz_cuda_is_out_of_memory,
    .open = kz_cuda_open,
    .select = kz_cuda_select,
    .inspect = kz_cuda_inspect,
    .start = kz_cuda_start,
    .attach = kz_cuda_attach,
    .close = kz_cuda_close,
    .wait = kz_cuda_wait,
    .reserve = kz_cuda_reserve,
    .dispose = kz_cuda_dispose,
    .copy_in = kz_cuda_copy_in,
    .copy_out = kz_cuda_copy_out,
    .copy_within = kz_cuda_copy_within,
    .microseconds = kz_cuda_microseconds,
    .load = kz_cuda_load,
    .build = kz_cuda_build,
    .unload = kz_cuda_unload,
    .kernel_threads = kz_cuda_kernel_threads,
    .fresh_state = kz_cuda_fresh_state,
    .arena_used = kz_cuda_arena_used,
    .prepare = kz_cuda_prepare,
    .launch = kz_cuda_launch,
};
