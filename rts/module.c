// Loaded programs: their calls, constants and tunables.
#include "internal.h"

typedef struct {
  const kz_program *program;
  const void *image;
  kz_int image_bytes;
  kz_module *module;
} kz_loading;

static void kz_load_body(kz_thread *thread, void *argument) {
  kz_loading *loading = argument;
  const kz_program *program = loading->program;
  if (kz_api_of(program) != thread->context->config.api)
    kz_raise(thread, "internal", -1, "this context cannot run a program for the target %s", program->target);
  kz_device_resume(thread);
  kz_module *module = loading->module = kz_record(thread, 1, sizeof *module);
  module->context = thread->context;
  module->program = program;
  module->threads = strcmp(program->target, "multicore") == 0 ? thread->context->config.threads : 1;
  module->constants = kz_record(thread, (size_t)program->constant_count, sizeof *module->constants);
  module->tunables = kz_record(thread, (size_t)program->tunable_count, sizeof *module->tunables);
  module->kernels = kz_record(thread, (size_t)program->kernel_count, sizeof *module->kernels);
  if (thread->on_device) kz_device_load(thread, module, loading->image, loading->image_bytes);
}

kz_module *kz_load(kz_context *context, const kz_program *program, const void *image, kz_int image_bytes) {
  kz_loading loading = {program, image, image_bytes, NULL};
  if (kz_attempt(context, NULL, kz_load_body, &loading) == 0) return loading.module;
  if (loading.module) kz_unload(loading.module);
  return NULL;
}

static void kz_forget_constants(kz_module *module) {
  for (int index = 0; module->constants && index < module->program->constant_count; index++) {
    kz_constant_state *constant = &module->constants[index];
    for (int k = 0; constant->ready && k < constant->slot_count; k++)
      kz_memory_drop(module->context, constant->held[k]);
    free(constant->slots);
    free(constant->held);
    *constant = (kz_constant_state){0};
  }
}

void kz_unload(kz_module *module) {
  kz_forget_constants(module);
  kz_device_unload(module);
  module->context->profile.count = 0;
  free(module->constants);
  free(module->tunables);
  free(module->kernels);
  free(module);
}

typedef struct {
  const kz_entry *entry;
  kz_slot *results;
  const kz_slot *arguments;
} kz_running;

int kz_slot_count(const kz_port *ports, int count) {
  int slots = 0;
  for (int k = 0; k < count; k++) slots += kz_port_slots(&ports[k]);
  return slots;
}

// Writes the positions of the slots that are memory, and gives their number.
static int kz_memory_slots(const kz_port *ports, int count, int only_unique, int *positions) {
  int found = 0, slot = 0;
  for (const kz_port *port = ports; port < ports + count; port++)
    for (int k = 0; k < port->component_count; slot += 1 + port->components[k++].rank)
      if (port->components[k].rank && (port->unique || !only_unique)) positions[found++] = slot;
  return found;
}

static void kz_run_body(kz_thread *thread, void *argument) {
  const kz_running *running = argument;
  const kz_entry *entry = running->entry;
  int slot_count = kz_slot_count(entry->params, entry->param_count);
  int result_slots = kz_slot_count(entry->results, entry->result_count);
  int arrays[kz_max(slot_count, result_slots) + 1], unique[slot_count + 1];
  kz_slot arguments[slot_count + 1];
  for (int k = 0; k < slot_count; k++) arguments[k] = running->arguments[k];
  for (int k = 0; k < result_slots; k++) running->results[k].size = 0;
  kz_device_resume(thread);

  int unique_count = kz_memory_slots(entry->params, entry->param_count, 1, unique), copies = 0;
  int array_count = kz_memory_slots(entry->params, entry->param_count, 0, arrays);
  for (int k = 0; k < unique_count; k++) {
    void *memory = arguments[unique[k]].memory;
    int shared = kz_block_of(thread, memory)->holds > 1;
    for (int other = 0; other < array_count && !shared; other++)
      shared = arrays[other] != unique[k] && running->arguments[arrays[other]].memory == memory;
    if (!shared) continue;
    arguments[unique[k]].memory = kz_duplicate(thread, memory, -1);
    unique[copies++] = unique[k];
  }

  entry->run(&thread->call, running->results, arguments);

  if (!thread->module->leaves_finish) kz_device_finish(thread);
  for (int k = 0; k < copies; k++) kz_release(&thread->call, arguments[unique[k]].memory);
  array_count = kz_memory_slots(entry->results, entry->result_count, 0, arrays);
  for (int k = 0; k < array_count; k++) kz_hold(thread, running->results[arrays[k]].memory);
}

int kz_run(kz_module *module, int entry, kz_slot *results, const kz_slot *arguments) {
  kz_running running = {&module->program->entries[entry], results, arguments};
  int failed = kz_attempt(module->context, module, kz_run_body, &running);
  kz_limit_small(module->context);
  return failed;
}

static void kz_compute_constant(kz_thread *thread, kz_constant_state *constant, void (*compute)(kz_call *, kz_slot *),
                                int slot_count, const kz_int *is_memory) {
  if (!constant->slots) constant->slots = kz_record(thread, (size_t)slot_count, sizeof *constant->slots);
  if (!constant->held) constant->held = kz_record(thread, (size_t)slot_count, sizeof *constant->held);
  constant->slot_count = slot_count;
  thread->computing++;
  compute(&thread->call, constant->slots);
  thread->computing--;
  kz_device_finish(thread);
  for (int k = 0; k < slot_count; k++)
    if ((uint64_t)is_memory[k / 64] >> k % 64 & 1) kz_hold(thread, constant->held[k] = constant->slots[k].memory);
  __atomic_store_n(&constant->ready, 1, __ATOMIC_RELEASE);
}

// The memory is held, so the caller's references need no counting.
const kz_slot *kz_constant(kz_call *call, int index, void (*compute)(kz_call *, kz_slot *), int slot_count,
                           const kz_int *is_memory) {
  kz_thread *thread = (kz_thread *)call;
  kz_constant_state *constant = &thread->module->constants[index];
  if (KZ_LIKELY(__atomic_load_n(&constant->ready, __ATOMIC_ACQUIRE))) return constant->slots;
  // Outside a task there is no lock, so the constant's own tasks can compute others.
  if (thread->in_task && thread->locked++ == 0) pthread_mutex_lock(&thread->context->constants_lock);
  if (!constant->ready) kz_compute_constant(thread, constant, compute, slot_count, is_memory);
  if (thread->in_task && --thread->locked == 0) pthread_mutex_unlock(&thread->context->constants_lock);
  return constant->slots;
}

kz_int kz_tunable(kz_call *call, int index, kz_int fallback) {
  kz_thread *thread = (kz_thread *)call;
  kz_tunable_state *tunable = &thread->module->tunables[index];
  if (thread->computing) __atomic_store_n(&tunable->read_by_constant, 1, __ATOMIC_RELAXED);
  if (!thread->on_device) return tunable->set ? tunable->value : fallback;
  return kz_device_size(thread, thread->module->program->tunables[index], tunable->set ? &tunable->value : NULL,
                        fallback);
}

// `futhark autotune` reads these lines to learn which values are worth trying.
int kz_threshold(kz_call *call, int index, kz_int fallback, kz_int size) {
  kz_module *module = ((kz_thread *)call)->module;
  kz_int configured = module->context->config.default_threshold;
  int reached = kz_tunable(call, index, configured ? configured : fallback) <= size;
  kz_log(module->context, "Compared %s <= %lld: %s.", module->program->tunables[index], (long long)size,
         reached ? "true" : "false");
  return reached;
}

// After the comma come the thresholds that must be passed to reach this one, which Kenaz does not record.
const char *kz_tunable_class(const kz_program *program, int index) {
  return program->thresholds && program->thresholds[index] ? "threshold(def, )" : "custom";
}

int kz_find_tunable(const kz_module *module, const char *name) {
  for (int index = 0; index < module->program->tunable_count; index++)
    if (strcmp(module->program->tunables[index], name) == 0) return index;
  return -1;
}

void kz_set_tunable(kz_module *module, int index, const kz_int *value) {
  kz_tunable_state *tunable = &module->tunables[index];
  if (value ? tunable->set && tunable->value == *value : !tunable->set) return;
  if (tunable->read_by_constant) kz_forget_constants(module);
  *tunable = (kz_tunable_state){.value = value ? *value : 0, .set = value != NULL};
}
