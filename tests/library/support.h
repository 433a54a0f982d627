// What the C tests share. Each is built with a generated lib.h and lib.c.
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lib.h"

#define OK(call) assert((call) == FUTHARK_SUCCESS)

typedef struct futhark_context_config config;
typedef struct futhark_context context;

static inline context *start(config *cfg) {
  context *ctx = futhark_context_new(cfg);
  char *error = futhark_context_get_error(ctx);
  if (error) fputs(error, stderr);
  assert(!error);
  return ctx;
}

// Frees the text.
static inline bool holds(char *text, const char *part) {
  bool found = text && strstr(text, part);
  free(text);
  return found;
}

static inline void expect_error(context *ctx, const char *part) {
  char *error = futhark_context_get_error(ctx);
  if (error && !strstr(error, part)) fputs(error, stderr);
  assert(holds(error, part));
  assert(!futhark_context_get_error(ctx));
}

// Frees the configuration.
static inline void expect_no_start(config *cfg, const char *part) {
  context *ctx = futhark_context_new(cfg);
  expect_error(ctx, part);
  futhark_context_free(ctx);
  futhark_context_config_free(cfg);
}

// A context frees all its arrays when it ends, so LeakSanitizer would miss one that the library had lost count of.
static inline int64_t in_use(context *ctx) {
  int64_t current, peak;
  kenaz_context_memory_use(ctx, &current, &peak);
  assert(current <= peak);
  return current;
}

static inline void stop(context *ctx, config *cfg) {
  OK(futhark_context_sync(ctx));
  futhark_context_free(ctx);
  futhark_context_config_free(cfg);
}

// Frees the array.
static inline void expect_i32s(context *ctx, struct futhark_i32_1d *array, int64_t count, const int32_t *expected) {
  int32_t found[8];
  assert(futhark_shape_i32_1d(ctx, array)[0] == count);
  OK(futhark_values_i32_1d(ctx, array, found));
  assert(count == 0 || memcmp(found, expected, (size_t)count * sizeof *found) == 0);
  OK(futhark_free_i32_1d(ctx, array));
}
