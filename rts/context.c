// Contexts, and memory as embedders see it.
#include "internal.h"

#include <stdarg.h>

kz_api kz_api_of(const kz_program *program) {
  return strcmp(program->target, "cuda") == 0 ? KZ_CUDA : strcmp(program->target, "opencl") == 0 ? KZ_OPENCL : KZ_HOST;
}

kz_context *kz_context_new(const kz_config *config) {
  void *memory;
  if (posix_memalign(&memory, KZ_CACHE_LINE, sizeof(kz_context))) return NULL;
  kz_context *context = memset(memory, 0, sizeof *context);
  context->config = *config;
  if (config->threads <= 0) context->config.threads = kz_available_cores();
  context->main.context = context;
  context->main.on_device = config->api != KZ_HOST;
  kz_store_init(&context->store);
  kz_store_init(&context->adopted);
  pthread_mutex_init(&context->constants_lock, NULL);
  return context;
}

static void kz_start_body(kz_thread *thread, void *unused) {
  (void)unused;
  kz_device_enter(thread);
}

int kz_context_start(kz_context *context) { return kz_attempt(context, NULL, kz_start_body, NULL); }

static void kz_sync_body(kz_thread *thread, void *unused) {
  (void)unused;
  kz_device_resume(thread);
  kz_device_finish(thread);
}

int kz_context_sync(kz_context *context) { return kz_attempt(context, NULL, kz_sync_body, NULL); }

void kz_set_log(kz_context *context, FILE *log) { context->config.log = log; }

void kz_set_cache_file(kz_context *context, const char *path) { context->config.cache_file = path; }

void kz_log(const kz_context *context, const char *format, ...) {
  if (!context->config.logging && !context->config.debugging) return;
  FILE *log = context->config.log ? context->config.log : stderr;
  va_list arguments;
  va_start(arguments, format);
  flockfile(log);
  vfprintf(log, format, arguments);
  putc('\n', log);
  funlockfile(log);
  va_end(arguments);
}

void kz_context_free(kz_context *context) {
  kz_pool_stop(context);
  kz_sweep_small(context, 1);
  kz_store_free(context);
  kz_device_close(context);
  for (kz_thread *thread = context->main.next, *next; thread; thread = next) {
    next = thread->next;
    free(thread);
  }
  pthread_mutex_destroy(&context->constants_lock);
  free(context->profile.events);
  free(context);
}

void kz_clear_caches(kz_context *context) {
  kz_sweep_small(context, 0);
  kz_store_empty_cache(context);
}

typedef struct {
  void *to;
  const void *from;
  kz_int offset, bytes;
} kz_transfer;

static void kz_new_body(kz_thread *thread, void *argument) {
  kz_transfer *transfer = argument;
  kz_device_enter(thread);
  transfer->to = kz_alloc(&thread->call, transfer->bytes, 1, -1);
  kz_hold(thread, transfer->to);
}

void *kz_memory_new(kz_context *context, kz_int bytes) {
  kz_transfer transfer = {.bytes = bytes};
  kz_attempt(context, NULL, kz_new_body, &transfer);
  return transfer.to;
}

static void kz_write_body(kz_thread *thread, void *argument) {
  kz_transfer *transfer = argument;
  kz_device_enter(thread);
  kz_device_write(&thread->call, transfer->to, transfer->offset, transfer->from, transfer->bytes, -1);
}

int kz_memory_write(kz_context *context, void *memory, kz_int offset, const void *from, kz_int bytes) {
  if (context->config.api) return kz_attempt(context, NULL, kz_write_body, &(kz_transfer){memory, from, offset, bytes});
  if (bytes) memcpy((char *)memory + offset, from, (size_t)bytes);
  return 0;
}

static void kz_read_body(kz_thread *thread, void *argument) {
  kz_transfer *transfer = argument;
  kz_device_enter(thread);
  kz_device_read(&thread->call, transfer->to, transfer->from, transfer->offset, transfer->bytes, -1);
}

int kz_memory_read(kz_context *context, void *to, const void *memory, kz_int offset, kz_int bytes) {
  if (context->config.api) return kz_attempt(context, NULL, kz_read_body, &(kz_transfer){to, memory, offset, bytes});
  if (bytes) memcpy(to, (const char *)memory + offset, (size_t)bytes);
  return 0;
}

int kz_prim_bytes(kz_prim prim) {
  static const char bytes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8};
  return bytes[prim];
}

int kz_port_slots(const kz_port *port) {
  int slots = 0;
  for (int k = 0; k < port->component_count; k++) slots += 1 + port->components[k].rank;
  return slots;
}

void kz_value_drop(kz_context *context, const kz_port *port, const kz_slot *slots) {
  for (int k = 0; k < port->component_count; slots += 1 + port->components[k++].rank)
    if (port->components[k].rank) kz_memory_drop(context, slots->memory);
}
