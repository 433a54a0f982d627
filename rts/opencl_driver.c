// The device layer on OpenCL: the context, its queues, and buffers. Device memory is a cl_mem.
#include "opencl_driver.h"

static int kz_cl_is_out_of_memory(int error) { return error <= -4 && error >= -6; }

static int kz_cl_attach(kz_device *device) {
  (void)device;
  return 0;
}

static void kz_cl_make_queue(kz_thread *thread, kz_opencl *cl) {
  void *given = thread->context->config.queue, *context = NULL;
  int error = 0;
  if (!cl->context && given) {
    error = cl->call.queue_info(given, KZ_CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    if (!error) error = cl->call.context_retain(context);
    if (!error) cl->context = context;
  } else if (!cl->context) {
    intptr_t properties[] = {KZ_CL_CONTEXT_PLATFORM, (intptr_t)cl->platform, 0};
    cl->context = cl->call.context_create(properties, 1, &cl->id, NULL, NULL, &error);
  }
  kz_device_check(thread, error, "make a context", -1);
  if (given) error = cl->call.queue_retain(given);
  void *queue = given ? given : cl->call.queue_create(cl->context, cl->id, 0, &error);
  kz_device_check(thread, error, "make a command queue", -1);
  cl->device.queue = cl->current = queue;
}

// Mapping a buffer that the driver has put on the host is how OpenCL pins memory.
static void kz_cl_start(kz_thread *thread) {
  kz_device *device = thread->context->device;
  kz_opencl *cl = (kz_opencl *)device;
  int error = 0;
  if (!device->queue) kz_cl_make_queue(thread, cl);
  if (!cl->staging)
    cl->staging = cl->call.buffer_create(cl->context, KZ_CL_MEM_ALLOC_HOST_PTR, sizeof(kz_pinned), NULL, &error);
  if (!error && !device->pinned)
    device->pinned = cl->call.map(device->queue, cl->staging, 1, KZ_CL_MAP_READ | KZ_CL_MAP_WRITE, 0, sizeof(kz_pinned),
                                  0, NULL, NULL, &error);
  kz_device_check(thread, error, "pin host memory", -1);
  if (!device->state)
    device->state = cl->call.buffer_create(cl->context, KZ_CL_MEM_READ_WRITE, sizeof(kz_opencl_state), NULL, &error);
  kz_device_check(thread, error, "allocate", -1);
}

static int kz_cl_wait(kz_device *device) {
  kz_opencl *cl = (kz_opencl *)device;
  kz_opencl_state *last = cl->state_changed ? &device->pinned->last : NULL;
  int error = last ? cl->call.copy_out(cl->current, device->state, 1, 0, sizeof *last, last, 0, NULL, NULL) : 0;
  if (!error) error = cl->call.finish(cl->current);
  if (error) return error;
  cl->state_changed = 0;
  cl->current = device->queue;
  return 0;
}

static void kz_cl_dispose(kz_device *device, void *memory) { ((kz_opencl *)device)->call.buffer_release(memory); }

static void kz_cl_close(kz_device *device) {
  kz_opencl *cl = (kz_opencl *)device;
  if (device->queue) cl->call.finish(cl->current);
  for (kz_timer *timer = device->timers; timer < device->timers + KZ_TIMERS; timer++)
    if (timer->stop) cl->call.event_release(timer->stop);
  if (device->pinned && cl->call.unmap(device->queue, cl->staging, device->pinned, 0, NULL, NULL) == 0)
    cl->call.finish(device->queue);
  if (cl->staging) kz_cl_dispose(device, cl->staging);
  if (device->state) kz_cl_dispose(device, device->state);
  if (cl->timed_queue) cl->call.queue_release(cl->timed_queue);
  if (device->queue) cl->call.queue_release(device->queue);
  if (cl->context) cl->call.context_release(cl->context);
}

// Drivers find room for a buffer at its first use. That must be now, while the caller can still free others.
static void *kz_cl_reserve(kz_device *device, kz_int bytes) {
  static const int word = 0;
  kz_opencl *cl = (kz_opencl *)device;
  int error;
  void *buffer = cl->call.buffer_create(cl->context, KZ_CL_MEM_READ_WRITE, (size_t)bytes, NULL, &error);
  if (error) return NULL;
  size_t end = (size_t)bytes - sizeof word;
  if (cl->call.copy_in(cl->current, buffer, 1, end, sizeof word, &word, 0, NULL, NULL) == 0) return buffer;
  kz_cl_dispose(device, buffer);
  return NULL;
}

// Makes `current` the queue for the next piece of work, and gives the place for its event.
static int kz_cl_turn(kz_opencl *cl, void ***event) {
  kz_timer *timer = cl->device.timer;
  int error = 0;
  *event = timer ? &timer->stop : NULL;
  if (timer && timer->stop) cl->call.event_release(timer->stop);
  if (timer) timer->stop = NULL;
  if (timer && !cl->timed_queue)
    cl->timed_queue = cl->call.queue_create(cl->context, cl->id, KZ_CL_QUEUE_PROFILING_ENABLE, &error);
  void *queue = timer ? cl->timed_queue : cl->device.queue;
  if (!error && queue != cl->current) error = cl->call.finish(cl->current);
  if (!error) cl->current = queue;
  return error;
}

static double kz_cl_microseconds(kz_device *device, kz_timer *timer) {
  const kz_cl_functions *call = &((kz_opencl *)device)->call;
  uint64_t start, end;
  if (call->event_info(timer->stop, KZ_CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) ||
      call->event_info(timer->stop, KZ_CL_PROFILING_COMMAND_END, sizeof end, &end, NULL))
    return -1;
  return (double)(end - start) / 1e3;
}

static int kz_cl_copy_in(kz_device *device, void *memory, kz_int offset, const void *from, size_t bytes) {
  kz_opencl *cl = (kz_opencl *)device;
  void **event;
  int error = kz_cl_turn(cl, &event);
  if (error) return error;
  return cl->call.copy_in(cl->current, memory, bytes > KZ_STAGED_BYTES, (size_t)offset, bytes, from, 0, NULL, event);
}

// A wait always follows, and a blocking read is the quickest kind. If the state is due, that read does the blocking.
static int kz_cl_copy_out(kz_device *device, void *to, const void *memory, kz_int offset, size_t bytes) {
  kz_opencl *cl = (kz_opencl *)device;
  void **event;
  int error = kz_cl_turn(cl, &event);
  if (error) return error;
  unsigned blocks = !cl->state_changed || bytes > KZ_STAGED_BYTES;
  return cl->call.copy_out(cl->current, memory, blocks, (size_t)offset, bytes, to, 0, NULL, event);
}

static int kz_cl_copy_within(kz_device *device, void *to, kz_int to_offset, const void *from, kz_int from_offset,
                             size_t bytes) {
  kz_opencl *cl = (kz_opencl *)device;
  void **event;
  int error = kz_cl_turn(cl, &event);
  if (error) return error;
  return cl->call.copy_within(cl->current, from, to, (size_t)from_offset, (size_t)to_offset, bytes, 0, NULL, event);
}

static int kz_cl_launch(kz_device *device, void *function, const kz_int shape[7], void **arguments) {
  (void)arguments;
  kz_opencl *cl = (kz_opencl *)device;
  size_t global[3], local[3];
  for (int axis = 0; axis < 3; axis++) {
    local[axis] = (size_t)shape[3 + axis];
    global[axis] = (size_t)shape[axis] * local[axis];
  }
  void **event;
  int error = kz_cl_turn(cl, &event);
  if (!error) error = cl->call.launch(cl->current, function, 3, NULL, global, local, 0, NULL, event);
  cl->state_changed |= cl->writes_state;
  return error;
}

static size_t kz_cl_fresh_state(kz_device *device, void *arena, kz_int arena_bytes, kz_any_state *state) {
  ((kz_opencl *)device)->arena = arena;
  state->opencl.arena_size = (unsigned)(arena_bytes / 16);
  return sizeof state->opencl;
}

static uint64_t kz_cl_arena_used(kz_thread *thread, int site) {
  (void)site;
  return (uint64_t)thread->context->device->pinned->last.arena_used * 16;
}

const kz_driver kz_opencl_driver = {
    .name = "OpenCL",
    .record_bytes = sizeof(kz_opencl),
    .reason = kz_cl_reason,
    .is_out_of_memory = kz_cl_is_out_of_memory,
    .open = kz_cl_open,
    .select = kz_cl_select,
    .inspect = kz_cl_inspect,
    .start = kz_cl_start,
    .attach = kz_cl_attach,
    .close = kz_cl_close,
    .wait = kz_cl_wait,
    .reserve = kz_cl_reserve,
    .dispose = kz_cl_dispose,
    .copy_in = kz_cl_copy_in,
    .copy_out = kz_cl_copy_out,
    .copy_within = kz_cl_copy_within,
    .microseconds = kz_cl_microseconds,
    .admit = kz_cl_admit,
    .load = kz_cl_load,
    .build = kz_cl_build,
    .unload = kz_cl_unload,
    .kernel_threads = kz_cl_kernel_threads,
    .fresh_state = kz_cl_fresh_state,
    .arena_used = kz_cl_arena_used,
    .prepare = kz_cl_prepare,
    .launch = kz_cl_launch,
};
