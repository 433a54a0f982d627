// An executable that answers commands until standard input ends.
#include "server.h"

#include <ctype.h>

// Commands keep a pointer or two per word on the stack.
#define KZ_MOST_WORDS (1 << 20)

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

static const kz_command *kz_find_command(const kz_command *table, const char *name) {
  while (table->name && strcmp(table->name, name)) table++;
  return table->name ? table : NULL;
}

static void kz_answer(kz_server *server, char *line, kz_int length) {
  char *words[kz_min(length / 2 + 1, KZ_MOST_WORDS)];
  int count = kz_split_words(line, words) - 1;
  if (count < 0) return;
  const kz_command *command = kz_find_command(kz_general_commands, words[0]);
  if (!command) command = kz_find_command(kz_value_commands, words[0]);
  if (!command) kz_refuse("Unknown command: %s", words[0]);
  else if (count < command->words || (count > command->words && !command->at_least))
    kz_refuse("Usage: %s%s", command->name, command->usage);
  else if (command->at_least) command->at_least(server, words + 1, count);
  else if (command->exactly) command->exactly(server, words + 1);
  else command->bare(server);
}

static int kz_serve(const kz_options *options, kz_module *module) {
  kz_server server = {module->context, module->program, module, options->profiling, NULL, NULL, NULL};
  int failed = kz_types_new(&server) && kz_complain(options, "out of memory");
  // Futhark's tools look for a call's log in its reply.
  kz_set_log(server.context, stdout);
  char *line = NULL;
  size_t room = 0;
  ssize_t length;
  while (!failed && puts("%%% OK") >= 0 && fflush(stdout) == 0 && (length = getline(&line, &room, stdin)) >= 0)
    kz_answer(&server, line, length);
  free(line);
  kz_set_log(server.context, stderr);
  while (server.variables) kz_variable_free(&server, *(kz_variable **)server.variables);
  kz_types_free(&server);
  return failed;
}

int main(int count, char **words) {
  // A reply is one write, so that the client wakes once.
  setvbuf(stdout, NULL, _IOFBF, 0);
  return kz_start(count, words, 1, kz_serve);
}
