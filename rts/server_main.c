// The options and start-up of a server executable.
#include "server.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio_ext.h>

#define KZ_MOST_THREADS 4096

extern const char kenaz_device_image[], kenaz_device_image_end[];

enum { KZ_OPTION_PARAM = 256, KZ_OPTION_TUNING, KZ_OPTION_PRINT_PARAMS, KZ_OPTION_THREADS, KZ_OPTION_THRESHOLD, KZ_OPTION_IGNORED };

static const struct option kz_options[] = {
    {"help", no_argument, NULL, 'h'},
    {"profile", no_argument, NULL, 'P'},
    {"device", required_argument, NULL, 'd'},
    {"param", required_argument, NULL, KZ_OPTION_PARAM},
    {"tuning", required_argument, NULL, KZ_OPTION_TUNING},
    {"print-params", no_argument, NULL, KZ_OPTION_PRINT_PARAMS},
    {"num-threads", required_argument, NULL, KZ_OPTION_THREADS},
    {"debugging", no_argument, NULL, KZ_OPTION_IGNORED},
    {"log", no_argument, NULL, 'L'},
    {"cache-file", required_argument, NULL, KZ_OPTION_IGNORED},
    {"unified-memory", required_argument, NULL, KZ_OPTION_IGNORED},
    {"nvrtc-option", required_argument, NULL, KZ_OPTION_IGNORED},
    {"default-thread-block-size", required_argument, NULL, KZ_OPTION_IGNORED},
    {"default-grid-size", required_argument, NULL, KZ_OPTION_IGNORED},
    {"default-group-size", required_argument, NULL, KZ_OPTION_IGNORED},
    {"default-num-groups", required_argument, NULL, KZ_OPTION_IGNORED},
    {"default-tile-size", required_argument, NULL, KZ_OPTION_IGNORED},
    {"default-reg-tile-size", required_argument, NULL, KZ_OPTION_IGNORED},
    {"default-registers", required_argument, NULL, KZ_OPTION_IGNORED},
    {"default-cache", required_argument, NULL, KZ_OPTION_IGNORED},
    {"default-threshold", required_argument, NULL, KZ_OPTION_THRESHOLD},
    {NULL, 0, NULL, 0},
};

static const char kz_help[] = "Answers commands on standard input, one to a line.\n"
                              "\n"
                              "  -P, --profile        Record an event for each kernel and copy\n"
                              "  -d, --device NAME    Use the GPU with NAME in its name, or number k if NAME is #k\n"
                              "  --num-threads N      Use N threads, or all cores if N is 0\n"
                              "  --param NAME=VALUE   Set a tuning parameter\n"
                              "  --tuning FILE        Set the tuning parameters in FILE, one NAME=VALUE to a line\n"
                              "  --print-params       List the tuning parameters\n"
                              "  -h, --help           Print this\n";

typedef struct {
  int option;
  char *text;
} kz_tuning_option;

typedef struct {
  const char *name;
  kz_config config;
  int profiling, status;
  // In the order given. They wait until the program is loaded.
  kz_tuning_option *tunings;
  int tuning_count;
} kz_launch_options;

static int kz_complain(const kz_launch_options *options, const char *subject, const char *problem) {
  fprintf(stderr, "%s: %s: %s\n", options->name, subject, problem);
  return 1;
}

static char *kz_trim(char *text) {
  while (isspace((unsigned char)*text)) text++;
  for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);) *--end = 0;
  return text;
}

static int kz_assign(const kz_launch_options *options, kz_server *server, char *assignment, int from_file) {
  char *equals = strrchr(assignment, '=');
  if (!equals) return kz_complain(options, assignment, "expected NAME=VALUE");
  *equals = 0;
  const char *name = kz_trim(assignment);
  // Futhark's tools pass any tuning file that lies beside the program, also one made for Futhark's own kernels.
  if (from_file && kz_find_tunable(server->module, name) < 0) {
    kz_complain(options, name, "ignored, since the program has no such tuning parameter");
    return 0;
  }
  const char *problem = kz_tune(server, name, equals + 1);
  return problem ? kz_complain(options, assignment, problem) : 0;
}

static int kz_read_tuning(const kz_launch_options *options, kz_server *server, const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) return kz_complain(options, path, strerror(errno));
  char *line = NULL;
  size_t room = 0;
  int failed = 0;
  while (!failed && getline(&line, &room, file) >= 0) {
    char *assignment = kz_trim(line + (strncmp(line, "\xEF\xBB\xBF", 3) ? 0 : 3));
    if (*assignment) failed = kz_assign(options, server, assignment, 1);
  }
  if (ferror(file)) failed = kz_complain(options, path, strerror(errno));
  free(line);
  fclose(file);
  return failed;
}

static int kz_load_and_serve(const kz_launch_options *options, kz_context *context) {
  kz_int image_bytes = (kz_int)((uintptr_t)kenaz_device_image_end - (uintptr_t)kenaz_device_image);
  kz_module *module = kz_load(context, &kenaz_program, kenaz_device_image, image_bytes);
  if (!module) return kz_complain(options, "cannot start", kz_last_error(context)->message);
  kz_server server = {context, &kenaz_program, module, options->profiling, NULL};
  int failed = 0;
  for (kz_tuning_option *next = options->tunings; !failed && next < options->tunings + options->tuning_count; next++)
    failed = next->option == KZ_OPTION_PARAM ? kz_assign(options, &server, next->text, 0)
                                             : kz_read_tuning(options, &server, next->text);
  kz_set_profiling(context, options->profiling);
  kz_set_log(context, stdout);
  if (!failed) kz_serve(&server);
  kz_unload(module);
  return failed;
}

static void kz_server_body(void *argument) {
  kz_launch_options *options = argument;
  kz_context *context = kz_context_new(&options->config);
  options->status =
      context ? kz_load_and_serve(options, context) : kz_complain(options, "cannot start", "out of memory");
  if (context) kz_context_free(context);
}

int main(int count, char **words) {
  kz_tuning_option tunings[count + 1];
  kz_launch_options options = {words[0], {.api = kz_api_of(&kenaz_program)}, .tunings = tunings};
  for (int option; (option = getopt_long(count, words, "hPDLd:", kz_options, NULL)) != -1;) {
    switch (option) {
    case 'h': printf("Usage: %s [OPTION]...\n%s", options.name, kz_help); return 0;
    case 'P': options.profiling = 1; break;
    case 'L': options.config.logging = 1; break;
    case KZ_OPTION_THRESHOLD: options.config.default_threshold = atoll(optarg); break;
    case 'd': options.config.device = optarg; break;
    case KZ_OPTION_PARAM:
    case KZ_OPTION_TUNING: tunings[options.tuning_count++] = (kz_tuning_option){option, optarg}; break;
    case KZ_OPTION_PRINT_PARAMS:
      for (int k = 0; k < kenaz_program.tunable_count; k++) printf("%s (custom)\n", kenaz_program.tunables[k]);
      return 0;
    case KZ_OPTION_THREADS: {
      char *end;
      long threads = strtol(optarg, &end, 10);
      if (end == optarg || *end || threads < 0 || threads > KZ_MOST_THREADS)
        return kz_complain(&options, "--num-threads", "expected a number from 0 to 4096");
      options.config.threads = (int)threads;
      break;
    }
    case '?': fprintf(stderr, "Try %s --help\n", options.name); return 1;
    default: break;
    }
  }
  if (optind < count) return kz_complain(&options, words[optind], "expected an option");
  setvbuf(stdout, NULL, _IOFBF, 0);
  // Only one thread uses them.
  __fsetlocking(stdin, FSETLOCKING_BYCALLER);
  __fsetlocking(stdout, FSETLOCKING_BYCALLER);
  int error = kz_with_big_stack(kz_server_body, &options);
  return error ? kz_complain(&options, "cannot start a thread", strerror(error)) : options.status;
}
