// The settings that "cuda" and "opencl" share.
#include "library/library.h"

#include "library/futhark_gpu.h"

void futhark_context_config_set_device(struct futhark_context_config *cfg, const char *name) {
  kz_keep_text(cfg, &cfg->runtime.device, name);
}

const char *futhark_context_config_get_program(struct futhark_context_config *cfg) {
  return cfg->source ? cfg->source : kenaz_library.image;
}

void futhark_context_config_set_program(struct futhark_context_config *cfg, const char *source) {
  // kz_load takes an image for source only if it has this start.
  static const char mark[] = "// kenaz";
  char *marked = NULL;
  int needs_mark = source && strncmp(source, mark, strlen(mark));
  if (needs_mark && asprintf(&marked, "%s\n%s", mark, source) < 0) {
    cfg->incomplete = 1;
    return;
  }
  kz_keep_text(cfg, &cfg->source, needs_mark ? marked : source);
  free(marked);
}

void kz_add_build_option(struct futhark_context_config *cfg, const char *option) {
  int count = cfg->runtime.build_option_count;
  const char **options = realloc((void *)cfg->runtime.build_options, (size_t)(count + 1) * sizeof *options);
  cfg->incomplete |= !options;
  if (!options) return;
  options[count] = NULL;
  kz_keep_text(cfg, &options[count], option);
  cfg->runtime.build_options = options;
  cfg->runtime.build_option_count += options[count] != NULL;
}

void futhark_context_config_set_default_thread_block_size(struct futhark_context_config *cfg, int size) {
  cfg->runtime.default_block_size = size;
}

void futhark_context_config_set_default_group_size(struct futhark_context_config *cfg, int size) {
  cfg->runtime.default_block_size = size;
}

void futhark_context_config_set_default_grid_size(struct futhark_context_config *cfg, int size) {
  cfg->runtime.default_grid_size = size;
}

void futhark_context_config_set_default_num_groups(struct futhark_context_config *cfg, int size) {
  cfg->runtime.default_grid_size = size;
}

void futhark_context_config_set_default_tile_size(struct futhark_context_config *cfg, int size) {
  cfg->runtime.default_tile_size = size;
}

void futhark_context_config_set_default_reg_tile_size(struct futhark_context_config *cfg, int size) {
  cfg->runtime.default_reg_tile_size = size;
}

void futhark_context_config_set_default_threshold(struct futhark_context_config *cfg, int size) {
  cfg->runtime.default_threshold = size;
}

// These two correct what Futhark's choice of kernels assumes of a device. Kenaz's choice reads neither.
void futhark_context_config_set_default_registers(struct futhark_context_config *cfg, int size) {
  (void)cfg, (void)size;
}

void futhark_context_config_set_default_cache(struct futhark_context_config *cfg, int size) { (void)cfg, (void)size; }

void futhark_context_config_set_unified_memory(struct futhark_context_config *cfg, int flag) {
  cfg->runtime.unified_memory = flag == 1;
}
