// The line-protocol server. docs/server-protocol.md describes it.
#ifndef KZ_SERVER_H
#define KZ_SERVER_H

#include "startup.h"

#define KZ_FAILURE "%%% FAILURE"

// A program has these only if it was read from Futhark's IR, and then only if they say something.
// Each entry point was given one result, which may be a tuple of several.
extern const int kenaz_packs_results __attribute__((weak));
// For each entry point, a line per attribute.
extern const char *const kenaz_attributes[] __attribute__((weak));

// The type that stands for the results of an entry point, unless it has just one.
typedef struct {
  kz_port type;
  kz_form form;
  char (*field_names)[12];
} kz_tuple;

typedef struct {
  kz_context *context;
  const kz_program *program;
  kz_module *module;
  // Asked for on the command line. Commands only pause it.
  int profiling;
  // Trees of tsearch. The second has each type that the program mentions.
  void *variables, *types;
  // For each entry point.
  kz_tuple *tuples;
} kz_server;

// A type with room for its component, since any plain type may be named.
typedef struct {
  kz_port port;
  kz_component plain;
} kz_named_type;

// One allocation holds it, its slots, its name and the name of its type.
typedef struct {
  char *name;
  kz_port type;
  kz_component plain;
  kz_slot slots[];
} kz_variable;

// A command gets the words after its name, and has one of these three functions.
typedef struct {
  const char *name, *usage;
  int words;
  void (*at_least)(kz_server *, char **, int), (*exactly)(kz_server *, char **), (*bare)(kz_server *);
} kz_command;

#pragma GCC visibility push(hidden)

// Functions that give a pointer give null after refusing.

// server_commands.c and server_values.c. Each table ends with a command that has no name.
extern const kz_command kz_general_commands[], kz_value_commands[];

// server_types.c
// Gives 1 if it is out of memory.
int kz_types_new(kz_server *);
void kz_types_free(kz_server *);
void kz_print_types(kz_server *);
const kz_port *kz_type_named(kz_server *, const char *name, kz_named_type *room);
// The results as one value, as Futhark's tools see them from 0.26 on.
const kz_port *kz_result_type(kz_server *, const kz_entry *);

// server_variables.c
// Starts a failure reply, and gives 1.
__attribute__((format(printf, 1, 2))) int kz_refuse(const char *format, ...);
kz_variable *kz_variable_named(kz_server *, const char *name);
kz_variable *kz_variable_with_type(kz_server *, const char *name, const kz_port *type);
// With zeroed slots.
kz_variable *kz_variable_new(kz_server *, const char *name, const kz_port *type);
// Makes a variable for each member, or else none. Gives 1 after refusing.
int kz_variables_new(kz_server *, char **names, const kz_member *, int count, kz_variable **);
int kz_variable_rename(kz_server *, kz_variable *, const char *name);
void kz_variable_free(kz_server *, kz_variable *);
void kz_variables_free(kz_server *, kz_variable **, int count);

#pragma GCC visibility pop

#endif
