// Building values, and taking them apart.
#include "values.h"

#include "opaque.h"

#include <inttypes.h>

static void kz_value_clear(const kz_port *type, kz_slot *value) {
  for (int k = kz_port_slots(type); k-- > 0;) value[k].size = 0;
}

static int kz_value_abandon(kz_context *context, const kz_port *type, kz_slot *value) {
  kz_value_drop(context, type, value);
  kz_value_clear(type, value);
  return 1;
}

static void kz_share_component(kz_context *context, int rank, kz_slot *result, const kz_slot *value) {
  memcpy(result, value, (size_t)(1 + rank) * sizeof *value);
  if (rank) kz_hold(&context->main, value->memory);
}

void kz_value_share(kz_context *context, const kz_port *type, kz_slot *result, const kz_slot *value) {
  for (int k = 0, slot = 0; k < type->component_count; slot += 1 + type->components[k++].rank)
    kz_share_component(context, type->components[k].rank, result + slot, value + slot);
}

// Records.

int kz_value_of_fields(kz_context *context, const kz_port *type, kz_slot *result, const kz_slot *const *fields) {
  const kz_form *form = type->form;
  for (int k = 0, slot = 0; k < form->field_count; slot += kz_port_slots(form->fields[k++].type))
    kz_value_share(context, form->fields[k].type, result + slot, fields[k]);
  return kz_value_check(context, type, result) && kz_value_abandon(context, type, result);
}

void kz_value_project(kz_context *context, const kz_port *type, kz_slot *result, const kz_slot *value, int field) {
  for (int k = 0; k < field; k++) value += kz_port_slots(type->form->fields[k].type);
  kz_value_share(context, type->form->fields[field].type, result, value);
}

// Sums.

static int kz_first_slot(const kz_port *type, int component) {
  int slot = 0;
  for (int k = 0; k < component; k++) slot += 1 + type->components[k].rank;
  return slot;
}

int kz_value_variant(const kz_port *type, const kz_slot *value) {
  uint64_t tag = 0;
  if (type->form->variant_count > 1) memcpy(&tag, value, (size_t)kz_prim_bytes(type->components[0].elem));
  return tag < (uint64_t)type->form->variant_count ? (int)tag : -1;
}

int kz_value_construct(kz_context *context, const kz_port *type, kz_slot *result, int variant,
                       const kz_slot *const *payload) {
  const kz_variant *chosen = &type->form->variants[variant];
  kz_value_clear(type, result);
  if (type->form->variant_count > 1) result->size = variant;
  for (int k = 0; k < chosen->payload_count; k++) {
    const kz_port *part = chosen->payload[k].type;
    for (int c = 0, slot = 0; c < part->component_count; slot += 1 + part->components[c++].rank)
      kz_share_component(context, part->components[c].rank,
                         result + kz_first_slot(type, chosen->payload[k].components[c]), payload[k] + slot);
  }
  // The arrays of the other variants are empty.
  for (int c = 0, slot = 0; c < type->component_count; slot += 1 + type->components[c++].rank)
    if (type->components[c].rank && !result[slot].memory && !(result[slot].memory = kz_memory_new(context, 0)))
      return kz_value_abandon(context, type, result);
  return 0;
}

int kz_value_destruct(kz_context *context, const kz_port *type, kz_slot *const *payload, const kz_slot *value,
                      int variant) {
  const kz_variant *chosen = &type->form->variants[variant];
  if (kz_value_variant(type, value) != variant)
    return kz_reject(context, "bad_request", "the value of type %s is not of the variant %s", type->type, chosen->name);
  for (int k = 0; k < chosen->payload_count; k++) {
    const kz_port *part = chosen->payload[k].type;
    for (int c = 0, slot = 0; c < part->component_count; slot += 1 + part->components[c++].rank)
      kz_share_component(context, part->components[c].rank, payload[k] + slot,
                         value + kz_first_slot(type, chosen->payload[k].components[c]));
  }
  return 0;
}

// Arrays.

int kz_value_rank(const kz_port *type) {
  return !type->opaque ? type->components[0].rank : type->form ? type->form->rank : 0;
}

const kz_int *kz_value_shape(const kz_port *type, const kz_slot *array) {
  return kz_value_rank(type) ? &array[1].size : NULL;
}

// Where an element comes in row-major order, or -1.
static kz_int kz_element_position(kz_context *context, const kz_port *type, const kz_slot *array,
                                  const kz_int *indices) {
  const kz_int *shape = kz_value_shape(type, array);
  // Only an array with no bytes can have so many elements that this wraps.
  uint64_t position = 0;
  for (int axis = 0; axis < kz_value_rank(type); axis++) {
    if (indices[axis] < 0 || indices[axis] >= shape[axis])
      return -kz_reject(context, "index_out_of_bounds",
                        "index %" PRId64 " is out of bounds for axis %d, of size %" PRId64, (int64_t)indices[axis],
                        axis, (int64_t)shape[axis]);
    position = position * (uint64_t)shape[axis] + (uint64_t)indices[axis];
  }
  return (kz_int)(position % (uint64_t)KZ_ENORMOUS);
}

typedef struct {
  void *to;
  const void *from;
  kz_int to_offset, from_offset, bytes;
} kz_copying;

static void kz_copy_body(kz_thread *thread, void *argument) {
  const kz_copying *copy = argument;
  if (!copy->bytes) return;
  kz_device_enter(thread);
  if (thread->on_device)
    kz_device_copy(&thread->call, copy->to, copy->to_offset, copy->from, copy->from_offset, copy->bytes, -1);
  else memcpy((char *)copy->to + copy->to_offset, (const char *)copy->from + copy->from_offset, (size_t)copy->bytes);
}

static int kz_copy_between(kz_context *context, kz_copying copy) {
  return kz_attempt(context, NULL, kz_copy_body, &copy);
}

// Elements may have no components. Their array then has one, which only keeps its sizes.
static int kz_element_components(const kz_port *type) { return type->form ? type->form->elem->component_count : 1; }

static kz_component kz_element_component(const kz_port *type, int component) {
  return (kz_component){type->components[component].elem, type->components[component].rank - kz_value_rank(type)};
}

int kz_value_index(kz_context *context, const kz_port *type, kz_slot *result, const kz_slot *array,
                   const kz_int *indices) {
  kz_int position = kz_element_position(context, type, array, indices);
  if (position < 0) return 1;
  int rank = kz_value_rank(type), failed = 0;
  kz_slot *part = result;
  for (int c = 0; c < kz_element_components(type); array += 1 + type->components[c++].rank) {
    kz_component inner = kz_element_component(type, c);
    part->size = 0;
    for (int axis = 1; axis <= inner.rank; axis++) part[axis] = array[rank + axis];
    kz_int bytes = kz_value_bytes(inner, part);
    if (!inner.rank) failed = failed || kz_memory_read(context, part, array->memory, position * bytes, bytes);
    else
      failed = failed || !(part->memory = kz_memory_new(context, bytes)) ||
               kz_copy_between(context, (kz_copying){part->memory, array->memory, 0, position * bytes, bytes});
    part += 1 + inner.rank;
  }
  return failed && (!type->form || kz_value_abandon(context, type->form->elem, result));
}

static int kz_check_element(kz_context *context, const kz_port *type, const kz_slot *array, const kz_slot *element) {
  int rank = kz_value_rank(type);
  for (int c = 0; c < kz_element_components(type); array += 1 + type->components[c++].rank) {
    int inner = type->components[c].rank - rank;
    if (memcmp(array + 1 + rank, element + 1, (size_t)inner * sizeof *element))
      return kz_reject(context, "size_mismatch", "the elements of an array of type %s differ in size", type->type);
    element += 1 + inner;
  }
  return 0;
}

static int kz_write_element(kz_context *context, const kz_port *type, const kz_slot *array, const kz_slot *element,
                            kz_int position) {
  if (!kz_element_components(type)) return kz_memory_write(context, array->memory, position, "\1", 1);
  for (int c = 0; c < kz_element_components(type); array += 1 + type->components[c++].rank) {
    kz_component inner = kz_element_component(type, c);
    kz_int bytes = kz_value_bytes(inner, element);
    if (inner.rank ? kz_copy_between(context, (kz_copying){array->memory, element->memory, position * bytes, 0, bytes})
                   : kz_memory_write(context, array->memory, position * bytes, element, bytes))
      return 1;
    element += 1 + inner.rank;
  }
  return 0;
}

static int kz_unshare(kz_context *context, kz_component type, kz_slot *array) {
  if (kz_block_of(&context->main, array->memory)->holds == 1) return 0;
  kz_int bytes = kz_value_bytes(type, array);
  void *copy = kz_memory_new(context, bytes);
  int failed = !copy || kz_copy_between(context, (kz_copying){copy, array->memory, 0, 0, bytes});
  kz_memory_drop(context, failed ? copy : array->memory);
  if (!failed) array->memory = copy;
  return failed;
}

int kz_value_unshare(kz_context *context, const kz_port *type, kz_slot *value) {
  for (int c = 0; c < type->component_count; value += 1 + type->components[c++].rank)
    if (type->components[c].rank && kz_unshare(context, type->components[c], value)) return 1;
  return 0;
}

int kz_value_set(kz_context *context, const kz_port *type, kz_slot *array, const kz_slot *element,
                 const kz_int *indices) {
  kz_int position = kz_element_position(context, type, array, indices);
  if (position < 0 || kz_check_element(context, type, array, element)) return 1;
  return kz_value_unshare(context, type, array) || kz_write_element(context, type, array, element, position);
}

int kz_value_of_elements(kz_context *context, const kz_port *type, kz_slot *result, const kz_int *shape,
                         const kz_slot *const *elements) {
  int rank = kz_value_rank(type);
  for (int axis = 0; axis < rank; axis++)
    if ((uint64_t)shape[axis] >= (uint64_t)KZ_ENORMOUS)
      return kz_reject(context, "size_mismatch", "an array cannot have the size %" PRId64, (int64_t)shape[axis]);
  kz_slot outer[1 + rank];
  memcpy(outer + 1, shape, (size_t)rank * sizeof *shape);
  kz_int count = kz_value_bytes((kz_component){KZ_U8, rank}, outer);
  if (count < 0) return kz_reject(context, "size_mismatch", "an array cannot have 2^56 elements or more");

  kz_value_clear(type, result);
  kz_slot *part = result;
  for (int c = 0, slot = 0; c < type->component_count; part += 1 + type->components[c++].rank) {
    int inner = type->components[c].rank - rank;
    memcpy(part + 1, shape, (size_t)rank * sizeof *shape);
    if (count && inner) memcpy(part + 1 + rank, elements[0] + slot + 1, (size_t)inner * sizeof *part);
    if (!(part->memory = kz_memory_new(context, kz_value_bytes(type->components[c], part))))
      return kz_value_abandon(context, type, result);
    slot += 1 + inner;
  }
  for (kz_int k = 0; k < count; k++)
    if (kz_check_element(context, type, result, elements[k]) || kz_write_element(context, type, result, elements[k], k))
      return kz_value_abandon(context, type, result);
  return 0;
}

// The stored form.

kz_int kz_value_stored_bytes(const kz_port *type, const kz_slot *value) {
  kz_int bytes = 0;
  for (int c = 0; c < type->component_count; value += 1 + type->components[c++].rank)
    bytes += KZ_VALUE_HEADER_BYTES + type->components[c].rank * (kz_int)sizeof *value +
             kz_value_bytes(type->components[c], value);
  return bytes;
}

int kz_value_store(kz_context *context, const kz_port *type, void *to, const kz_slot *value) {
  kz_value_file file = {context, NULL, to, ""};
  for (int c = 0; c < type->component_count; value += 1 + type->components[c++].rank)
    if (kz_write_value(&file, type->components[c], value)) return 1;
  return 0;
}

int kz_value_restore(kz_context *context, const kz_port *type, kz_slot *result, const void *from) {
  kz_value_file file = {context, NULL, (char *)from, ""};
  int failed = 0;
  kz_value_clear(type, result);
  for (int c = 0, slot = 0; !failed && c < type->component_count; slot += 1 + type->components[c++].rank)
    failed = kz_read_binary_value(&file, type->components[c], result + slot);
  if (failed) kz_reject(context, "bad_request", "cannot restore a value of type %s: %s", type->type, file.problem);
  return (failed || kz_value_check(context, type, result)) && kz_value_abandon(context, type, result);
}

int kz_value_check(kz_context *context, const kz_port *type, const kz_slot *value) {
  const kz_form *form = type->form;
  if (!form) return 0;
  if (form->kind == KZ_SUM)
    return kz_value_variant(type, value) < 0 &&
           kz_reject(context, "bad_request", "the first component names no variant of %s", type->type);
  for (int k = 0, slot = 0; k < form->field_count; slot += kz_port_slots(form->fields[k++].type))
    if (kz_value_check(context, form->fields[k].type, value + slot)) return 1;
  for (int c = 0, slot = 0; c < type->component_count; slot += 1 + type->components[c++].rank)
    if (memcmp(value + 1, value + slot + 1, (size_t)form->rank * sizeof *value))
      return kz_reject(context, "size_mismatch", "the arrays in a value of type %s differ in size", type->type);
  return 0;
}
