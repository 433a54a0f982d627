// Values in files: the binary form, and the text form.
#ifndef KZ_VALUES_H
#define KZ_VALUES_H

#include "internal.h"

#define KZ_MOST_RANK 255
// Those of a binary value that come before its sizes.
#define KZ_VALUE_HEADER_BYTES 7

typedef struct {
  kz_context *context;
  // Binary values may lie in memory instead: if this is null, they are read or written at `bytes`, which moves on.
  FILE *file;
  char *bytes;
  // Why the last function failed.
  char problem[512];
} kz_value_file;

#pragma GCC visibility push(hidden)

extern const char *const kz_prim_names[KZ_F64 + 1];

// These give 0 on success.

// Reads a binary or text value of this type. On failure the slots hold no memory.
int kz_read_value(kz_value_file *, kz_component, kz_slot *);
int kz_write_value(kz_value_file *, kz_component, const kz_slot *);
// As text. The file's own error flag shows whether writing failed.
int kz_print_value(kz_value_file *, kz_component, const kz_slot *);
// Skips white space and comments, and gives the next character without taking it.
int kz_peek(kz_value_file *);

// Between the two forms.
__attribute__((format(printf, 2, 3))) int kz_value_problem(kz_value_file *, const char *format, ...);
int kz_context_problem(kz_value_file *);
// Needs zeroed slots, and may leave memory in them on failure.
int kz_read_binary_value(kz_value_file *, kz_component, kz_slot *);
int kz_parse_float(const char *word, kz_prim, kz_slot *);
// Those of the elements, or -1 if they are enormous.
kz_int kz_value_bytes(kz_component, const kz_slot *);

#pragma GCC visibility pop

#endif
