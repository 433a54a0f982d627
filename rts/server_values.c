// The server's commands for records, sums and arrays.
#include "server.h"

#include <inttypes.h>

static const kz_port *kz_expect_kind(const kz_port *type, int has_kind, const char *kind) {
  if (!has_kind) kz_refuse("The type %s is not %s", type->type, kind);
  return has_kind ? type : NULL;
}

// These pass null on.

// An array of records counts.
static const kz_port *kz_as_record(const kz_port *type) {
  if (!type) return NULL;
  return kz_expect_kind(type, type->form && (type->form->kind == KZ_RECORD || type->form->field_count), "a record");
}

static const kz_port *kz_as_sum(const kz_port *type) {
  return type ? kz_expect_kind(type, type->form && type->form->kind == KZ_SUM, "a sum") : NULL;
}

static const kz_port *kz_as_array(const kz_port *type) {
  return type ? kz_expect_kind(type, kz_value_rank(type), "an array") : NULL;
}

static kz_variable *kz_variable_as(kz_server *server, const char *name, const kz_port *(*as)(const kz_port *)) {
  kz_variable *variable = kz_variable_named(server, name);
  return variable && as(&variable->type) ? variable : NULL;
}

static int kz_expect_count(int wanted, const char *things, int given) {
  return wanted != given && kz_refuse("Expected %d %s, but got %d", wanted, things, given);
}

// Refuses with the last error, and frees the variable, if any, that was to hold the result.
static void kz_refuse_operation(kz_server *server, kz_variable *result) {
  kz_refuse("Error: %s", kz_last_error(server->context)->message);
  if (result) kz_variable_free(server, result);
}

static int kz_find_members(kz_server *server, const kz_member *members, int member_count, char **names, int count,
                           const kz_slot **values) {
  if (kz_expect_count(member_count, "values", count)) return 1;
  for (int k = 0; k < count; k++) {
    kz_variable *variable = kz_variable_with_type(server, names[k], members[k].type);
    if (!variable) return 1;
    values[k] = variable->slots;
  }
  return 0;
}

static void kz_command_type(kz_server *server, char **words) {
  kz_variable *variable = kz_variable_named(server, words[0]);
  if (variable) puts(variable->type.type);
}

static void kz_command_kind(kz_server *server, char **words) {
  static const char *const kinds[] = {[KZ_RECORD] = "record", [KZ_SUM] = "sum", [KZ_ARRAY] = "array"};
  kz_named_type room;
  const kz_port *type = kz_type_named(server, words[0], &room);
  if (!type) return;
  puts(type->form ? kinds[type->form->kind] : type->opaque ? "opaque" : kz_value_rank(type) ? "array" : "primitive");
}

// Records.

// Futhark's tools take success to mean that a value is a record, so an array of records does not count.
static void kz_command_fields(kz_server *server, char **words) {
  kz_named_type room;
  const kz_port *type = kz_type_named(server, words[0], &room);
  if (!type || !kz_expect_kind(type, type->form && type->form->kind == KZ_RECORD, "a record")) return;
  for (int k = 0; k < type->form->field_count; k++)
    printf("%s %s\n", type->form->fields[k].name, type->form->fields[k].type->type);
}

static void kz_command_new(kz_server *server, char **words, int count) {
  kz_named_type room;
  const kz_slot *values[count];
  const kz_port *type = kz_as_record(kz_type_named(server, words[1], &room));
  if (!type || kz_find_members(server, type->form->fields, type->form->field_count, words + 2, count - 2, values))
    return;
  kz_variable *result = kz_variable_new(server, words[0], type);
  if (result && kz_value_of_fields(server->context, type, result->slots, values)) kz_refuse_operation(server, result);
}

static void kz_command_project(kz_server *server, char **words) {
  kz_variable *record = kz_variable_as(server, words[1], kz_as_record);
  if (!record) return;
  for (int k = 0; k < record->type.form->field_count; k++) {
    const kz_member *field = &record->type.form->fields[k];
    if (strcmp(field->name, words[2])) continue;
    kz_variable *result = kz_variable_new(server, words[0], field->type);
    if (result) kz_value_project(server->context, &record->type, result->slots, record->slots, k);
    return;
  }
  kz_refuse("The type %s has no field %s", record->type.type, words[2]);
}

static void kz_command_unzip(kz_server *server, char **words, int count) {
  kz_variable *record = kz_variable_as(server, words[0], kz_as_record), *results[count];
  if (!record || kz_expect_count(record->type.form->field_count, "variables", count - 1) ||
      kz_variables_new(server, words + 1, record->type.form->fields, count - 1, results))
    return;
  for (int k = 0; k < count - 1; k++)
    kz_value_project(server->context, &record->type, results[k]->slots, record->slots, k);
}

// Sums.

static void kz_command_variants(kz_server *server, char **words) {
  kz_named_type room;
  const kz_port *type = kz_as_sum(kz_type_named(server, words[0], &room));
  for (int k = 0; type && k < type->form->variant_count; k++) {
    const kz_variant *variant = &type->form->variants[k];
    puts(variant->name);
    for (int part = 0; part < variant->payload_count; part++) printf("- %s\n", variant->payload[part].type->type);
  }
}

// An element of a restored array, or a result of a program's own making, may name no variant.
static const kz_variant *kz_variant_held(kz_server *server, const kz_variable *sum) {
  if (!sum) return NULL;
  if (!kz_value_check(server->context, &sum->type, sum->slots))
    return &sum->type.form->variants[kz_value_variant(&sum->type, sum->slots)];
  kz_refuse_operation(server, NULL);
  return NULL;
}

static void kz_command_variant(kz_server *server, char **words) {
  const kz_variant *variant = kz_variant_held(server, kz_variable_as(server, words[0], kz_as_sum));
  if (variant) puts(variant->name);
}

static void kz_command_construct(kz_server *server, char **words, int count) {
  kz_named_type room;
  const kz_slot *values[count];
  const kz_port *type = kz_as_sum(kz_type_named(server, words[1], &room));
  if (!type) return;
  for (int k = 0; k < type->form->variant_count; k++) {
    const kz_variant *variant = &type->form->variants[k];
    if (strcmp(variant->name, words[2])) continue;
    if (kz_find_members(server, variant->payload, variant->payload_count, words + 3, count - 3, values)) return;
    kz_variable *result = kz_variable_new(server, words[0], type);
    if (result && kz_value_construct(server->context, type, result->slots, k, values))
      kz_refuse_operation(server, result);
    return;
  }
  kz_refuse("The type %s has no variant %s", type->type, words[2]);
}

static void kz_command_destruct(kz_server *server, char **words, int count) {
  kz_variable *sum = kz_variable_as(server, words[0], kz_as_sum), *results[count];
  const kz_variant *variant = kz_variant_held(server, sum);
  if (!variant || kz_expect_count(variant->payload_count, "variables", count - 1) ||
      kz_variables_new(server, words + 1, variant->payload, count - 1, results))
    return;
  kz_slot *payload[count];
  for (int k = 0; k < count - 1; k++) payload[k] = results[k]->slots;
  kz_value_destruct(server->context, &sum->type, payload, sum->slots, (int)(variant - sum->type.form->variants));
}

// Arrays.

static const kz_port *kz_element_type(kz_server *server, const kz_port *array, kz_named_type *room) {
  return array->form ? array->form->elem : kz_type_named(server, kz_prim_names[array->components[0].elem], room);
}

// Reads an index or a size for each axis.
static int kz_read_axes(const kz_port *array, const char *things, char **words, int count, kz_int *numbers) {
  if (kz_expect_count(kz_value_rank(array), things, count)) return 1;
  for (int k = 0; k < count; k++)
    if (kz_parse_number(words[k], 0, KZ_ENORMOUS - 1, &numbers[k]))
      return kz_refuse("Expected a number from 0 and below 2^56, but got %s", words[k]);
  return 0;
}

static void kz_command_rank(kz_server *server, char **words) {
  kz_named_type room;
  const kz_port *type = kz_as_array(kz_type_named(server, words[0], &room));
  if (type) printf("%d\n", kz_value_rank(type));
}

static void kz_command_elemtype(kz_server *server, char **words) {
  kz_named_type rooms[2];
  const kz_port *type = kz_as_array(kz_type_named(server, words[0], &rooms[0]));
  if (type) puts(kz_element_type(server, type, &rooms[1])->type);
}

static void kz_command_shape(kz_server *server, char **words) {
  kz_variable *array = kz_variable_as(server, words[0], kz_as_array);
  for (int axis = 0; array && axis < kz_value_rank(&array->type); axis++)
    printf("%" PRId64 "\n", kz_value_shape(&array->type, array->slots)[axis]);
}

static void kz_command_index(kz_server *server, char **words, int count) {
  kz_named_type room;
  kz_int indices[count];
  kz_variable *array = kz_variable_as(server, words[1], kz_as_array);
  if (!array || kz_read_axes(&array->type, "indices", words + 2, count - 2, indices)) return;
  kz_variable *result = kz_variable_new(server, words[0], kz_element_type(server, &array->type, &room));
  if (result && kz_value_index(server->context, &array->type, result->slots, array->slots, indices))
    kz_refuse_operation(server, result);
}

static void kz_command_set(kz_server *server, char **words, int count) {
  kz_named_type room;
  kz_int indices[count];
  kz_variable *array = kz_variable_as(server, words[0], kz_as_array);
  if (!array || kz_read_axes(&array->type, "indices", words + 2, count - 2, indices)) return;
  kz_variable *element = kz_variable_with_type(server, words[1], kz_element_type(server, &array->type, &room));
  if (element && kz_value_set(server->context, &array->type, array->slots, element->slots, indices))
    kz_refuse_operation(server, NULL);
}

static void kz_command_new_array(kz_server *server, char **words, int count) {
  kz_named_type rooms[2];
  const kz_port *type = kz_as_array(kz_type_named(server, words[1], &rooms[0]));
  if (!type) return;
  int rank = kz_value_rank(type), given = count - 2 - rank;
  kz_int shape[rank], wanted = 1;
  if (kz_read_axes(type, "sizes", words + 2, (int)kz_min(count - 2, rank), shape)) return;
  for (int axis = 0; axis < rank; axis++) wanted = kz_min(wanted * kz_min(shape[axis], count), count);
  if (wanted != given) {
    kz_refuse("The sizes do not multiply to the number of elements, %d", given);
    return;
  }
  const kz_port *elem = kz_element_type(server, type, &rooms[1]);
  const kz_slot *elements[count];
  for (int k = 0; k < given; k++) {
    kz_variable *element = kz_variable_with_type(server, words[2 + rank + k], elem);
    if (!element) return;
    elements[k] = element->slots;
  }
  kz_variable *result = kz_variable_new(server, words[0], type);
  if (result && kz_value_of_elements(server->context, type, result->slots, shape, elements))
    kz_refuse_operation(server, result);
}

const kz_command kz_value_commands[] = {
    {"type", " VARIABLE", 1, .exactly = kz_command_type},
    {"kind", " TYPE", 1, .exactly = kz_command_kind},
    {"fields", " TYPE", 1, .exactly = kz_command_fields},
    {"new", " RESULT TYPE FIELD...", 2, .at_least = kz_command_new},
    {"zip", " RESULT TYPE ARRAY...", 2, .at_least = kz_command_new},
    {"project", " RESULT RECORD FIELD", 3, .exactly = kz_command_project},
    {"unzip", " ARRAY RESULT...", 1, .at_least = kz_command_unzip},
    {"variants", " TYPE", 1, .exactly = kz_command_variants},
    {"variant", " SUM", 1, .exactly = kz_command_variant},
    {"construct", " RESULT TYPE VARIANT VALUE...", 3, .at_least = kz_command_construct},
    {"destruct", " SUM RESULT...", 1, .at_least = kz_command_destruct},
    {"rank", " TYPE", 1, .exactly = kz_command_rank},
    {"elemtype", " TYPE", 1, .exactly = kz_command_elemtype},
    {"shape", " ARRAY", 1, .exactly = kz_command_shape},
    {"index", " RESULT ARRAY INDEX...", 2, .at_least = kz_command_index},
    {"set", " ARRAY ELEMENT INDEX...", 2, .at_least = kz_command_set},
    {"new_array", " RESULT TYPE SIZE... ELEMENT...", 2, .at_least = kz_command_new_array},
    {0},
};
