// The line-protocol server. docs/server-protocol.md describes it.
#ifndef KZ_SERVER_H
#define KZ_SERVER_H

#include "values.h"

typedef struct {
  kz_context *context;
  const kz_program *program;
  kz_module *module;
  // Asked for on the command line. Commands only pause it.
  int profiling;
  // A tree of tsearch.
  void *variables;
} kz_server;

// One allocation holds it, its slots, its name and the name of its type.
typedef struct {
  char *name;
  kz_port type;
  kz_component plain;
  kz_slot slots[];
} kz_variable;

#pragma GCC visibility push(hidden)

// server_commands.c
// Answers commands until standard input ends.
void kz_serve(kz_server *);
// Gives null on success, or else the reason.
const char *kz_tune(kz_server *, const char *name, const char *value);

// server_variables.c
// Starts a failure reply, and gives 1.
__attribute__((format(printf, 1, 2))) int kz_refuse(const char *format, ...);
// Those below that give a pointer give null after refusing.
kz_variable *kz_variable_named(kz_server *, const char *name);
// With zeroed slots.
kz_variable *kz_variable_new(kz_server *, const char *name, const kz_port *type);
kz_variable *kz_variable_of_type(kz_server *, const char *name, const char *type);
int kz_variable_rename(kz_server *, kz_variable *, const char *name);
void kz_variable_free(kz_server *, kz_variable *);
void kz_variables_free(kz_server *);
// The first parameter or result, of any entry point, with this type.
const kz_port *kz_find_port(const kz_program *, const char *type);

#pragma GCC visibility pop

#endif
