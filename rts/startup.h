// What executables and servers share: their options, and a loaded program.
#ifndef KZ_STARTUP_H
#define KZ_STARTUP_H

#include "values.h"

#include "opaque.h"

typedef struct {
  int from_file;
  // NAME=VALUE, or the name of a file of them.
  char *text;
} kz_tuning_option;

typedef struct {
  // As the executable was started.
  const char *name;
  kz_config config;
  int profiling, help, print_params, list_devices, ask_for_device;
  // In the order given. They wait until the program is loaded.
  kz_tuning_option *tunings;
  int tuning_count;

  // Servers lack these. `runs` is 0 unless it is given.
  const char *entry, *times_file;
  int runs, binary_output, no_output;
} kz_options;

#pragma GCC visibility push(hidden)

// startup.c
// Loads the program as the command line asks, runs `body` on a big stack, and gives the exit status.
int kz_start(int count, char **words, int is_server, int (*body)(const kz_options *, kz_module *));
// Writes to standard error, and gives 1.
__attribute__((format(printf, 2, 3))) int kz_complain(const kz_options *, const char *format, ...);
// Gives null on success, or else the reason.
const char *kz_tune(kz_module *, const char *name, const char *value);
// Gives the microseconds that it took, or -1.
kz_int kz_timed_run(kz_module *, const kz_entry *, kz_slot *results, const kz_slot *arguments);
// Null if there is none.
const kz_entry *kz_find_entry(const kz_program *, const char *name);
// Whether it is a record whose fields are 0, 1 and so on.
int kz_is_tuple(const kz_port *);

// options.c
// `tunings` and `config.build_options` need room for an item per word. Gives 1 after complaining.
int kz_parse_options(kz_options *, int count, char **words, int is_server);
void kz_print_help(const kz_options *, int is_server);
// The field that a name such as default_tile_size stands for, or null.
kz_int *kz_default_size(kz_config *, const char *name);
// Gives 0 if the text is a decimal number in this range.
int kz_parse_number(const char *text, kz_int least, kz_int most, kz_int *number);

#pragma GCC visibility pop

#endif
