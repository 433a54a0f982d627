// What the parts of a library know of each other, and what its generated wrappers call.
#ifndef KZ_LIBRARY_H
#define KZ_LIBRARY_H

#include "values.h"

#include "opaque.h"

#include "library/futhark.h"

// What a function gives if it fails for another reason than the program or a lack of memory.
#define KZ_API_FAILURE 1

typedef struct {
  // As kz_load takes it, with a zero byte after.
  const char *image;
  kz_int image_bytes;
  // A call may need more stack than a caller's thread is sure to have.
  int deep;
} kz_library;

typedef struct {
  kz_int value;
  int set;
} kz_setting;

struct futhark_context_config {
  // It owns the strings.
  kz_config runtime;
  int profiling;
  // Device code to use in place of the library's own, or null.
  const char *source;
  // The host had no memory for one of the settings.
  int incomplete;
  struct futhark_context *context;
  kz_setting tunables[];
};

struct futhark_context {
  // Held by each function of the API, since the runtime serves one thread at a time.
  pthread_mutex_t lock;
  struct futhark_context_config *config;
  kz_context *runtime;
  // Null if the program could not be loaded.
  kz_module *module;
  int profiling;
  char *error;
  // Until the lock is released, a failure is that of an entry point.
  int blames_program;
  // The failure of a call's last kernel, if its code is not null.
  kz_error deferred;
};

#pragma GCC visibility push(hidden)

// The program's last entry point is no part of the API. It computes the constants.
extern const kz_library kenaz_library;

// config.c
void kz_keep_text(struct futhark_context_config *, const char **field, const char *text);

// gpu.c
void kz_add_build_option(struct futhark_context_config *, const char *option);

// context.c
void kz_lock(struct futhark_context *);
// Gives the result for the API's caller. After a failure, it keeps the runtime's error for futhark_context_get_error.
int kz_unlock(struct futhark_context *, int failed);
// Fails if a failure was deferred, which it then no longer is. It goes before all that looks at results.
int kz_fail_deferred(struct futhark_context *);
int kz_run_entry(struct futhark_context *, int entry, kz_slot *results, const kz_slot *arguments);

// values.c
// The API's handles point to a value's slots. An input here is such a handle, or the address of a scalar. An output is
// the address of either, and is left alone on failure.
int kz_api_call(struct futhark_context *, int entry, void *const *outputs, const void *const *inputs);
int kz_api_free(struct futhark_context *, const kz_port *, void *value);

void *kz_api_new(struct futhark_context *, const kz_port *, const void *data, const int64_t *shape);
void *kz_api_new_raw(struct futhark_context *, const kz_port *, void *memory, const int64_t *shape);
int kz_api_values(struct futhark_context *, const kz_port *, const void *array, void *data);
void *kz_api_values_raw(struct futhark_context *, const kz_port *, const void *array);
const int64_t *kz_api_shape(struct futhark_context *, const kz_port *, const void *array);
int kz_api_index(struct futhark_context *, const kz_port *, void *output, const void *array, const int64_t *indices);
int kz_api_set(struct futhark_context *, const kz_port *, void *array, const void *element, const int64_t *indices);
int kz_api_of_elements(struct futhark_context *, const kz_port *, void *output, const void *elements,
                       const int64_t *shape);

int kz_api_of_fields(struct futhark_context *, const kz_port *, void *output, const void *const *inputs);
int kz_api_project(struct futhark_context *, const kz_port *, int field, void *output, const void *record);
int kz_api_variant(struct futhark_context *, const kz_port *, const void *sum);
int kz_api_construct(struct futhark_context *, const kz_port *, int variant, void *output, const void *const *inputs);
int kz_api_destruct(struct futhark_context *, const kz_port *, int variant, void *const *outputs, const void *sum);

int kz_api_store(struct futhark_context *, const kz_port *, const void *value, void **bytes, size_t *size);
void *kz_api_restore(struct futhark_context *, const kz_port *, const void *bytes);

#pragma GCC visibility pop

#endif
