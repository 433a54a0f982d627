// The server's commands. Each gets the words after its name.
#include "server.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

// Commands keep a pointer or two per word on the stack.
#define KZ_MOST_WORDS (1 << 20)

static const kz_entry *kz_entry_named(kz_server *server, const char *name) {
  for (int k = 0; k < server->program->entry_count; k++)
    if (strcmp(server->program->entries[k].name, name) == 0) return &server->program->entries[k];
  kz_refuse("Unknown entry point: %s", name);
  return NULL;
}

static int kz_find_variables(kz_server *server, char **names, int count, kz_variable **variables) {
  for (int k = 0; k < count; k++)
    if (!(variables[k] = kz_variable_named(server, names[k]))) return 1;
  return 0;
}

static void kz_undo_variables(kz_server *server, kz_variable **variables, int count) {
  for (int k = 0; k < count; k++) kz_variable_free(server, variables[k]);
}

static void kz_refuse_call(kz_server *server) {
  const kz_error *error = kz_last_error(server->context);
  const char *frames = server->program->sites && error->site >= 0 ? server->program->sites[error->site] : NULL;
  kz_refuse("Error: %s", error->message);
  for (int depth = 0; frames && *frames; depth++) {
    int length = (int)strcspn(frames, "\n");
    printf("%s #%-2d %.*s\n", depth ? "  " : "\nBacktrace:\n->", depth, length, frames);
    frames += length + (frames[length] != 0);
  }
}

static int kz_call_with(kz_server *server, const kz_entry *entry, kz_variable **outputs, kz_variable **inputs) {
  int input_slots = 0, output_slots = 0;
  for (int k = 0; k < entry->param_count; k++) input_slots += kz_port_slots(&entry->params[k]);
  for (int k = 0; k < entry->result_count; k++) output_slots += kz_port_slots(&entry->results[k]);
  kz_slot slots[input_slots + output_slots + 1], *next = slots;
  for (int k = 0; k < entry->param_count; k++)
    for (int slot = 0, count = kz_port_slots(&entry->params[k]); slot < count; slot++) *next++ = inputs[k]->slots[slot];
  int64_t began = kz_nanoseconds();
  if (kz_run(server->module, (int)(entry - server->program->entries), next, slots)) {
    kz_refuse_call(server);
    return 1;
  }
  printf("runtime: %" PRId64 "\n", (kz_nanoseconds() - began + 500) / 1000);
  for (int k = 0; k < entry->result_count; k++)
    for (int slot = 0, count = kz_port_slots(&entry->results[k]); slot < count; slot++)
      outputs[k]->slots[slot] = *next++;
  return 0;
}

static void kz_command_call(kz_server *server, char **words, int count) {
  const kz_entry *entry = kz_entry_named(server, words[0]);
  if (!entry) return;
  if (count - 1 != entry->result_count + entry->param_count) {
    kz_refuse("%s needs %d variables for its results and %d for its arguments, but got %d in all", entry->name,
              entry->result_count, entry->param_count, count - 1);
    return;
  }
  kz_variable *outputs[count], **inputs = outputs + entry->result_count;
  if (kz_find_variables(server, words + 1 + entry->result_count, entry->param_count, inputs)) return;
  for (int k = 0; k < entry->param_count; k++) {
    if (strcmp(inputs[k]->type.type, entry->params[k].type) == 0) continue;
    kz_refuse("Argument %d of %s must have type %s, but %s has type %s", k + 1, entry->name, entry->params[k].type,
              inputs[k]->name, inputs[k]->type.type);
    return;
  }
  int made = 0;
  while (made < entry->result_count &&
         (outputs[made] = kz_variable_new(server, words[1 + made], &entry->results[made])))
    made++;
  if (made < entry->result_count || kz_call_with(server, entry, outputs, inputs))
    kz_undo_variables(server, outputs, made);
}

static int kz_restore_variables(kz_value_file *file, const char *path, kz_variable **variables, int count) {
  for (int k = 0; k < count; k++) {
    const kz_port *type = &variables[k]->type;
    kz_slot *slots = variables[k]->slots;
    for (int part = 0; part < type->component_count; slots += 1 + type->components[part++].rank)
      if (kz_read_value(file, type->components[part], slots))
        return kz_refuse("Cannot restore %s of type %s from %s: %s", variables[k]->name, type->type, path,
                         file->problem);
  }
  return kz_peek(file) == EOF ? 0 : kz_refuse("Expected the end of %s after %d values", path, count);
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
    kz_undo_variables(server, variables, made);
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
  if (entry) kz_print_ports(entry->results, entry->result_count);
}

const char *kz_tune(kz_server *server, const char *name, const char *text) {
  int index = kz_find_tunable(server->module, name);
  if (index < 0) return "the program has no such tuning parameter";
  char *end;
  errno = 0;
  kz_int value = strtoll(text, &end, 10);
  if (errno || end == text || *end) return "the value is not a 64-bit integer";
  kz_set_tunable(server->module, index, &value);
  return NULL;
}

static void kz_command_set_tuning_param(kz_server *server, char **words) {
  const char *problem = kz_tune(server, words[0], words[1]);
  if (problem) kz_refuse("Cannot set %s to %s: %s", words[0], words[1], problem);
}

static void kz_command_tuning_params(kz_server *server, char **words) {
  if (!kz_entry_named(server, words[0])) return;
  for (int k = 0; k < server->program->tunable_count; k++) puts(server->program->tunables[k]);
}

static void kz_command_tuning_param_class(kz_server *server, char **words) {
  int index = kz_find_tunable(server->module, words[0]);
  if (index < 0) kz_refuse("Unknown tuning parameter: %s", words[0]);
  else puts(kz_tunable_class(server->program, index));
}

// Commands with no words.

static void kz_print_new_types(const kz_program *program, const kz_port *ports, int count) {
  for (const kz_port *port = ports; port < ports + count; port++)
    if ((port->opaque || port->components[0].rank) && kz_find_port(program, port->type) == port) puts(port->type);
}

static void kz_command_types(kz_server *server) {
  const kz_program *program = server->program;
  for (int elem = KZ_BOOL; elem <= KZ_F64; elem++) puts(kz_prim_names[elem]);
  for (const kz_entry *entry = program->entries; entry < program->entries + program->entry_count; entry++) {
    kz_print_new_types(program, entry->params, entry->param_count);
    kz_print_new_types(program, entry->results, entry->result_count);
  }
}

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

// Each has one of the three functions.
static const struct {
  const char *name, *usage;
  int words;
  void (*at_least)(kz_server *, char **, int), (*exactly)(kz_server *, char **), (*bare)(kz_server *);
} kz_commands[] = {
    {"call", " ENTRY RESULT... ARGUMENT...", 1, .at_least = kz_command_call},
    {"free", " VARIABLE...", 0, .at_least = kz_command_free},
    {"restore", " FILE [VARIABLE TYPE]...", 1, .at_least = kz_command_restore},
    {"store", " FILE VARIABLE...", 1, .at_least = kz_command_store},
    {"rename", " OLD NEW", 2, .exactly = kz_command_rename},
    {"inputs", " ENTRY", 1, .exactly = kz_command_inputs},
    {"outputs", " ENTRY", 1, .exactly = kz_command_outputs},
    {"set_tuning_param", " NAME VALUE", 2, .exactly = kz_command_set_tuning_param},
    {"tuning_params", " ENTRY", 1, .exactly = kz_command_tuning_params},
    {"tuning_param_class", " NAME", 1, .exactly = kz_command_tuning_param_class},
    {"types", "", 0, .bare = kz_command_types},
    {"entry_points", "", 0, .bare = kz_command_entry_points},
    {"clear", "", 0, .bare = kz_command_clear},
    {"pause_profiling", "", 0, .bare = kz_command_pause_profiling},
    {"unpause_profiling", "", 0, .bare = kz_command_unpause_profiling},
    {"report", "", 0, .bare = kz_command_report},
};

// Cuts the line into words, in place. Gives their number, or -1 after refusing.
static int kz_split_words(char *line, char **words) {
  for (int count = 0;; count++) {
    while (isspace((unsigned char)*line)) line++;
    if (!*line) return count ? count : -kz_refuse("Expected a command");
    if (count == KZ_MOST_WORDS) return -kz_refuse("A command can have at most %d words", KZ_MOST_WORDS);
    int quoted = *line == '"';
    words[count] = line += quoted;
    line += strcspn(line, quoted ? "\"" : " \t\r\n");
    if (quoted && !*line) return -kz_refuse("A quoted word has no closing quote");
    if (*line) *line++ = 0;
  }
}

static void kz_answer(kz_server *server, char *line, kz_int length) {
  char *words[kz_min(length / 2 + 1, KZ_MOST_WORDS)];
  int count = kz_split_words(line, words) - 1;
  if (count < 0) return;
  for (size_t k = 0; k < sizeof kz_commands / sizeof *kz_commands; k++) {
    if (strcmp(words[0], kz_commands[k].name)) continue;
    if (count < kz_commands[k].words || (count > kz_commands[k].words && !kz_commands[k].at_least))
      kz_refuse("Usage: %s%s", words[0], kz_commands[k].usage);
    else if (kz_commands[k].at_least) kz_commands[k].at_least(server, words + 1, count);
    else if (kz_commands[k].exactly) kz_commands[k].exactly(server, words + 1);
    else kz_commands[k].bare(server);
    return;
  }
  kz_refuse("Unknown command: %s", words[0]);
}

// A reply is one write, so that the client wakes once.
void kz_serve(kz_server *server) {
  char *line = NULL;
  size_t room = 0;
  ssize_t length;
  while (puts("%%% OK") >= 0 && fflush(stdout) == 0 && (length = getline(&line, &room, stdin)) >= 0)
    kz_answer(server, line, length);
  free(line);
  kz_variables_free(server);
}
