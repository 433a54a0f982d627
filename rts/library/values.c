// Values as the API passes them. Each generated wrapper is one call of a function here.
#include "library/library.h"

static int kz_is_scalar(const kz_port *type) { return !type->opaque && type->components[0].rank == 0; }

// The slots of an input, which for a scalar are put in `room`. Null for a null handle.
static const kz_slot *kz_take_input(kz_context *runtime, const kz_port *type, const void *input, kz_slot *room) {
  if (!input) kz_reject(runtime, "bad_request", "expected a value of type %s, but got NULL", type->type);
  if (!input || !kz_is_scalar(type)) return input;
  room->size = 0;
  return memcpy(room, input, (size_t)kz_prim_bytes(type->components[0].elem));
}

static int kz_take_members(kz_context *runtime, int count, const kz_member *members, const void *const *inputs,
                           const kz_slot **values, kz_slot *room) {
  for (int k = 0; k < count; k++)
    if (!(values[k] = kz_take_input(runtime, members[k].type, inputs[k], &room[k]))) return 1;
  return 0;
}

// Hands over values that lie one after another, or else drops them all.
static int kz_give_all(kz_context *runtime, int count, const kz_port *types, const kz_slot *slots,
                       void *const *outputs) {
  void *handles[count + 1];
  int failed = 0;
  for (int k = 0; k < count; k++) {
    // A value with no slots needs a handle too.
    handles[k] = kz_is_scalar(&types[k]) ? NULL : malloc((size_t)kz_max(kz_port_slots(&types[k]), 1) * sizeof *slots);
    failed |= !handles[k] && !kz_is_scalar(&types[k]);
  }
  for (int k = 0; k < count; slots += kz_port_slots(&types[k++])) {
    if (failed) {
      kz_value_drop(runtime, &types[k], slots);
      free(handles[k]);
    } else if (handles[k]) {
      memcpy(handles[k], slots, (size_t)kz_port_slots(&types[k]) * sizeof *slots);
      memcpy(outputs[k], &handles[k], sizeof *handles);
    } else {
      memcpy(outputs[k], slots, (size_t)kz_prim_bytes(types[k].components[0].elem));
    }
  }
  return failed && kz_reject(runtime, "out_of_memory", "out of memory: the host has no room for a handle");
}

static int kz_give(kz_context *runtime, const kz_port *type, const kz_slot *value, void *output) {
  return kz_give_all(runtime, 1, type, value, &output);
}

static int kz_total_slots(int count, const kz_port *types) {
  int slots = 0;
  for (int k = 0; k < count; k++) slots += kz_port_slots(&types[k]);
  return slots;
}

int kz_api_call(struct futhark_context *ctx, int number, void *const *outputs, const void *const *inputs) {
  const kz_entry *entry = &kenaz_program.entries[number];
  kz_slot arguments[kz_total_slots(entry->param_count, entry->params) + 1];
  kz_slot results[kz_total_slots(entry->result_count, entry->results) + 1];
  kz_lock(ctx);
  ctx->blames_program = 1;
  for (int k = 0, slot = 0; k < entry->param_count; slot += kz_port_slots(&entry->params[k++])) {
    const kz_slot *value = kz_take_input(ctx->runtime, &entry->params[k], inputs[k], arguments + slot);
    if (!value) return kz_unlock(ctx, 1);
    memmove(arguments + slot, value, (size_t)kz_port_slots(&entry->params[k]) * sizeof *value);
  }
  return kz_unlock(ctx, kz_run_entry(ctx, number, results, entry->param_count ? arguments : NULL) ||
                            kz_give_all(ctx->runtime, entry->result_count, entry->results, results, outputs));
}

int kz_api_free(struct futhark_context *ctx, const kz_port *type, void *value) {
  kz_lock(ctx);
  if (value) kz_value_drop(ctx->runtime, type, value);
  free(value);
  return kz_unlock(ctx, 0);
}

// Arrays.

// Fills in the sizes of a plain array. Gives its bytes, or -1.
static kz_int kz_take_shape(kz_context *runtime, const kz_port *type, kz_slot *array, const int64_t *shape) {
  for (int axis = 0; axis < type->components->rank; axis++)
    if ((uint64_t)(array[1 + axis].size = shape[axis]) >= (uint64_t)KZ_ENORMOUS)
      return -kz_reject(runtime, "size_mismatch", "an array cannot have the size %lld", (long long)shape[axis]);
  kz_int bytes = kz_value_bytes(*type->components, array);
  if (bytes < 0) kz_reject(runtime, "out_of_memory", "out of memory: the array has 2^56 bytes or more");
  return bytes;
}

static void *kz_make_array(struct futhark_context *ctx, const kz_port *type, void *data, const int64_t *shape,
                           int raw) {
  kz_context *runtime = ctx->runtime;
  kz_slot array[1 + type->components->rank];
  void *handle = NULL;
  array->memory = NULL;
  kz_lock(ctx);
  kz_int bytes = kz_take_shape(runtime, type, array, shape);
  // Kernels read up to 16 bytes at once. OpenCL's memory is no address.
  uintptr_t unit = runtime->config.api == KZ_CUDA ? 16 : (uintptr_t)kz_prim_bytes(type->components->elem);
  if (bytes > 0 && !data)
    kz_reject(runtime, "bad_request", "the data of an array of %lld bytes is NULL", (long long)bytes);
  else if (bytes > 0 && raw && runtime->config.api != KZ_OPENCL && (uintptr_t)data % unit)
    kz_reject(runtime, "bad_request", "the address of raw data must be a multiple of %d", (int)unit);
  else if (bytes > 0 && raw) array->memory = kz_memory_adopt(runtime, data, bytes);
  else if (bytes >= 0) array->memory = kz_memory_new(runtime, bytes);

  if (array->memory && !raw && bytes && kz_memory_write(runtime, array->memory, 0, data, bytes))
    kz_memory_drop(runtime, array->memory);
  else if (array->memory) kz_give(runtime, type, array, &handle);
  kz_unlock(ctx, !handle);
  return handle;
}

void *kz_api_new(struct futhark_context *ctx, const kz_port *type, const void *data, const int64_t *shape) {
  return kz_make_array(ctx, type, (void *)data, shape, 0);
}

void *kz_api_new_raw(struct futhark_context *ctx, const kz_port *type, void *memory, const int64_t *shape) {
  return kz_make_array(ctx, type, memory, shape, 1);
}

int kz_api_values(struct futhark_context *ctx, const kz_port *type, const void *array, void *data) {
  const kz_slot *slots = array;
  kz_lock(ctx);
  return kz_unlock(ctx, kz_fail_deferred(ctx) || kz_memory_read(ctx->runtime, data, slots->memory, 0,
                                                                kz_value_bytes(*type->components, slots)));
}

// The caller may use the memory at once, in a queue of its own, so all work on it must be done.
void *kz_api_values_raw(struct futhark_context *ctx, const kz_port *type, const void *array) {
  (void)type;
  return futhark_context_sync(ctx) ? NULL : ((const kz_slot *)array)->memory;
}

const int64_t *kz_api_shape(struct futhark_context *ctx, const kz_port *type, const void *array) {
  (void)ctx;
  return kz_value_shape(type, array);
}

int kz_api_index(struct futhark_context *ctx, const kz_port *type, void *output, const void *array,
                 const int64_t *indices) {
  const kz_port scalar = {.component_count = 1, .components = &(kz_component){type->components->elem, 0}};
  kz_slot element[kz_port_slots(type)];
  kz_lock(ctx);
  return kz_unlock(ctx, kz_fail_deferred(ctx) || kz_value_index(ctx->runtime, type, element, array, indices) ||
                            kz_give(ctx->runtime, type->opaque ? type->form->elem : &scalar, element, output));
}

int kz_api_set(struct futhark_context *ctx, const kz_port *type, void *array, const void *element,
               const int64_t *indices) {
  kz_lock(ctx);
  return kz_unlock(ctx, kz_value_set(ctx->runtime, type, array, element, indices));
}

int kz_api_of_elements(struct futhark_context *ctx, const kz_port *type, void *output, const void *elements,
                       const int64_t *shape) {
  kz_slot array[kz_port_slots(type)];
  kz_lock(ctx);
  return kz_unlock(ctx, kz_value_of_elements(ctx->runtime, type, array, shape, elements) ||
                            kz_give(ctx->runtime, type, array, output));
}

// Records and sums.

int kz_api_of_fields(struct futhark_context *ctx, const kz_port *type, void *output, const void *const *inputs) {
  int count = type->form->field_count;
  const kz_slot *fields[count + 1];
  kz_slot scalars[count + 1], record[kz_port_slots(type) + 1];
  kz_lock(ctx);
  return kz_unlock(ctx, kz_take_members(ctx->runtime, count, type->form->fields, inputs, fields, scalars) ||
                            kz_value_of_fields(ctx->runtime, type, record, fields) ||
                            kz_give(ctx->runtime, type, record, output));
}

int kz_api_project(struct futhark_context *ctx, const kz_port *type, int field, void *output, const void *record) {
  kz_slot value[kz_port_slots(type) + 1];
  kz_lock(ctx);
  kz_value_project(ctx->runtime, type, value, record, field);
  return kz_unlock(ctx, kz_give(ctx->runtime, type->form->fields[field].type, value, output));
}

int kz_api_variant(struct futhark_context *ctx, const kz_port *type, const void *sum) {
  (void)ctx;
  return kz_value_variant(type, sum);
}

int kz_api_construct(struct futhark_context *ctx, const kz_port *type, int variant, void *output,
                     const void *const *inputs) {
  const kz_variant *chosen = &type->form->variants[variant];
  const kz_slot *payload[chosen->payload_count + 1];
  kz_slot scalars[chosen->payload_count + 1], sum[kz_port_slots(type) + 1];
  kz_lock(ctx);
  return kz_unlock(ctx,
                   kz_take_members(ctx->runtime, chosen->payload_count, chosen->payload, inputs, payload, scalars) ||
                       kz_value_construct(ctx->runtime, type, sum, variant, payload) ||
                       kz_give(ctx->runtime, type, sum, output));
}

int kz_api_destruct(struct futhark_context *ctx, const kz_port *type, int variant, void *const *outputs,
                    const void *sum) {
  const kz_variant *chosen = &type->form->variants[variant];
  kz_port types[chosen->payload_count + 1];
  kz_slot *payload[chosen->payload_count + 1], slots[kz_port_slots(type) + 1];
  for (int k = 0, slot = 0; k < chosen->payload_count; slot += kz_port_slots(&types[k++])) {
    types[k] = *chosen->payload[k].type;
    payload[k] = slots + slot;
  }
  kz_lock(ctx);
  return kz_unlock(ctx, kz_value_destruct(ctx->runtime, type, payload, sum, variant) ||
                            kz_give_all(ctx->runtime, chosen->payload_count, types, slots, outputs));
}

// The stored form.

int kz_api_store(struct futhark_context *ctx, const kz_port *type, const void *value, void **bytes, size_t *size) {
  *size = (size_t)kz_value_stored_bytes(type, value);
  if (!bytes) return FUTHARK_SUCCESS;
  void *to = *bytes ? *bytes : malloc(*size ? *size : 1);
  kz_lock(ctx);
  int failed =
      to ? kz_fail_deferred(ctx) || kz_value_store(ctx->runtime, type, to, value)
         : kz_reject(ctx->runtime, "out_of_memory", "out of memory: cannot allocate %zu bytes to store", *size);
  if (!failed) *bytes = to;
  else if (!*bytes) free(to);
  return kz_unlock(ctx, failed);
}

void *kz_api_restore(struct futhark_context *ctx, const kz_port *type, const void *bytes) {
  kz_slot value[kz_port_slots(type) + 1];
  void *handle = NULL;
  kz_lock(ctx);
  kz_unlock(ctx, kz_value_restore(ctx->runtime, type, value, bytes) || kz_give(ctx->runtime, type, value, &handle));
  return handle;
}
