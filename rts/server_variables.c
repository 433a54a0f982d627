// The server's variables.
#include "server.h"

#include <search.h>
#include <stdarg.h>

int kz_refuse(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  puts(KZ_FAILURE);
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

// A program may give an opaque type any name, even that of a plain type or of an invented tuple.
static int kz_same_type(const kz_port *a, const kz_port *b) {
  size_t bytes = (size_t)a->component_count * sizeof *a->components;
  return strcmp(a->type, b->type) == 0 && a->component_count == b->component_count &&
         (!bytes || memcmp(a->components, b->components, bytes) == 0);
}

kz_variable *kz_variable_with_type(kz_server *server, const char *name, const kz_port *type) {
  kz_variable *variable = kz_variable_named(server, name);
  if (!variable || kz_same_type(&variable->type, type)) return variable;
  kz_refuse("The variable %s must have type %s, but has type %s", name, type->type, variable->type.type);
  return NULL;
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

int kz_variables_new(kz_server *server, char **names, const kz_member *members, int count, kz_variable **variables) {
  int made = 0;
  while (made < count && (variables[made] = kz_variable_new(server, names[made], members[made].type))) made++;
  if (made < count) kz_variables_free(server, variables, made);
  return made < count;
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

void kz_variables_free(kz_server *server, kz_variable **variables, int count) {
  for (int k = 0; k < count; k++) kz_variable_free(server, variables[k]);
}
