// The settings of "cuda" and "opencl", on device.kz. NO_DEVICE is defined where there is none to run on.
#include "support.h"

#ifdef FUTHARK_BACKEND_cuda
#define add_option futhark_context_config_add_nvrtc_option
#define dump_binary futhark_context_config_dump_ptx_to
#define load_binary futhark_context_config_load_ptx_from
#else
#define add_option futhark_context_config_add_build_option
#define dump_binary futhark_context_config_dump_binary_to
#define load_binary futhark_context_config_load_binary_from
#endif

static void programs(void) {
  config *cfg = futhark_context_config_new();
  const char *own = futhark_context_config_get_program(cfg);
  assert(strstr(own, "kz_kernel_"));
  futhark_context_config_set_program(cfg, "no program");
  assert(strstr(futhark_context_config_get_program(cfg), "no program"));
  futhark_context_config_set_program(cfg, NULL);
  assert(futhark_context_config_get_program(cfg) == own);
  futhark_context_config_set_device(cfg, "no such device");
  context *ctx = futhark_context_new(cfg);
#ifdef NO_DEVICE
  expect_error(ctx, "Error: ");
#else
  expect_error(ctx, "no such device");
#endif
  assert(!futhark_new_i32_1d(ctx, (int32_t[]){1}, 1));
  futhark_context_free(ctx);
  futhark_context_config_free(cfg);
}

#ifndef NO_DEVICE
// Frees the configuration.
static void expect_to_work(config *cfg) {
  context *ctx = start(cfg);
  struct futhark_i32_1d *in = futhark_new_i32_1d(ctx, (int32_t[]){1, 2}, 2), *out;
  OK(futhark_entry_double(ctx, &out, in) || futhark_free_i32_1d(ctx, in));
  expect_i32s(ctx, out, 2, (int32_t[]){2, 4});
  stop(ctx, cfg);
}

static config *config_with(void (*set)(config *, const char *), const char *text) {
  config *cfg = futhark_context_config_new();
  char *copy = strdup(text);
  set(cfg, copy);
  free(copy);
  return cfg;
}

static void device_code(void) {
  expect_no_start(config_with(futhark_context_config_set_program, "no program"), "cannot compile");
  expect_no_start(config_with(load_binary, "missing"), "cannot read missing");
  expect_to_work(config_with(dump_binary, "binary"));
  config *cfg = config_with(load_binary, "binary");
  futhark_context_config_set_program(cfg, "no program");
  expect_to_work(cfg);

  char *source;
  size_t length;
  FILE *text = open_memstream(&source, &length);
  cfg = config_with(add_option, "-DFIRST=1");
  add_option(cfg, "-DSECOND=2");
  fprintf(text, "%s\n#if FIRST + SECOND != 3\n#error\n#endif\n", futhark_context_config_get_program(cfg));
  fclose(text);
  futhark_context_config_set_program(cfg, source);
  free(source);
  futhark_context_config_set_cache_file(cfg, "cache file");
  expect_to_work(cfg);
  assert(remove("cache file") == 0);
}

static int64_t size_with(void (*set)(config *, int), int value, int which) {
  config *cfg = futhark_context_config_new();
  set(cfg, value);
  context *ctx = start(cfg);
  int64_t size;
  OK(futhark_entry_size(ctx, &size, which));
  stop(ctx, cfg);
  return size;
}

static void set_by_name(config *cfg, int size) {
  OK(futhark_context_config_set_tuning_param(cfg, "default_num_groups", (size_t)size));
}

static void sizes(void) {
  assert(size_with(futhark_context_config_set_default_thread_block_size, 64, 0) == 64);
  assert(size_with(futhark_context_config_set_default_group_size, 128, 0) == 128);
  assert(size_with(futhark_context_config_set_default_grid_size, 5, 1) == 5);
  assert(size_with(futhark_context_config_set_default_num_groups, 6, 1) == 6);
  assert(size_with(set_by_name, 7, 1) == 7);
  assert(size_with(futhark_context_config_set_default_tile_size, 8, 2) == 8);
  assert(size_with(futhark_context_config_set_default_reg_tile_size, 3, 3) == 3);

  config *cfg = futhark_context_config_new();
  futhark_context_config_set_default_threshold(cfg, 10);
  futhark_context_config_set_default_registers(cfg, 1);
  futhark_context_config_set_default_cache(cfg, 1);
  futhark_context_config_set_unified_memory(cfg, 2);
  futhark_context_config_set_device(cfg, "#0");
  context *ctx = start(cfg);
  bool below, at;
  OK(futhark_entry_is_large(ctx, &below, 9) || futhark_entry_is_large(ctx, &at, 10));
  assert(!below && at);
  stop(ctx, cfg);

  cfg = futhark_context_config_new();
  futhark_context_config_set_unified_memory(cfg, 1);
  expect_to_work(cfg);
}

// To one context, another's memory is the caller's own. OpenCL's is good only with the queue that it came with.
static void shared_memory(void) {
  config *first_cfg = futhark_context_config_new(), *cfg = futhark_context_config_new();
  context *first = start(first_cfg);
#ifdef FUTHARK_BACKEND_opencl
  futhark_context_config_set_command_queue(cfg, futhark_context_get_command_queue(first));
#endif
  context *ctx = start(cfg);
#ifdef FUTHARK_BACKEND_opencl
  assert(futhark_context_get_command_queue(ctx) == futhark_context_get_command_queue(first));
#endif
  struct futhark_i32_1d *owner = futhark_new_i32_1d(first, (int32_t[]){1, 2}, 2), *out;
  struct futhark_i32_1d *view = futhark_new_raw_i32_1d(ctx, futhark_values_raw_i32_1d(first, owner), 2);
  OK(futhark_entry_double(ctx, &out, view) || futhark_free_i32_1d(ctx, view));
  expect_i32s(ctx, out, 2, (int32_t[]){2, 4});
  stop(ctx, cfg);
  expect_i32s(first, owner, 2, (int32_t[]){1, 2});
  stop(first, first_cfg);
}

static void choice(void) {
#ifdef FUTHARK_BACKEND_opencl
  expect_no_start(config_with(futhark_context_config_set_platform, "no such platform"), "no such platform");
  // Standard input has the answer, and the caller looks for both lists in the output.
  config *cfg = config_with(futhark_context_config_set_device, "no such device");
  futhark_context_config_list_devices(cfg);
  futhark_context_config_select_device_interactively(cfg);
  expect_to_work(cfg);
#endif
}
#endif

int main(void) {
  programs();
#ifndef NO_DEVICE
  device_code();
  sizes();
  shared_memory();
  choice();
#endif
}
