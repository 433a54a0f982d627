// A device and its one queue: starting, waiting, failing, timing and copying.
#include "device.h"

void kz_device_enter(kz_thread *thread) {
  if (!thread->on_device) return;
  kz_device *device = kz_device_choose(thread);
  if (device->broken) kz_raise(thread, "crashed", -1, "the device has had a fault, and needs a new process");
  if (device->ready) {
    kz_device_check(thread, device->driver->attach(device), "use the context", -1);
    return;
  }
  device->driver->start(thread);
  kz_device_reset_state(thread, NULL, 0);
  kz_device_wait(thread);
  thread->context->store.limit = device->info.memory_bytes;
  device->ready = 1;
}

void kz_device_resume(kz_thread *thread) {
  if (thread->context->device && thread->context->device->ready) kz_device_enter(thread);
}

void kz_device_need(kz_thread *thread) {
  if (!thread->context->device || !thread->context->device->ready) kz_device_enter(thread);
}

void *kz_device_queue(kz_context *context) {
  return kz_context_start(context) == 0 && context->device ? context->device->queue : NULL;
}

void kz_device_close(kz_context *context) {
  if (context->device) context->device->driver->close(context->device);
  free(context->device);
}

int kz_context_broken(const kz_context *context) { return context->device && context->device->broken; }

// A fault that lasts is one that every later request reports too. If there is one, it becomes the thread's error.
static int kz_find_fault(kz_thread *thread) {
  kz_device *device = thread->context->device;
  int fault = device->queue ? device->driver->wait(device) : 0;
  if (!fault) return 0;
  const kz_kernel *kernel = device->last_kernel;
  thread->error.code = "crashed";
  thread->error.site = kernel ? kernel->site : -1;
  snprintf(thread->error.message, KZ_MESSAGE_BYTES, "the device had a fault%s%s: %s (%s error %d)",
           kernel ? " in or before the kernel " : "", kernel ? kernel->name : "", device->driver->reason(device, fault),
           device->driver->name, fault);
  return device->broken = 1;
}

void kz_device_check(kz_thread *thread, int error, const char *doing, int site) {
  if (KZ_LIKELY(error == 0)) return;
  kz_device *device = thread->context->device;
  if (kz_find_fault(thread)) _longjmp(*thread->handler, 1);
  kz_raise(thread, device->driver->is_out_of_memory(error) ? "out_of_memory" : "internal", site,
           "cannot %s: %s (%s error %d)", doing, device->driver->reason(device, error), device->driver->name, error);
}

static void kz_note_idle(kz_thread *thread, kz_device *device) {
  for (kz_timer *timer = device->timers; timer < device->timers + device->timer_count; timer++) {
    double microseconds = device->driver->microseconds(device, timer);
    if (microseconds >= 0) kz_add_event(thread, timer->name, timer->site, microseconds);
  }
  device->busy = device->timer_count = 0;
  device->written_bytes = 0;
  device->last_kernel = NULL;
}

void kz_device_wait(kz_thread *thread) {
  kz_device *device = thread->context->device;
  if (!device->busy) return;
  kz_device_check(thread, device->driver->wait(device), "wait for the device", -1);
  kz_note_idle(thread, device);
}

void kz_device_settle(kz_thread *thread) {
  kz_device *device = thread->context->device;
  if (!device->unchecked) return;
  kz_device_wait(thread);
  // kz_device_recover reads the outcome.
  if (device->pinned->last.outcome.check) _longjmp(*thread->handler, 1);
  device->unchecked = 0;
}

void kz_device_finish(kz_thread *thread) {
  if (!thread->context->device) return;
  kz_device_wait(thread);
  kz_device_settle(thread);
}

static void kz_describe_outcome(kz_thread *thread, const kz_device_outcome *outcome) {
  kz_int values[KZ_CHECK_VALUES];
  for (int k = 0; k < KZ_CHECK_VALUES; k++) values[k] = outcome->values[k];
  kz_describe_check(thread, outcome->check - 1, values);
}

static size_t kz_fresh_state(kz_device *device, void *arena, kz_int arena_bytes, kz_any_state *state) {
  device->pinned->last.outcome.check = device->pinned->last.outcome.exhausted = 0;
  memset(state, 0, sizeof *state);
  return device->driver->fresh_state(device, arena, arena_bytes, state);
}

void kz_device_recover(kz_thread *thread) {
  kz_device *device = thread->context->device;
  if (!device) return;
  kz_free_temporaries(device);
  if (!device->ready || device->broken || kz_find_fault(thread)) return;
  kz_note_idle(thread, device);
  const kz_device_outcome *outcome = &device->pinned->last.outcome;
  if (device->unchecked && outcome->check) kz_describe_outcome(thread, outcome);
  device->unchecked = 0;
  if (!outcome->check && !outcome->exhausted) return;
  kz_any_state state;
  size_t bytes = kz_fresh_state(device, NULL, 0, &state);
  device->broken = device->driver->copy_in(device, device->state, 0, &state, bytes) || device->driver->wait(device);
}

void kz_device_begin(kz_thread *thread, const char *name, int site) {
  kz_device *device = thread->context->device;
  if (name && thread->call.profiling) {
    if (device->timer_count == KZ_TIMERS) kz_device_wait(thread);
    device->timer = &device->timers[device->timer_count];
    device->timer->name = name;
    device->timer->site = site;
  }
  device->busy = 1;
}

void kz_device_end(kz_thread *thread, int error, const char *doing, int site) {
  kz_device *device = thread->context->device;
  device->timer_count += device->timer && !error;
  device->timer = NULL;
  kz_device_check(thread, error, doing, site);
}

// Small writes go through pinned memory, and need no wait. The driver stages large ones itself, piece by piece.
static void kz_send(kz_thread *thread, void *memory, kz_int offset, const void *from, kz_int bytes, const char *name,
                    int site) {
  kz_device *device = thread->context->device;
  int staged = bytes <= KZ_STAGED_BYTES;
  if (staged && device->written_bytes + bytes > (kz_int)sizeof device->pinned->written) kz_device_wait(thread);
  kz_device_begin(thread, name, site);
  if (staged) {
    from = memcpy(device->pinned->written + device->written_bytes, from, (size_t)bytes);
    device->written_bytes += kz_round_up(bytes, 16);
  }
  int error = device->driver->copy_in(device, memory, offset, from, (size_t)bytes);
  kz_device_end(thread, error, "copy to the device", site);
  if (!staged) kz_device_wait(thread);
}

void kz_device_reset_state(kz_thread *thread, void *arena, kz_int arena_bytes) {
  kz_device *device = thread->context->device;
  kz_any_state state;
  size_t bytes = kz_fresh_state(device, arena, arena_bytes, &state);
  kz_send(thread, device->state, 0, &state, (kz_int)bytes, NULL, -1);
}

void kz_device_write(kz_call *call, void *memory, kz_int offset, const void *from, kz_int bytes, int site) {
  kz_thread *thread = (kz_thread *)call;
  if (bytes == 0) return;
  kz_device_settle(thread);
  kz_send(thread, memory, offset, from, bytes, "copy_host_to_device", site);
}

// One wait serves both the copy and the check of the kernel before it.
void kz_device_read(kz_call *call, void *to, const void *memory, kz_int offset, kz_int bytes, int site) {
  kz_thread *thread = (kz_thread *)call;
  kz_device *device = thread->context->device;
  if (bytes == 0) return;
  void *landing = bytes <= KZ_STAGED_BYTES ? device->pinned->read : to;
  kz_device_begin(thread, "copy_device_to_host", site);
  int error = device->driver->copy_out(device, landing, memory, offset, (size_t)bytes);
  kz_device_end(thread, error, "copy from the device", site);
  kz_device_finish(thread);
  if (landing != to) memcpy(to, landing, (size_t)bytes);
}

void kz_device_copy(kz_call *call, void *to, kz_int to_offset, const void *from, kz_int from_offset, kz_int bytes,
                    int site) {
  kz_thread *thread = (kz_thread *)call;
  kz_device *device = thread->context->device;
  // OpenCL refuses to copy a range onto itself.
  if (bytes == 0 || (to == from && to_offset == from_offset)) return;
  kz_device_settle(thread);
  kz_device_begin(thread, "copy_device_to_device", site);
  int error = device->driver->copy_within(device, to, to_offset, from, from_offset, (size_t)bytes);
  kz_device_end(thread, error, "copy on the device", site);
}

// After a fault this fails as if memory had run out, and kz_device_recover then finds the fault.
void *kz_device_reserve(kz_context *context, kz_int bytes) {
  return context->device->driver->reserve(context->device, bytes);
}

// Work that has yet to run may use the memory.
void kz_device_dispose(kz_context *context, void *memory) {
  kz_device *device = context->device;
  device->driver->attach(device);
  if (device->busy) device->driver->wait(device);
  device->driver->dispose(device, memory);
}
