// Configuration, contexts, arrays and entry points, on arrays.kz.
#include "support.h"

static const int32_t numbers[] = {1, 2, 3}, doubled[] = {2, 4, 6};

static void call_double(context *ctx) {
  struct futhark_i32_1d *in = futhark_new_i32_1d(ctx, numbers, 3), *out;
  OK(futhark_entry_double(ctx, &out, in));
  expect_i32s(ctx, in, 3, numbers);
  expect_i32s(ctx, out, 3, doubled);
}

static void arrays(context *ctx) {
  call_double(ctx);
  float rows[] = {1, 2, 3, 4, 5, 6}, element = 0;
  struct futhark_f32_2d *matrix = futhark_new_f32_2d(ctx, rows, 2, 3), *flipped;
  rows[2] = 0;
  OK(futhark_entry_flip(ctx, &flipped, matrix));
  assert(futhark_shape_f32_2d(ctx, flipped)[0] == 3 && futhark_shape_f32_2d(ctx, flipped)[1] == 2);
  OK(futhark_index_f32_2d(ctx, &element, flipped, 2, 0));
  assert(futhark_index_f32_2d(ctx, &element, flipped, 0, 2) == 1 && element == 3);
  expect_error(ctx, "out of bounds");
  OK(futhark_free_f32_2d(ctx, matrix));
  OK(futhark_free_f32_2d(ctx, flipped));
  OK(futhark_free_f32_2d(ctx, NULL));

  struct futhark_i32_1d *none = futhark_new_i32_1d(ctx, NULL, 0), *out;
  OK(futhark_entry_double(ctx, &out, none));
  expect_i32s(ctx, none, 0, NULL);
  expect_i32s(ctx, out, 0, NULL);
  assert(!futhark_new_f32_2d(ctx, rows, -1, 0));
  expect_error(ctx, "size -1");
  assert(!futhark_new_f32_2d(ctx, rows, INT64_C(1) << 40, INT64_C(1) << 40));
  expect_error(ctx, "out of memory");
  assert(!futhark_new_i32_1d(ctx, NULL, 3));
  expect_error(ctx, "NULL");
}

static void scalars(context *ctx) {
  struct futhark_bool_1d *flags = futhark_new_bool_1d(ctx, (bool[]){false, true}, 2);
  uint16_t sum;
  OK(futhark_entry_mix(ctx, &sum, flags, true, -3, 0x3c00, UINT64_MAX));
  assert(sum == 0x4000);
  OK(futhark_free_bool_1d(ctx, flags));
}

static void failures(context *ctx) {
  struct futhark_i32_1d *in = futhark_new_i32_1d(ctx, numbers, 3);
  int32_t out = 77;
  assert(futhark_entry_get(ctx, &out, in, 7) == FUTHARK_PROGRAM_ERROR && out == 77);
  expect_error(ctx, "Error: Index [7] out of bounds for array of shape [3].\n\nBacktrace:\n-> #0  arrays.kz:9:");
  assert(futhark_entry_get(ctx, &out, NULL, 0) == FUTHARK_PROGRAM_ERROR);
  expect_error(ctx, "[]i32");
  OK(futhark_entry_get(ctx, &out, in, 2));
  assert(out == 3);

  struct futhark_i64_1d *huge = NULL;
  assert(futhark_entry_count(ctx, &huge, INT64_C(1) << 50) == FUTHARK_OUT_OF_MEMORY && !huge);
  char *error = futhark_context_get_error(ctx);
  assert(strstr(error, "cannot allocate 9007199254740992 bytes") && holds(error, "where 8012 of "));
  OK(futhark_free_i32_1d(ctx, in));
}

// On a device, the call gives its results, and the next function that waits for them fails.
static void failures_in_kernels(context *ctx) {
  struct futhark_i32_1d *in = futhark_new_i32_1d(ctx, numbers, 3);
  for (int way = 0; way < 4; way++) {
    struct futhark_i32_1d *out = NULL, *never;
    int result = futhark_entry_pick(ctx, &out, in, in);
    int32_t data[3];
#if defined(FUTHARK_BACKEND_c) || defined(FUTHARK_BACKEND_multicore)
    assert(result == FUTHARK_PROGRAM_ERROR && !out);
#else
    assert(result == FUTHARK_SUCCESS);
#endif
    if (out && way == 0) result = futhark_context_sync(ctx);
    if (out && way == 1) result = futhark_values_i32_1d(ctx, out, data);
    if (out && way == 2) result = futhark_index_i32_1d(ctx, data, out, 0);
    if (out && way == 3) result = futhark_entry_same(ctx, &never, out);
    assert(result == FUTHARK_PROGRAM_ERROR);
    expect_error(ctx, "Index [3] out of bounds");
    OK(futhark_free_i32_1d(ctx, out) || futhark_context_sync(ctx));
  }
  expect_i32s(ctx, in, 3, numbers);
}

static void consumption(context *ctx) {
  struct futhark_i32_1d *in = futhark_new_i32_1d(ctx, numbers, 3), *alias, *out;
  OK(futhark_entry_same(ctx, &alias, in));
  assert(futhark_values_raw_i32_1d(ctx, alias) == futhark_values_raw_i32_1d(ctx, in));
  OK(futhark_entry_bump(ctx, &out, alias));
  OK(futhark_free_i32_1d(ctx, alias));
  expect_i32s(ctx, out, 3, (int32_t[]){2, 2, 3});

  // With no alias left, it is updated in place.
  OK(futhark_entry_bump(ctx, &out, in));
  assert(futhark_values_raw_i32_1d(ctx, out) == futhark_values_raw_i32_1d(ctx, in));
  OK(futhark_free_i32_1d(ctx, in));
  expect_i32s(ctx, out, 3, (int32_t[]){2, 2, 3});
}

static void constants(context *ctx) {
  struct futhark_i64_1d *first, *cleared, *second;
  int64_t element;
  OK(futhark_entry_squares(ctx, &first));
  assert(in_use(ctx) == 8000);
  OK(futhark_entry_clear(ctx, &cleared, first));
  OK(futhark_entry_squares(ctx, &second));
  OK(futhark_index_i64_1d(ctx, &element, second, 0));
  assert(element == 0);
  OK(futhark_free_i64_1d(ctx, first) || futhark_free_i64_1d(ctx, cleared) || futhark_free_i64_1d(ctx, second));
}

static void raw(context *ctx) {
  struct futhark_i32_1d *owner = futhark_new_i32_1d(ctx, numbers, 3), *out, *view;
  assert(!futhark_new_raw_i32_1d(ctx, futhark_values_raw_i32_1d(ctx, owner), 4));
  expect_error(ctx, "smaller");
  view = futhark_new_raw_i32_1d(ctx, futhark_values_raw_i32_1d(ctx, owner), 2);
  expect_i32s(ctx, owner, 3, numbers);
  expect_i32s(ctx, view, 2, numbers);

#if defined(FUTHARK_BACKEND_c) || defined(FUTHARK_BACKEND_multicore)
  int32_t *mine = memcpy(malloc(sizeof numbers), numbers, sizeof numbers);
  unsigned char *memory = (unsigned char *)mine;
  assert(!futhark_new_raw_i32_1d(ctx, memory + 1, 1));
  expect_error(ctx, "multiple of 4");
  struct futhark_i32_1d *many[200];
  for (int k = 0; k < 200; k++) many[k] = futhark_new_raw_i32_1d(ctx, memory + k % 3 * 4, 1);
  for (int k = 0; k < 200; k++) expect_i32s(ctx, many[k], 1, numbers + k % 3);

  view = futhark_new_raw_i32_1d(ctx, memory, 3);
  OK(futhark_entry_double(ctx, &out, view));
  expect_i32s(ctx, out, 3, doubled);
  OK(futhark_entry_bump(ctx, &out, view));
  assert(mine[0] == 2 && futhark_values_raw_i32_1d(ctx, out) == memory);
  OK(futhark_free_i32_1d(ctx, view) || futhark_free_i32_1d(ctx, out));
  free(mine);
#else
  (void)out;
#endif
}

static void *work(void *ctx) {
  for (int k = 0; k < 50; k++) call_double(ctx);
  int64_t expected = 0, found;
  for (int64_t n = 1; n <= 100000; n++) expected = (n ^ 1) - expected;
  OK(futhark_entry_deep(ctx, &found, 100000));
  assert(found == expected);
  return NULL;
}

// Their stacks are far too small for the recursion.
static void threads(context *ctx) {
  pthread_t handles[4];
  pthread_attr_t attributes;
  OK(pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, 512 << 10));
  for (int k = 0; k < 4; k++) OK(pthread_create(&handles[k], &attributes, work, ctx));
  for (int k = 0; k < 4; k++) OK(pthread_join(handles[k], NULL));
  OK(pthread_attr_destroy(&attributes));
}

static void peak_use(context *ctx) {
  struct futhark_i64_1d *array;
  int64_t current, peak;
  OK(futhark_entry_count(ctx, &array, 1000000));
  assert(in_use(ctx) == 8008000);
  OK(futhark_free_i64_1d(ctx, array) || futhark_context_clear_caches(ctx));
  kenaz_context_memory_use(ctx, &current, &peak);
  assert(current == 8000 && peak == 8008000);
  assert(holds(futhark_context_report(ctx), ":8008000}"));
}

static void tuning(void) {
  int found = 0;
  for (int k = 0; k < futhark_get_tuning_param_count(); k++)
    found += !strcmp(futhark_get_tuning_param_name(k), "bias") && !strcmp(futhark_get_tuning_param_class(k), "custom");
  assert(found == 1 && !futhark_get_tuning_param_name(futhark_get_tuning_param_count()));
  assert(!futhark_get_tuning_param_class(-1));

  config *cfg = futhark_context_config_new();
  assert(futhark_context_config_set_tuning_param(cfg, "unknown", 1) != 0);
  OK(futhark_context_config_set_tuning_param(cfg, "bias", 5));
  context *ctx = start(cfg), *second = futhark_context_new(cfg);
  int64_t sum;
  expect_error(second, "in use");
  assert(futhark_entry_biased(second, &sum, 1) == FUTHARK_PROGRAM_ERROR);
  futhark_context_free(second);
  OK(futhark_entry_biased(ctx, &sum, 1));
  assert(sum == 6);
  OK(futhark_context_config_set_tuning_param(cfg, "bias", (size_t)-2));
  OK(futhark_entry_biased(ctx, &sum, 1));
  assert(sum == -1);
  stop(ctx, cfg);
}

static bool is_profiled(context *ctx) {
  call_double(ctx);
  return holds(futhark_context_report(ctx), "\"duration\"");
}

// What a context with one flag set writes to its log. `profiles` says whether it is to record events too.
static char *log_with(void (*set)(config *, int), bool profiles) {
  char *text;
  size_t length;
  FILE *log = open_memstream(&text, &length);
  config *cfg = futhark_context_config_new();
  set(cfg, 1);
  context *ctx = start(cfg);
  futhark_context_set_logging_file(ctx, log);
  assert(is_profiled(ctx) == profiles);
  futhark_context_pause_profiling(ctx);
  assert(!is_profiled(ctx));
  futhark_context_unpause_profiling(ctx);
  assert(is_profiled(ctx) == profiles);
  stop(ctx, cfg);
  fclose(log);
  return text;
}

static void logs(void) {
  char *text = log_with(futhark_context_config_set_profiling, true);
  assert(!*text);
  free(text);
  text = log_with(futhark_context_config_set_logging, false);
  assert(!strstr(text, "Allocated") && holds(text, "Entry point double took "));
  text = log_with(futhark_context_config_set_debugging, true);
  assert(strstr(text, "Allocated 12 bytes on the ") && strstr(text, " at arrays.kz:6:"));
  assert(strstr(text, "; 8024 in use, the most so far.\n") && strstr(text, "Freed 12 bytes on the "));
  assert(holds(text, "; 8000 in use.\n"));
}

#ifdef FUTHARK_BACKEND_multicore
static int threads_alive(void) {
  FILE *status = fopen("/proc/self/status", "r");
  int count = 0;
  for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "Threads: %d", &count);
  fclose(status);
  return count;
}

// It comes first, since a thread that has been joined may still be counted for a moment.
static void thread_count(void) {
  config *cfg = futhark_context_config_new();
  futhark_context_config_set_num_threads(cfg, 37);
  context *ctx = start(cfg);
  struct futhark_i64_1d *array;
  OK(futhark_entry_count(ctx, &array, 1000000) || futhark_free_i64_1d(ctx, array));
  assert(threads_alive() >= 37 && threads_alive() <= 39);
  stop(ctx, cfg);
}
#endif

int main(void) {
#ifdef FUTHARK_BACKEND_multicore
  thread_count();
#endif
  config *cfg = futhark_context_config_new();
  futhark_context_config_set_cache_file(cfg, "unused");
  futhark_context_config_set_cache_file(cfg, NULL);
  context *ctx = start(cfg);
  void (*tests[])(context *) = {arrays, scalars, failures, failures_in_kernels, consumption, constants,
                                raw,    threads, peak_use};
  for (size_t k = 0; k < sizeof tests / sizeof *tests; k++) {
    // The constant is there from the start, and is all that stays.
    assert(in_use(ctx) == 8000);
    tests[k](ctx);
  }
  // These start other contexts beside this one.
  tuning();
  logs();
  stop(ctx, cfg);
}
