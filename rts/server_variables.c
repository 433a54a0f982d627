// The server's variables and their types.
#include "server.h"

#include <search.h>
#include <stdarg.h>

int kz_refuse(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  puts("%%% FAILURE");
  vprintf(format, arguments);
  putchar('\n');
  va_end(arguments);
  return 1;
}

// A variable starts with its name, so the address of a name serves as a key.
static int kz_compare_names(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

kz_variable *kz_variable_named(kz_server *server, const char *name) {
  kz_variable **found = tfind(&name, &server->variables, kz_compare_names);
  if (!found) kz_refuse("Unknown variable: %s", name);
  return found ? *found : NULL;
}

kz_variable *kz_variable_new(kz_server *server, const char *name, const kz_port *type) {
  size_t slots = (size_t)kz_port_slots(type), name_bytes = strlen(name) + 1;
  kz_variable *variable = malloc(sizeof *variable + slots * sizeof(kz_slot) + name_bytes + strlen(type->type) + 1);
  if (variable) variable->name = memcpy(variable->slots + slots, name, name_bytes);
  kz_variable **found = variable ? tsearch(variable, &server->variables, kz_compare_names) : NULL;
  if (!found || *found != variable) {
    kz_refuse(found ? "Variable already exists: %s" : "Out of memory for the variable %s", name);
    free(variable);
    return NULL;
  }
  memset(variable->slots, 0, slots * sizeof(kz_slot));
  variable->type = *type;
  variable->type.type = strcpy(variable->name + name_bytes, type->type);
  if (type->component_count == 1) {
    variable->plain = type->components[0];
    variable->type.components = &variable->plain;
  }
  return variable;
}

const kz_port *kz_find_port(const kz_program *program, const char *type) {
  for (const kz_entry *entry = program->entries; entry < program->entries + program->entry_count; entry++) {
    for (int k = 0; k < entry->param_count; k++)
      if (strcmp(entry->params[k].type, type) == 0) return &entry->params[k];
    for (int k = 0; k < entry->result_count; k++)
      if (strcmp(entry->results[k].type, type) == 0) return &entry->results[k];
  }
  return NULL;
}

kz_variable *kz_variable_of_type(kz_server *server, const char *name, const char *type) {
  int rank = 0;
  while (rank < KZ_MOST_RANK && strncmp(type + 2 * rank, "[]", 2) == 0) rank++;
  for (int elem = KZ_BOOL; elem <= KZ_F64; elem++)
    if (strcmp(type + 2 * rank, kz_prim_names[elem]) == 0)
      return kz_variable_new(server, name, &(kz_port){type, 0, 0, 1, &(kz_component){(kz_prim)elem, rank}, NULL});
  const kz_port *port = kz_find_port(server->program, type);
  if (!port) kz_refuse("Unknown type: %s", type);
  return port ? kz_variable_new(server, name, port) : NULL;
}

int kz_variable_rename(kz_server *server, kz_variable *variable, const char *name) {
  kz_variable *renamed = kz_variable_new(server, name, &variable->type);
  if (!renamed) return 1;
  size_t bytes = (size_t)kz_port_slots(&variable->type) * sizeof(kz_slot);
  memcpy(renamed->slots, variable->slots, bytes);
  memset(variable->slots, 0, bytes);
  kz_variable_free(server, variable);
  return 0;
}

void kz_variable_free(kz_server *server, kz_variable *variable) {
  tdelete(variable, &server->variables, kz_compare_names);
  kz_value_drop(server->context, &variable->type, variable->slots);
  free(variable);
}

void kz_variables_free(kz_server *server) {
  while (server->variables) kz_variable_free(server, *(kz_variable **)server->variables);
}
