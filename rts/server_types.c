// The types that a server knows by name.
#include "server.h"

#include <search.h>

// A type starts with its name, so the address of a name serves as a key.
static int kz_compare_types(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int kz_add_members(kz_server *server, const kz_member *members, int count);

static int kz_add_type(kz_server *server, const kz_port *type) {
  if ((!type->opaque && !type->components[0].rank) || tfind(type, &server->types, kz_compare_types)) return 0;
  if (!tsearch(type, &server->types, kz_compare_types)) return 1;
  const kz_form *form = type->form;
  for (int k = 0; form && k < form->variant_count; k++)
    if (kz_add_members(server, form->variants[k].payload, form->variants[k].payload_count)) return 1;
  return form && kz_add_members(server, form->fields, form->field_count);
}

static int kz_add_members(kz_server *server, const kz_member *members, int count) {
  for (int k = 0; k < count; k++)
    if (kz_add_type(server, members[k].type)) return 1;
  return 0;
}

static int kz_invent_tuple(kz_tuple *tuple, const kz_port *parts, int count) {
  size_t name_bytes = sizeof "()", component_count = 0;
  for (int k = 0; k < count; k++) {
    name_bytes += strlen(parts[k].type) + strlen(", ");
    component_count += (size_t)parts[k].component_count;
  }
  char *name = malloc(name_bytes);
  kz_component *components = calloc(component_count + 1, sizeof *components);
  kz_member *fields = calloc((size_t)count + 1, sizeof *fields);
  *tuple = (kz_tuple){{name, 1, 0, (int)component_count, components, &tuple->form},
                      {.kind = KZ_RECORD, .field_count = count, .fields = fields},
                      calloc((size_t)count + 1, sizeof *tuple->field_names)};
  if (!name || !components || !fields || !tuple->field_names) return 1;

  int may_alias = 0;
  *name++ = '(';
  for (int k = 0; k < count; k++) {
    name = stpcpy(stpcpy(name, k ? ", " : ""), parts[k].type);
    snprintf(tuple->field_names[k], sizeof *tuple->field_names, "%d", k);
    fields[k] = (kz_member){tuple->field_names[k], &parts[k], NULL};
    for (int c = 0; c < parts[k].component_count; c++) *components++ = parts[k].components[c];
    tuple->type.unique |= parts[k].unique;
    may_alias |= !parts[k].unique && kz_port_slots(&parts[k]) > parts[k].component_count;
  }
  strcpy(name, ")");
  tuple->type.unique &= !may_alias;
  return 0;
}

int kz_types_new(kz_server *server) {
  const kz_program *program = server->program;
  int failed = !(server->tuples = calloc((size_t)program->entry_count + 1, sizeof *server->tuples));
  for (const kz_port *type = program->types; type && type->type; type++) failed |= kz_add_type(server, type);
  for (int index = 0; !failed && index < program->entry_count; index++) {
    const kz_entry *entry = &program->entries[index];
    kz_tuple *tuple = &server->tuples[index];
    for (int k = 0; k < entry->param_count; k++) failed |= kz_add_type(server, &entry->params[k]);
    for (int k = 0; k < entry->result_count; k++) failed |= kz_add_type(server, &entry->results[k]);
    if (entry->result_count != 1)
      failed |= kz_invent_tuple(tuple, entry->results, entry->result_count) || kz_add_type(server, &tuple->type);
  }
  return failed;
}

static void kz_keep_type(void *type) { (void)type; }

void kz_types_free(kz_server *server) {
  tdestroy(server->types, kz_keep_type);
  for (int k = 0; server->tuples && k < server->program->entry_count; k++) {
    free((void *)server->tuples[k].type.type);
    free((void *)server->tuples[k].type.components);
    free((void *)server->tuples[k].form.fields);
    free(server->tuples[k].field_names);
  }
  free(server->tuples);
}

static void kz_print_type(const void *node, VISIT visit, int depth) {
  (void)depth;
  if (visit == postorder || visit == leaf) puts((*(const kz_port *const *)node)->type);
}

void kz_print_types(kz_server *server) {
  for (int elem = KZ_BOOL; elem <= KZ_F64; elem++) puts(kz_prim_names[elem]);
  twalk(server->types, kz_print_type);
}

const kz_port *kz_type_named(kz_server *server, const char *name, kz_named_type *room) {
  const kz_port **found = tfind(&name, &server->types, kz_compare_types);
  if (found) return *found;
  int rank = 0;
  while (rank < KZ_MOST_RANK && strncmp(name + 2 * rank, "[]", 2) == 0) rank++;
  for (int elem = KZ_BOOL; elem <= KZ_F64; elem++) {
    if (strcmp(name + 2 * rank, kz_prim_names[elem])) continue;
    *room = (kz_named_type){{name, 0, 0, 1, &room->plain, NULL}, {(kz_prim)elem, rank}};
    return &room->port;
  }
  kz_refuse("Unknown type: %s", name);
  return NULL;
}

const kz_port *kz_result_type(kz_server *server, const kz_entry *entry) {
  return entry->result_count == 1 ? entry->results : &server->tuples[entry - server->program->entries].type;
}
