// The settings of the target "opencl", and its queue.
#include "library/library.h"

#include "library/futhark_opencl.h"

void futhark_context_config_set_platform(struct futhark_context_config *cfg, const char *name) {
  kz_keep_text(cfg, &cfg->runtime.platform, name);
}

void futhark_context_config_list_devices(struct futhark_context_config *cfg) { kz_list_devices(&cfg->runtime, stdout); }

void futhark_context_config_select_device_interactively(struct futhark_context_config *cfg) {
  char choice[16];
  if (kz_ask_for_device(&cfg->runtime, choice) == 0) kz_keep_text(cfg, &cfg->runtime.device, choice);
}

void futhark_context_config_add_build_option(struct futhark_context_config *cfg, const char *option) {
  kz_add_build_option(cfg, option);
}

void futhark_context_config_dump_binary_to(struct futhark_context_config *cfg, const char *path) {
  kz_keep_text(cfg, &cfg->runtime.dump_binary, path);
}

void futhark_context_config_load_binary_from(struct futhark_context_config *cfg, const char *path) {
  kz_keep_text(cfg, &cfg->runtime.load_binary, path);
}

void futhark_context_config_set_command_queue(struct futhark_context_config *cfg, cl_command_queue queue) {
  cfg->runtime.queue = queue;
}

cl_command_queue futhark_context_get_command_queue(struct futhark_context *ctx) {
  kz_lock(ctx);
  void *queue = kz_device_queue(ctx->runtime);
  kz_unlock(ctx, !queue);
  return queue;
}
