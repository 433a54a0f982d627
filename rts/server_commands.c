// The server's commands for entry points, files, tuning and reports.
#include "server.h"

#include <errno.h>
#include <inttypes.h>

static const kz_entry *kz_entry_named(kz_server *server, const char *name) {
  const kz_entry *entry = kz_find_entry(server->program, name);
  if (!entry) kz_refuse("Unknown entry point: %s", name);
  return entry;
}

static int kz_find_variables(kz_server *server, char **names, int count, kz_variable **variables) {
  for (int k = 0; k < count; k++)
    if (!(variables[k] = kz_variable_named(server, names[k]))) return 1;
  return 0;
}

static int kz_call_with(kz_server *server, const kz_entry *entry, kz_variable **outputs, int output_count,
                        kz_variable **inputs) {
  kz_slot
      slots[kz_slot_count(entry->params, entry->param_count) + kz_slot_count(entry->results, entry->result_count) + 1];
  kz_slot *next = slots;
  for (int k = 0; k < entry->param_count; k++)
    for (int slot = 0, count = kz_port_slots(&entry->params[k]); slot < count; slot++) *next++ = inputs[k]->slots[slot];
  kz_int microseconds = kz_timed_run(server->module, entry, next, slots);
  if (microseconds < 0) {
    puts(KZ_FAILURE);
    kz_write_error(server->module->context, server->module->program, stdout);
    return 1;
  }
  printf("runtime: %" PRId64 "\n", microseconds);
  for (int k = 0; k < output_count; k++)
    for (int slot = 0, count = kz_port_slots(&outputs[k]->type); slot < count; slot++)
      outputs[k]->slots[slot] = *next++;
  return 0;
}

// The number of variables tells the dialect: the newer has one for all results, the older one for each.
static void kz_command_call(kz_server *server, char **words, int count) {
  const kz_entry *entry = kz_entry_named(server, words[0]);
  if (!entry) return;
  const kz_member whole = {"", kz_result_type(server, entry), NULL};
  int output_count = count - 1 - entry->param_count,
      parts = kz_is_tuple(whole.type) ? whole.type->form->field_count : 1;
  if (output_count != 1 && output_count != parts) {
    kz_refuse("%s needs %d variables for its results%s and %d for its arguments, but got %d in all", entry->name, parts,
              parts == 1 ? "" : ", or 1 for their tuple,", entry->param_count, count - 1);
    return;
  }
  kz_variable *outputs[count], **inputs = outputs + output_count;
  for (int k = 0; k < entry->param_count; k++)
    if (!(inputs[k] = kz_variable_with_type(server, words[1 + output_count + k], &entry->params[k]))) return;
  if (kz_variables_new(server, words + 1, output_count == 1 ? &whole : whole.type->form->fields, output_count, outputs))
    return;
  if (kz_call_with(server, entry, outputs, output_count, inputs)) kz_variables_free(server, outputs, output_count);
}

static int kz_restore_value(kz_value_file *file, kz_variable *variable) {
  const kz_port *type = &variable->type;
  for (int k = 0, slot = 0; k < type->component_count; slot += 1 + type->components[k++].rank)
    if (kz_read_value(file, type->components[k], variable->slots + slot)) return 1;
  return kz_value_check(file->context, type, variable->slots) && kz_context_problem(file);
}

static int kz_restore_variables(kz_value_file *file, const char *path, kz_variable **variables, int count) {
  for (int k = 0; k < count; k++)
    if (kz_restore_value(file, variables[k]))
      return kz_refuse("Cannot restore %s of type %s from %s: %s", variables[k]->name, variables[k]->type.type, path,
                       file->problem);
  return kz_peek(file) == EOF ? 0 : kz_refuse("Expected the end of %s after %d values", path, count);
}

static kz_variable *kz_variable_of_type(kz_server *server, const char *name, const char *type_name) {
  kz_named_type room;
  const kz_port *type = kz_type_named(server, type_name, &room);
  return type ? kz_variable_new(server, name, type) : NULL;
}

static void kz_command_restore(kz_server *server, char **words, int count) {
  if (count % 2 == 0) {
    kz_refuse("The variable %s has no type", words[count - 1]);
    return;
  }
  kz_value_file file = {server->context, fopen(words[0], "rb"), NULL, ""};
  if (!file.file) {
    kz_refuse("Cannot open %s: %s", words[0], strerror(errno));
    return;
  }
  kz_variable *variables[count];
  int made = 0;
  while (made < count / 2 && (variables[made] = kz_variable_of_type(server, words[1 + 2 * made], words[2 + 2 * made])))
    made++;
  if (made < count / 2 || kz_restore_variables(&file, words[0], variables, made))
    kz_variables_free(server, variables, made);
  fclose(file.file);
}

static void kz_command_store(kz_server *server, char **words, int count) {
  kz_variable *variables[count];
  if (kz_find_variables(server, words + 1, count - 1, variables)) return;
  kz_value_file file = {server->context, fopen(words[0], "wb"), NULL, ""};
  int failed = file.file ? 0 : kz_value_problem(&file, "%s", strerror(errno));
  for (int k = 0; k < count - 1; k++) {
    const kz_port *type = &variables[k]->type;
    const kz_slot *slots = variables[k]->slots;
    for (int part = 0; !failed && part < type->component_count; slots += 1 + type->components[part++].rank)
      failed = kz_write_value(&file, type->components[part], slots);
  }
  if (file.file && fclose(file.file) && !failed) failed = kz_value_problem(&file, "%s", strerror(errno));
  if (failed) kz_refuse("Cannot write %s: %s", words[0], file.problem);
}

static void kz_command_free(kz_server *server, char **words, int count) {
  kz_variable *variables[count + 1];
  if (kz_find_variables(server, words, count, variables)) return;
  // Looked up again, since a name may come twice.
  for (int k = 0; k < count && (variables[k] = kz_variable_named(server, words[k])); k++)
    kz_variable_free(server, variables[k]);
}

// Commands with a fixed number of words.

static void kz_command_rename(kz_server *server, char **words) {
  kz_variable *variable = kz_variable_named(server, words[0]);
  if (variable) kz_variable_rename(server, variable, words[1]);
}

static void kz_print_ports(const kz_port *ports, int count) {
  for (int k = 0; k < count; k++) printf("%s%s\n", ports[k].unique ? "*" : "", ports[k].type);
}

static void kz_command_inputs(kz_server *server, char **words) {
  const kz_entry *entry = kz_entry_named(server, words[0]);
  if (entry) kz_print_ports(entry->params, entry->param_count);
}

static void kz_command_outputs(kz_server *server, char **words) {
  const kz_entry *entry = kz_entry_named(server, words[0]);
  if (!entry) return;
  const kz_port *result = entry->results;
  if (!&kenaz_packs_results || entry->result_count != 1 || !kz_is_tuple(result)) {
    kz_print_ports(result, entry->result_count);
    return;
  }
  for (int k = 0; k < result->form->field_count; k++) {
    kz_port part = *result->form->fields[k].type;
    part.unique = result->unique && kz_port_slots(&part) > part.component_count;
    kz_print_ports(&part, 1);
  }
}

static void kz_command_output(kz_server *server, char **words) {
  const kz_entry *entry = kz_entry_named(server, words[0]);
  if (entry) kz_print_ports(kz_result_type(server, entry), 1);
}

static void kz_command_attributes(kz_server *server, char **words) {
  const kz_entry *entry = kz_entry_named(server, words[0]);
  if (entry && kenaz_attributes) fputs(kenaz_attributes[entry - server->program->entries], stdout);
}

static void kz_command_set_tuning_param(kz_server *server, char **words) {
  const char *problem = kz_tune(server->module, words[0], words[1]);
  if (problem) kz_refuse("Cannot set %s to %s: %s", words[0], words[1], problem);
}

static void kz_command_tuning_params(kz_server *server, char **words) {
  const kz_entry *entry = kz_entry_named(server, words[0]);
  for (const int *index = entry ? entry->tunables : NULL; index && *index >= 0; index++)
    puts(server->program->tunables[*index]);
}

static void kz_command_tuning_param_class(kz_server *server, char **words) {
  int index = kz_find_tunable(server->module, words[0]);
  if (index < 0) kz_refuse("Unknown tuning parameter: %s", words[0]);
  else puts(kz_tunable_class(server->program, index));
}

// Commands with no words.

static void kz_command_entry_points(kz_server *server) {
  for (int k = 0; k < server->program->entry_count; k++) puts(server->program->entries[k].name);
}

static void kz_command_clear(kz_server *server) {
  kz_clear_caches(server->context);
  kz_reset_report(server->context);
}

static void kz_command_pause_profiling(kz_server *server) { kz_set_profiling(server->context, 0); }

static void kz_command_unpause_profiling(kz_server *server) { kz_set_profiling(server->context, server->profiling); }

static void kz_command_report(kz_server *server) {
  kz_write_report(server->context, stdout);
  putchar('\n');
}

static void kz_command_cost_centres(kz_server *server) {
  if (kz_write_cost_centres(server->context, stdout)) kz_refuse("Out of memory");
}

const kz_command kz_general_commands[] = {
    {"call", " ENTRY RESULT... ARGUMENT...", 1, .at_least = kz_command_call},
    {"free", " VARIABLE...", 0, .at_least = kz_command_free},
    {"restore", " FILE [VARIABLE TYPE]...", 1, .at_least = kz_command_restore},
    {"store", " FILE VARIABLE...", 1, .at_least = kz_command_store},
    {"rename", " OLD NEW", 2, .exactly = kz_command_rename},
    {"inputs", " ENTRY", 1, .exactly = kz_command_inputs},
    {"outputs", " ENTRY", 1, .exactly = kz_command_outputs},
    {"output", " ENTRY", 1, .exactly = kz_command_output},
    {"attributes", " ENTRY", 1, .exactly = kz_command_attributes},
    {"set_tuning_param", " NAME VALUE", 2, .exactly = kz_command_set_tuning_param},
    {"tuning_params", " ENTRY", 1, .exactly = kz_command_tuning_params},
    {"tuning_param_class", " NAME", 1, .exactly = kz_command_tuning_param_class},
    {"types", "", 0, .bare = kz_print_types},
    {"entry_points", "", 0, .bare = kz_command_entry_points},
    {"clear", "", 0, .bare = kz_command_clear},
    {"pause_profiling", "", 0, .bare = kz_command_pause_profiling},
    {"unpause_profiling", "", 0, .bare = kz_command_unpause_profiling},
    {"report", "", 0, .bare = kz_command_report},
    {"cost_centres", "", 0, .bare = kz_command_cost_centres},
    {0},
};
