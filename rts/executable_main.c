// An executable that reads arguments, runs an entry point and prints its results. docs/executable.md describes it.
#include "startup.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static const kz_entry *kz_chosen_entry(const kz_options *options, const kz_program *program) {
  if (!options->entry && program->entry_count == 1) return program->entries;
  const char *name = options->entry ? options->entry : "main";
  const kz_entry *entry = kz_find_entry(program, name);
  if (entry) return entry;
  kz_complain(options, "there is no entry point '%s'. Choose one of these with -e:", name);
  for (int k = 0; k < program->entry_count; k++) fprintf(stderr, "%s\n", program->entries[k].name);
  return NULL;
}

static int kz_is_printable(const kz_port *type) {
  if (!kz_is_tuple(type)) return !type->opaque;
  for (int k = 0; k < type->form->field_count; k++)
    if (!kz_is_printable(type->form->fields[k].type)) return 0;
  return 1;
}

static int kz_refuse_opaque(const kz_options *options, const kz_entry *entry) {
  const char *opaque = NULL;
  for (int k = 0; k < entry->result_count && !options->no_output; k++)
    if (!kz_is_printable(&entry->results[k])) opaque = entry->results[k].type;
  for (int k = 0; k < entry->param_count; k++)
    if (entry->params[k].opaque) opaque = entry->params[k].type;
  return opaque && kz_complain(options, "%s takes or gives the opaque type %s, which needs a server or a library",
                               entry->name, opaque);
}

static int kz_read_arguments(const kz_options *options, kz_context *context, const kz_entry *entry, kz_slot *slots) {
  kz_value_file input = {context, stdin, NULL, ""};
  for (int k = 0; k < entry->param_count; slots += kz_port_slots(&entry->params[k++]))
    if (kz_read_value(&input, entry->params[k].components[0], slots))
      return kz_complain(options, "cannot read argument %d of %s, of type %s: %s", k + 1, entry->name,
                         entry->params[k].type, input.problem);
  // With no parameters, there is no reason to wait for a terminal.
  return (entry->param_count || !isatty(STDIN_FILENO)) && kz_peek(&input) != EOF &&
         kz_complain(options, "expected the end of the input, since %s has no more parameters", entry->name);
}

static void kz_drop_values(kz_context *context, const kz_port *ports, int count, kz_slot *slots) {
  for (int k = 0; k < count; slots += kz_port_slots(&ports[k++])) {
    kz_value_drop(context, &ports[k], slots);
    memset(slots, 0, (size_t)kz_port_slots(&ports[k]) * sizeof *slots);
  }
}

// Runs on copies of the arguments that the entry point consumes. Copying is neither timed nor profiled.
static kz_int kz_run_on_copies(kz_module *module, const kz_entry *entry, kz_slot *results, const kz_slot *arguments,
                               int profiling) {
  kz_slot copies[kz_slot_count(entry->params, entry->param_count) + 1];
  int failed = 0;
  kz_set_profiling(module->context, 0);
  for (int k = 0, slot = 0; k < entry->param_count; slot += kz_port_slots(&entry->params[k++])) {
    kz_value_share(module->context, &entry->params[k], copies + slot, arguments + slot);
    if (entry->params[k].unique) failed |= kz_value_unshare(module->context, &entry->params[k], copies + slot);
  }
  kz_set_profiling(module->context, profiling);
  kz_int microseconds = failed ? -1 : kz_timed_run(module, entry, results, copies);
  kz_drop_values(module->context, entry->params, entry->param_count, copies);
  return microseconds;
}

// On success, `results` has those of the last run. Run 0 warms up.
static int kz_repeat(const kz_options *options, kz_module *module, const kz_entry *entry, kz_slot *results,
                     const kz_slot *arguments, FILE *times) {
  for (kz_int run = options->runs ? 0 : 1, last = kz_max(options->runs, 1); run <= last; run++) {
    kz_set_profiling(module->context, options->profiling);
    kz_int microseconds = run < last ? kz_run_on_copies(module, entry, results, arguments, run && options->profiling)
                                     : kz_timed_run(module, entry, results, arguments);
    if (microseconds < 0) {
      kz_write_error(module->context, module->program, stderr);
      return 1;
    }
    if (times && run) fprintf(times, "%" PRId64 "\n", microseconds);
    if (run < last) kz_drop_values(module->context, entry->results, entry->result_count, results);
  }
  return 0;
}

static int kz_print_results(const kz_options *options, kz_context *context, const kz_entry *entry,
                            const kz_slot *slots) {
  kz_value_file output = {context, stdout, NULL, ""};
  int failed = 0;
  for (const kz_port *port = entry->results; port < entry->results + entry->result_count; port++) {
    for (int k = 0; !failed && k < port->component_count; slots += 1 + port->components[k++].rank) {
      failed = (options->binary_output ? kz_write_value : kz_print_value)(&output, port->components[k], slots);
      putchar('\n');
    }
    if (!port->component_count) putchar('\n');
  }
  if (!failed && (fflush(stdout) || ferror(stdout))) failed = kz_value_problem(&output, "%s", strerror(errno));
  return failed && kz_complain(options, "cannot print the results: %s", output.problem);
}

static int kz_run_entry(const kz_options *options, kz_module *module, const kz_entry *entry, FILE *times) {
  kz_context *context = module->context;
  int argument_slots = kz_slot_count(entry->params, entry->param_count);
  kz_slot arguments[argument_slots + kz_slot_count(entry->results, entry->result_count) + 1];
  kz_slot *results = arguments + argument_slots;
  memset(arguments, 0, sizeof arguments);
  // The context frees the values.
  if (kz_read_arguments(options, context, entry, arguments) ||
      kz_repeat(options, module, entry, results, arguments, times) ||
      (!options->no_output && kz_print_results(options, context, entry, results)))
    return 1;
  return options->profiling && kz_write_cost_centres(context, stderr) && kz_complain(options, "out of memory");
}

static int kz_execute(const kz_options *options, kz_module *module) {
  if (options->config.dump_source || options->config.dump_binary) return 0;
  const kz_entry *entry = kz_chosen_entry(options, module->program);
  if (!entry || kz_refuse_opaque(options, entry)) return 1;
  if (!options->times_file) return kz_run_entry(options, module, entry, NULL);
  FILE *times = fopen(options->times_file, "w");
  int failed = times && kz_run_entry(options, module, entry, times);
  if (!times || fclose(times)) return kz_complain(options, "cannot write %s: %s", options->times_file, strerror(errno));
  return failed;
}

int main(int count, char **words) { return kz_start(count, words, 0, kz_execute); }
