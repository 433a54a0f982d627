// The command line of executables and servers. docs/executable.md describes it.
#include "startup.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stddef.h>

#define KZ_MOST_THREADS 4096
// getopt_long gives this plus the position in the table for an option that has no letter.
#define KZ_NO_LETTER 256

typedef enum {
  // These set an int, a string or a kz_int.
  KZ_SETS_FLAG,
  KZ_SETS_TEXT,
  KZ_SETS_SIZE,
  KZ_SETS_RUNS,
  KZ_SETS_THREADS,
  KZ_SETS_MEMORY,
  KZ_ADDS_PARAM,
  KZ_ADDS_TUNING,
  KZ_ADDS_BUILD_OPTION,
  // A hint for choices that Kenaz does not make.
  KZ_CHECKS_SIZE
} kz_option_effect;

typedef enum { KZ_FOR_ALL, KZ_FOR_ONE_RUN, KZ_FOR_GPUS, KZ_FOR_CUDA, KZ_FOR_OPENCL } kz_option_scope;

typedef struct {
  kz_option_scope scope;
  char letter;
  const char *name, *argument;
  kz_option_effect effect;
  size_t field;
  const char *help;
} kz_option;

#define KZ_FLAG(field) NULL, KZ_SETS_FLAG, offsetof(kz_options, field)
#define KZ_TEXT(argument, field) argument, KZ_SETS_TEXT, offsetof(kz_options, field)
#define KZ_SIZE(field) "N", KZ_SETS_SIZE, offsetof(kz_options, config.field)

static const kz_option kz_option_table[] = {
    {KZ_FOR_ONE_RUN, 'e', "entry-point", KZ_TEXT("NAME", entry), "Run this entry point, and not main"},
    {KZ_FOR_ONE_RUN, 'b', "binary-output", KZ_FLAG(binary_output), "Print the results in binary"},
    {KZ_FOR_ONE_RUN, 'n', "no-print-result", KZ_FLAG(no_output), "Print no results"},
    {KZ_FOR_ONE_RUN, 'r', "runs", "N", KZ_SETS_RUNS, 0, "Run N times, after a run to warm up"},
    {KZ_FOR_ONE_RUN, 't', "write-runtime-to", KZ_TEXT("FILE", times_file), "Write each run's microseconds to FILE"},
    {KZ_FOR_ALL, 'P', "profile", KZ_FLAG(profiling), "Time each kernel and copy"},
    {KZ_FOR_ALL, 'L', "log", KZ_FLAG(config.logging), "Note what the runtime does"},
    {KZ_FOR_ALL, 'D', "debugging", KZ_FLAG(config.debugging), "Also wait for each launch, and note its sizes and time"},
    {KZ_FOR_ALL, 0, "num-threads", "N", KZ_SETS_THREADS, 0,
     "Use N threads for multicore, or all cores if N is below 1"},
    {KZ_FOR_ALL, 0, "param", "NAME=VALUE", KZ_ADDS_PARAM, 0, "Set a tuning parameter"},
    {KZ_FOR_ALL, 0, "tuning", "FILE", KZ_ADDS_TUNING, 0, "Set those in FILE, one NAME=VALUE to a line"},
    {KZ_FOR_ALL, 0, "default-threshold", KZ_SIZE(default_threshold), "Use N for each threshold that is not set"},
    {KZ_FOR_ALL, 0, "print-params", KZ_FLAG(print_params), "List the tuning parameters and their classes"},
    {KZ_FOR_GPUS, 'd', "device", KZ_TEXT("NAME", config.device), "Use the device with NAME in its name, or number #k"},
    {KZ_FOR_OPENCL, 'p', "platform", KZ_TEXT("NAME", config.platform), "Use the platform with NAME in its name"},
    {KZ_FOR_GPUS, 0, "list-devices", KZ_FLAG(list_devices), "List the devices"},
    {KZ_FOR_GPUS, 0, "ask-for-device", KZ_FLAG(ask_for_device), "List them, and read the number of one"},
    {KZ_FOR_GPUS, 0, "cache-file", KZ_TEXT("FILE", config.cache_file), "Keep device code built at start-up in FILE"},
    {KZ_FOR_GPUS, 0, "default-thread-block-size", KZ_SIZE(default_block_size), "Use blocks of N threads"},
    {KZ_FOR_GPUS, 0, "default-group-size", KZ_SIZE(default_block_size), "The same"},
    {KZ_FOR_GPUS, 0, "default-grid-size", KZ_SIZE(default_grid_size), "Use grids of N blocks"},
    {KZ_FOR_GPUS, 0, "default-num-groups", KZ_SIZE(default_grid_size), "The same"},
    {KZ_FOR_GPUS, 0, "default-num-thread-blocks", KZ_SIZE(default_grid_size), "The same"},
    {KZ_FOR_GPUS, 0, "default-tile-size", KZ_SIZE(default_tile_size), "Use tiles of N by N threads"},
    {KZ_FOR_GPUS, 0, "default-reg-tile-size", KZ_SIZE(default_reg_tile_size), "Give each of them N by N elements"},
    {KZ_FOR_GPUS, 0, "default-registers", "N", KZ_CHECKS_SIZE, 0, "Has no effect"},
    {KZ_FOR_GPUS, 0, "default-cache", "N", KZ_CHECKS_SIZE, 0, "Has no effect"},
    {KZ_FOR_CUDA, 0, "unified-memory", "N", KZ_SETS_MEMORY, 0, "Keep arrays in managed memory if N is 1"},
    {KZ_FOR_OPENCL, 0, "build-option", "OPTION", KZ_ADDS_BUILD_OPTION, 0, "Pass OPTION to the OpenCL compiler"},
    {KZ_FOR_OPENCL, 0, "dump-opencl", KZ_TEXT("FILE", config.dump_source), "Write the device source to FILE"},
    {KZ_FOR_OPENCL, 0, "load-opencl", KZ_TEXT("FILE", config.load_source), "Take the device source from FILE"},
    {KZ_FOR_OPENCL, 0, "dump-opencl-binary", KZ_TEXT("FILE", config.dump_binary), "Write its binary to FILE"},
    {KZ_FOR_OPENCL, 0, "load-opencl-binary", KZ_TEXT("FILE", config.load_binary), "Take its binary from FILE"},
    {KZ_FOR_CUDA, 0, "nvrtc-option", "OPTION", KZ_ADDS_BUILD_OPTION, 0,
     "Build the device source with NVRTC and OPTION"},
    {KZ_FOR_CUDA, 0, "dump-cuda", KZ_TEXT("FILE", config.dump_source), "Write the device source to FILE"},
    {KZ_FOR_CUDA, 0, "load-cuda", KZ_TEXT("FILE", config.load_source), "Take the device source from FILE"},
    {KZ_FOR_CUDA, 0, "dump-ptx", KZ_TEXT("FILE", config.dump_binary), "Write its PTX to FILE"},
    {KZ_FOR_CUDA, 0, "load-ptx", KZ_TEXT("FILE", config.load_binary), "Take its PTX from FILE"},
    {KZ_FOR_ALL, 'h', "help", KZ_FLAG(help), "Print this"},
};

#define KZ_OPTION_COUNT (int)(sizeof kz_option_table / sizeof *kz_option_table)

int kz_parse_number(const char *text, kz_int least, kz_int most, kz_int *number) {
  char *end;
  errno = 0;
  *number = strtoll(text, &end, 10);
  return errno || end == text || *end || *number < least || *number > most;
}

static int kz_apply_option(kz_options *options, const kz_option *option, char *argument) {
  void *field = (char *)options + option->field;
  kz_int least = 0, most = INT64_MAX, number;
  switch (option->effect) {
  case KZ_SETS_FLAG: *(int *)field = 1; return 0;
  case KZ_SETS_TEXT: *(const char **)field = argument; return 0;
  case KZ_ADDS_PARAM:
  case KZ_ADDS_TUNING:
    options->tunings[options->tuning_count++] = (kz_tuning_option){option->effect == KZ_ADDS_TUNING, argument};
    return 0;
  case KZ_ADDS_BUILD_OPTION:
    ((const char **)options->config.build_options)[options->config.build_option_count++] = argument;
    return 0;
  case KZ_SETS_RUNS: least = 1, most = INT32_MAX; break;
  case KZ_SETS_THREADS: least = -KZ_MOST_THREADS, most = KZ_MOST_THREADS; break;
  case KZ_SETS_MEMORY: most = 2; break;
  case KZ_SETS_SIZE:
  case KZ_CHECKS_SIZE: break;
  }
  if (kz_parse_number(argument, least, most, &number))
    return kz_complain(options, "--%s: expected a number from %" PRId64 " to %" PRId64 ", but found '%s'", option->name,
                       least, most, argument);
  if (option->effect == KZ_SETS_SIZE) *(kz_int *)field = number;
  if (option->effect == KZ_SETS_MEMORY) options->config.unified_memory = number == 1;
  if (option->effect == KZ_SETS_RUNS) options->runs = (int)number;
  if (option->effect == KZ_SETS_THREADS) options->config.threads = (int)number;
  return 0;
}

static int kz_option_code(int position) {
  return kz_option_table[position].letter ? kz_option_table[position].letter : KZ_NO_LETTER + position;
}

// Those for other targets are accepted too, so that one command line serves a test of every target.
int kz_parse_options(kz_options *options, int count, char **words, int is_server) {
  struct option names[KZ_OPTION_COUNT + 1] = {{0}}, *name = names;
  char letters[2 * KZ_OPTION_COUNT + 1] = {0}, *letter = letters;
  for (int k = 0; k < KZ_OPTION_COUNT; k++) {
    const kz_option *option = &kz_option_table[k];
    if (is_server && option->scope == KZ_FOR_ONE_RUN) continue;
    *name++ =
        (struct option){option->name, option->argument ? required_argument : no_argument, NULL, kz_option_code(k)};
    if (option->letter) *letter++ = option->letter;
    if (option->letter && option->argument) *letter++ = ':';
  }
  for (int code; (code = getopt_long(count, words, letters, names, NULL)) != -1;) {
    int k = 0;
    while (k < KZ_OPTION_COUNT && kz_option_code(k) != code) k++;
    if (k == KZ_OPTION_COUNT) return kz_complain(options, "--help lists the options");
    if (kz_apply_option(options, &kz_option_table[k], optarg)) return 1;
  }
  return optind < count && kz_complain(options, "expected an option, but found '%s'", words[optind]);
}

void kz_print_help(const kz_options *options, int is_server) {
  kz_api api = options->config.api;
  const int applies[] = {1, !is_server, api != KZ_HOST, api == KZ_CUDA, api == KZ_OPENCL};
  printf("Usage: %s [OPTION]...\n%s\n\n", options->name,
         is_server ? "Answers commands on standard input, one to a line."
                   : "Reads arguments from standard input, runs an entry point, and prints its results.");
  for (const kz_option *option = kz_option_table; option < kz_option_table + KZ_OPTION_COUNT; option++) {
    if (!applies[option->scope]) continue;
    if (option->letter) printf("  -%c, ", option->letter);
    else fputs("      ", stdout);
    int width = printf("--%s %s", option->name, option->argument ? option->argument : "");
    printf("%*s%s\n", 32 - width, "", option->help);
  }
}

kz_int *kz_default_size(kz_config *config, const char *name) {
  for (const kz_option *option = kz_option_table; option < kz_option_table + KZ_OPTION_COUNT; option++) {
    size_t k = 0;
    while (name[k] && name[k] == (option->name[k] == '-' ? '_' : option->name[k])) k++;
    if (option->effect == KZ_SETS_SIZE && !name[k] && !option->name[k])
      return (kz_int *)((char *)config + option->field - offsetof(kz_options, config));
  }
  return NULL;
}
