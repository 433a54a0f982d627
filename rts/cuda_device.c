// The CUDA context and its one stream: waiting, failing, memory, modules and copies.
#include "cuda_shared.h"

#include <stddef.h>

void kz_device_enter(kz_thread *thread) {
  if (!thread->on_device) return;
  kz_device *device = kz_cuda_choose(thread);
  const kz_cuda_driver *cuda = &device->cuda;
  if (device->broken) kz_raise(thread, "crashed", -1, "the device has had a fault, and needs a new process");
  if (!device->context) kz_cuda_check(thread, cuda->context_retain(&device->context, device->id), "make a context", -1);
  kz_cuda_check(thread, cuda->context_set(device->context), "use the context", -1);
  if (device->ready) return;

  // An earlier try may have come part of the way.
  if (!device->stream)
    kz_cuda_check(thread, cuda->stream_create(&device->stream, KZ_CUDA_STREAM_NON_BLOCKING), "make a stream", -1);
  if (!device->pinned) {
    void *pinned;
    kz_cuda_check(thread, cuda->host_alloc(&pinned, sizeof(kz_pinned), KZ_CUDA_HOST_MAPPED), "pin host memory", -1);
    device->pinned = pinned;
  }
  kz_cuda_check(thread, cuda->host_address(&device->outcome, device->pinned, 0), "map host memory", -1);
  device->outcome += offsetof(kz_pinned, outcome);
  if (!device->state)
    kz_cuda_check(thread, cuda->memory_alloc(&device->state, sizeof(kz_device_state)), "allocate", -1);
  kz_cuda_reset_state(thread, NULL, 0);
  kz_cuda_wait(thread);
  thread->context->store.limit = device->info.memory_bytes;
  device->ready = 1;
}

void kz_device_close(kz_context *context) {
  kz_device *device = context->device;
  if (device && device->context) {
    const kz_cuda_driver *cuda = &device->cuda;
    cuda->context_set(device->context);
    if (device->stream) cuda->stream_wait(device->stream);
    for (kz_timer *timer = device->timers; timer < device->timers + KZ_TIMERS; timer++) {
      if (timer->start) cuda->event_destroy(timer->start);
      if (timer->stop) cuda->event_destroy(timer->stop);
    }
    if (device->state) cuda->memory_free(device->state);
    if (device->pinned) cuda->host_free(device->pinned);
    if (device->stream) cuda->stream_destroy(device->stream);
    cuda->context_release(device->id);
  }
  free(device);
}

int kz_context_broken(const kz_context *context) { return context->device && context->device->broken; }

// A fault that lasts is one that every later request reports too. If there is one, it becomes the thread's error.
static int kz_cuda_find_fault(kz_thread *thread) {
  kz_device *device = thread->context->device;
  int fault = device->stream ? device->cuda.stream_wait(device->stream) : 0;
  if (!fault) return 0;
  const kz_kernel *kernel = device->last_kernel;
  thread->error.code = "crashed";
  thread->error.site = kernel ? kernel->site : -1;
  snprintf(thread->error.message, KZ_MESSAGE_BYTES, "the device had a fault%s%s: %s (CUDA error %d)",
           kernel ? " in or before the kernel " : "", kernel ? kernel->name : "", kz_cuda_reason(device, fault), fault);
  return device->broken = 1;
}

void kz_cuda_check(kz_thread *thread, int result, const char *doing, int site) {
  if (KZ_LIKELY(result == 0)) return;
  kz_device *device = thread->context->device;
  if (kz_cuda_find_fault(thread)) _longjmp(*thread->handler, 1);
  kz_raise(thread, result == KZ_CUDA_OUT_OF_MEMORY ? "out_of_memory" : "internal", site,
           "cannot %s: %s (CUDA error %d)", doing, kz_cuda_reason(device, result), result);
}

static void kz_cuda_note_idle(kz_thread *thread, kz_device *device) {
  for (kz_timer *timer = device->timers; timer < device->timers + device->timer_count; timer++) {
    float milliseconds;
    if (device->cuda.event_elapsed(&milliseconds, timer->start, timer->stop) == 0)
      kz_add_event(thread, timer->name, timer->site, 1e3 * milliseconds);
  }
  device->busy = device->timer_count = 0;
  device->written_bytes = 0;
  device->last_kernel = NULL;
}

void kz_cuda_wait(kz_thread *thread) {
  kz_device *device = thread->context->device;
  if (!device->busy) return;
  kz_cuda_check(thread, device->cuda.stream_wait(device->stream), "wait for the device", -1);
  kz_cuda_note_idle(thread, device);
}

static void kz_cuda_describe_failure(kz_thread *thread, const kz_device_outcome *outcome) {
  kz_int values[KZ_CHECK_VALUES];
  for (int k = 0; k < KZ_CHECK_VALUES; k++) values[k] = outcome->values[k];
  kz_describe_check(thread, outcome->check - 1, values);
}

void kz_cuda_settle(kz_thread *thread) {
  kz_device *device = thread->context->device;
  if (!device->unchecked) return;
  kz_cuda_wait(thread);
  // kz_device_recover reads the outcome.
  if (device->pinned->outcome.check) _longjmp(*thread->handler, 1);
  device->unchecked = 0;
}

void kz_device_finish(kz_thread *thread) {
  if (!thread->on_device) return;
  kz_cuda_wait(thread);
  kz_cuda_settle(thread);
}

static kz_device_state kz_cuda_fresh_state(kz_device *device, void *arena, kz_int arena_bytes) {
  device->pinned->outcome.check = device->pinned->outcome.exhausted = 0;
  return (kz_device_state){(kz_device_outcome *)(uintptr_t)device->outcome, 0, arena, (kz_address)arena_bytes, 0};
}

void kz_device_recover(kz_thread *thread) {
  kz_device *device = thread->context->device;
  if (!device || !device->ready || device->broken || kz_cuda_find_fault(thread)) return;
  const kz_cuda_driver *cuda = &device->cuda;
  kz_cuda_note_idle(thread, device);
  const kz_device_outcome *outcome = &device->pinned->outcome;
  if (device->unchecked && outcome->check) kz_cuda_describe_failure(thread, outcome);
  device->unchecked = 0;
  if (!outcome->check && !outcome->exhausted) return;
  kz_device_state state = kz_cuda_fresh_state(device, NULL, 0);
  device->broken =
      cuda->copy_in(device->state, &state, sizeof state, device->stream) || cuda->stream_wait(device->stream);
}

void kz_cuda_begin(kz_thread *thread, const char *name, int site) {
  kz_device *device = thread->context->device;
  if (thread->call.profiling) {
    if (device->timer_count == KZ_TIMERS) kz_cuda_wait(thread);
    kz_timer *timer = &device->timers[device->timer_count];
    if (!timer->start) kz_cuda_check(thread, device->cuda.event_create(&timer->start, 0), "make an event", site);
    if (!timer->stop) kz_cuda_check(thread, device->cuda.event_create(&timer->stop, 0), "make an event", site);
    timer->name = name;
    timer->site = site;
    kz_cuda_check(thread, device->cuda.event_record(timer->start, device->stream), "record an event", site);
  }
  device->busy = 1;
}

void kz_cuda_end(kz_thread *thread) {
  kz_device *device = thread->context->device;
  if (!thread->call.profiling) return;
  kz_timer *timer = &device->timers[device->timer_count];
  kz_cuda_check(thread, device->cuda.event_record(timer->stop, device->stream), "record an event", timer->site);
  device->timer_count++;
}

static kz_address kz_cuda_address(const void *memory, kz_int offset) {
  return (kz_address)(uintptr_t)memory + (kz_address)offset;
}

// Small writes go through pinned memory, and need no wait. The driver stages large ones itself, piece by piece.
static void kz_cuda_send(kz_thread *thread, kz_address to, const void *from, kz_int bytes, const char *name, int site) {
  kz_device *device = thread->context->device;
  int staged = bytes <= KZ_STAGED_BYTES;
  if (staged && device->written_bytes + bytes > (kz_int)sizeof device->pinned->written) kz_cuda_wait(thread);
  if (name) kz_cuda_begin(thread, name, site);
  if (staged) {
    from = memcpy(device->pinned->written + device->written_bytes, from, (size_t)bytes);
    device->written_bytes += kz_round_up(bytes, 16);
  }
  device->busy = 1;
  kz_cuda_check(thread, device->cuda.copy_in(to, from, (size_t)bytes, device->stream), "copy to the device", site);
  if (name) kz_cuda_end(thread);
  if (!staged) kz_cuda_wait(thread);
}

void kz_cuda_reset_state(kz_thread *thread, void *arena, kz_int arena_bytes) {
  kz_device *device = thread->context->device;
  kz_device_state state = kz_cuda_fresh_state(device, arena, arena_bytes);
  kz_cuda_send(thread, device->state, &state, sizeof state, NULL, -1);
}

void kz_device_write(kz_call *call, void *memory, kz_int offset, const void *from, kz_int bytes, int site) {
  kz_thread *thread = (kz_thread *)call;
  if (bytes == 0) return;
  kz_cuda_settle(thread);
  kz_cuda_send(thread, kz_cuda_address(memory, offset), from, bytes, "copy_host_to_device", site);
}

// One wait serves both the copy and the check of the kernel before it.
void kz_device_read(kz_call *call, void *to, const void *memory, kz_int offset, kz_int bytes, int site) {
  kz_thread *thread = (kz_thread *)call;
  kz_device *device = thread->context->device;
  if (bytes == 0) return;
  void *landing = bytes <= KZ_STAGED_BYTES ? device->pinned->read : to;
  kz_cuda_begin(thread, "copy_device_to_host", site);
  int result = device->cuda.copy_out(landing, kz_cuda_address(memory, offset), (size_t)bytes, device->stream);
  kz_cuda_check(thread, result, "copy from the device", site);
  kz_cuda_end(thread);
  kz_device_finish(thread);
  if (landing != to) memcpy(to, landing, (size_t)bytes);
}

void kz_device_copy(kz_call *call, void *to, kz_int to_offset, const void *from, kz_int from_offset, kz_int bytes,
                    int site) {
  kz_thread *thread = (kz_thread *)call;
  kz_device *device = thread->context->device;
  if (bytes == 0) return;
  kz_cuda_settle(thread);
  kz_cuda_begin(thread, "copy_device_to_device", site);
  int result = device->cuda.copy_within(kz_cuda_address(to, to_offset), kz_cuda_address(from, from_offset),
                                        (size_t)bytes, device->stream);
  kz_cuda_check(thread, result, "copy on the device", site);
  kz_cuda_end(thread);
}

// After a fault this fails as if memory had run out, and kz_device_recover then finds the fault.
void *kz_device_reserve(kz_context *context, kz_int bytes) {
  kz_address address;
  return context->device->cuda.memory_alloc(&address, (size_t)bytes) ? NULL : (void *)(uintptr_t)address;
}

// Work that has yet to run may use the memory.
void kz_device_dispose(kz_context *context, void *address) {
  kz_device *device = context->device;
  device->cuda.context_set(device->context);
  if (device->busy) device->cuda.stream_wait(device->stream);
  device->cuda.memory_free(kz_cuda_address(address, 0));
}

// The copy aligns a cubin, and ends PTX with a zero.
void kz_device_load(kz_thread *thread, kz_module *module, const void *image, kz_int bytes) {
  const kz_cuda_driver *cuda = &thread->context->device->cuda;
  void *copy = memcpy(kz_record(thread, (size_t)bytes + 1, 1), image, (size_t)bytes), *code = NULL;
  int result = cuda->module_load(&code, copy);
  if (result == KZ_CUDA_OUT_OF_MEMORY) {
    kz_store_empty_cache(thread->context);
    result = cuda->module_load(&code, copy);
  }
  free(copy);
  kz_cuda_check(thread, result, "load the device code", -1);
  module->device_code = code;
}

void kz_device_unload(kz_module *module) {
  kz_device *device = module->context->device;
  if (!module->device_code) return;
  device->last_kernel = NULL;
  device->cuda.context_set(device->context);
  device->cuda.module_unload(module->device_code);
}
