// From a command line to a loaded and tuned program.
#include "startup.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio_ext.h>

extern const char kenaz_device_image[], kenaz_device_image_end[];

int kz_complain(const kz_options *options, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s: ", options->name);
  vfprintf(stderr, format, arguments);
  putc('\n', stderr);
  va_end(arguments);
  return 1;
}

static const char kz_no_such_parameter[] = "the program has no such tuning parameter";

const char *kz_tune(kz_module *module, const char *name, const char *text) {
  int index = kz_find_tunable(module, name);
  kz_int value, *default_size = kz_default_size(&module->context->config, name);
  if (index < 0 && !default_size) return kz_no_such_parameter;
  if (kz_parse_number(text, INT64_MIN, INT64_MAX, &value)) return "the value is not a 64-bit integer";
  if (index >= 0) kz_set_tunable(module, index, &value);
  else *default_size = value;
  return NULL;
}

static char *kz_trim(char *text) {
  while (isspace((unsigned char)*text)) text++;
  for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);) *--end = 0;
  return text;
}

static int kz_assign(const kz_options *options, kz_module *module, char *assignment, int from_file) {
  char *equals = strrchr(assignment, '=');
  if (!equals) return kz_complain(options, "%s: expected NAME=VALUE", assignment);
  *equals = 0;
  const char *name = kz_trim(assignment), *problem = kz_tune(module, name, equals + 1);
  // Futhark's tools pass any tuning file that lies beside the program, also one made for Futhark's own kernels.
  if (from_file && problem == kz_no_such_parameter)
    return !kz_complain(options, "%s: ignored, since %s", name, problem);
  return problem && kz_complain(options, "%s: %s", name, problem);
}

static int kz_read_tuning(const kz_options *options, kz_module *module, const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) return kz_complain(options, "%s: %s", path, strerror(errno));
  char *line = NULL;
  size_t room = 0;
  int failed = 0;
  while (!failed && getline(&line, &room, file) >= 0) {
    char *assignment = kz_trim(line + (strncmp(line, "\xEF\xBB\xBF", 3) ? 0 : 3));
    if (*assignment) failed = kz_assign(options, module, assignment, 1);
  }
  if (ferror(file)) failed = kz_complain(options, "%s: %s", path, strerror(errno));
  free(line);
  fclose(file);
  return failed;
}

typedef struct {
  const kz_options *options;
  int (*body)(const kz_options *, kz_module *);
  int status;
} kz_starting;

static int kz_load_and_run(const kz_starting *starting, kz_context *context) {
  const kz_options *options = starting->options;
  kz_int image_bytes = (kz_int)((uintptr_t)kenaz_device_image_end - (uintptr_t)kenaz_device_image);
  kz_module *module = kz_load(context, &kenaz_program, kenaz_device_image, image_bytes);
  if (!module) return kz_complain(options, "cannot start: %s", kz_last_error(context)->message);
  int failed = 0;
  for (kz_tuning_option *next = options->tunings; !failed && next < options->tunings + options->tuning_count; next++)
    failed = next->from_file ? kz_read_tuning(options, module, next->text) : kz_assign(options, module, next->text, 0);
  kz_set_profiling(context, options->profiling);
  failed = failed || starting->body(options, module);
  kz_unload(module);
  return failed;
}

static void kz_starting_body(void *argument) {
  kz_starting *starting = argument;
  kz_context *context = kz_context_new(&starting->options->config);
  starting->status = context ? kz_load_and_run(starting, context) : kz_complain(starting->options, "out of memory");
  if (context) kz_context_free(context);
}

int kz_start(int count, char **words, int is_server, int (*body)(const kz_options *, kz_module *)) {
  const kz_program *program = &kenaz_program;
  kz_tuning_option tunings[count + 1];
  const char *build_options[count + 1];
  char chosen_device[16];
  kz_options options = {words[0], {.api = kz_api_of(program), .build_options = build_options}, .tunings = tunings};
  if (kz_parse_options(&options, count, words, is_server)) return 1;
  if (options.help) kz_print_help(&options, is_server);
  for (int k = 0; options.print_params && k < program->tunable_count; k++)
    printf("%s (%s)\n", program->tunables[k], kz_tunable_class(program, k));
  if (options.help || options.print_params) return 0;
  if ((options.list_devices || options.ask_for_device) && options.config.api == KZ_HOST)
    return kz_complain(&options, "a program for the target %s uses no device", program->target);
  if (options.list_devices) return kz_list_devices(&options.config, stdout) < 0;
  if (options.ask_for_device) {
    if (kz_ask_for_device(&options.config, chosen_device)) return kz_complain(&options, "no device was chosen");
    options.config.device = chosen_device;
  }

  // Only one thread reads.
  __fsetlocking(stdin, FSETLOCKING_BYCALLER);
  kz_starting starting = {&options, body, 0};
  int error = kz_with_big_stack(kz_starting_body, &starting);
  return error ? kz_complain(&options, "cannot start a thread: %s", strerror(error)) : starting.status;
}

kz_int kz_timed_run(kz_module *module, const kz_entry *entry, kz_slot *results, const kz_slot *arguments) {
  int64_t began = kz_nanoseconds();
  if (kz_run(module, (int)(entry - module->program->entries), results, arguments)) return -1;
  kz_int microseconds = (kz_nanoseconds() - began + 500) / 1000;
  kz_log(module->context, "Entry point %s took %" PRId64 "us.", entry->name, microseconds);
  return microseconds;
}

const kz_entry *kz_find_entry(const kz_program *program, const char *name) {
  for (int k = 0; k < program->entry_count; k++)
    if (strcmp(program->entries[k].name, name) == 0) return &program->entries[k];
  return NULL;
}

int kz_is_tuple(const kz_port *type) {
  if (!type->form || type->form->kind != KZ_RECORD || type->form->field_count == 1) return 0;
  kz_int number;
  for (int k = 0; k < type->form->field_count; k++)
    if (kz_parse_number(type->form->fields[k].name, k, k, &number)) return 0;
  return 1;
}
