// The settings that every target has.
#include "library/library.h"

struct futhark_context_config *futhark_context_config_new(void) {
  struct futhark_context_config *cfg =
      calloc(1, sizeof *cfg + (size_t)kenaz_program.tunable_count * sizeof(kz_setting));
  if (cfg) cfg->runtime.api = kz_api_of(&kenaz_program);
  return cfg;
}

void futhark_context_config_free(struct futhark_context_config *cfg) {
  if (!cfg) return;
  if (cfg->context) cfg->context->config = NULL;
  const kz_config *runtime = &cfg->runtime;
  const char *texts[] = {cfg->source,         runtime->device,      runtime->platform,
                         runtime->cache_file, runtime->dump_binary, runtime->load_binary};
  for (size_t k = 0; k < sizeof texts / sizeof *texts; k++) free((void *)texts[k]);
  for (int k = 0; k < runtime->build_option_count; k++) free((void *)runtime->build_options[k]);
  free((void *)runtime->build_options);
  free(cfg);
}

void kz_keep_text(struct futhark_context_config *cfg, const char **field, const char *text) {
  // The text may be the one that the field holds.
  char *copy = text ? strdup(text) : NULL;
  cfg->incomplete |= text && !copy;
  free((void *)*field);
  *field = copy;
}

void futhark_context_config_set_debugging(struct futhark_context_config *cfg, int flag) {
  cfg->runtime.debugging = flag;
}

void futhark_context_config_set_profiling(struct futhark_context_config *cfg, int flag) { cfg->profiling = flag; }

void futhark_context_config_set_logging(struct futhark_context_config *cfg, int flag) { cfg->runtime.logging = flag; }

void futhark_context_config_set_cache_file(struct futhark_context_config *cfg, const char *path) {
  kz_keep_text(cfg, &cfg->runtime.cache_file, path);
}

// The sizes that a GPU program has, whether or not it reads them.
static kz_int *kz_default_named(kz_config *config, const char *name) {
  const struct {
    const char *name;
    kz_int *field;
  } defaults[] = {{"default_thread_block_size", &config->default_block_size},
                  {"default_group_size", &config->default_block_size},
                  {"default_grid_size", &config->default_grid_size},
                  {"default_num_groups", &config->default_grid_size},
                  {"default_tile_size", &config->default_tile_size},
                  {"default_reg_tile_size", &config->default_reg_tile_size},
                  {"default_threshold", &config->default_threshold}};
  for (size_t k = 0; config->api != KZ_HOST && k < sizeof defaults / sizeof *defaults; k++)
    if (strcmp(name, defaults[k].name) == 0) return defaults[k].field;
  return NULL;
}

int futhark_context_config_set_tuning_param(struct futhark_context_config *cfg, const char *name, size_t value) {
  for (int index = 0; index < kenaz_program.tunable_count; index++) {
    if (strcmp(name, kenaz_program.tunables[index])) continue;
    struct futhark_context *ctx = cfg->context;
    if (ctx) kz_lock(ctx);
    cfg->tunables[index] = (kz_setting){(kz_int)value, 1};
    if (ctx && ctx->module) kz_set_tunable(ctx->module, index, &cfg->tunables[index].value);
    return ctx ? kz_unlock(ctx, 0) : 0;
  }
  kz_int *field = cfg->context ? NULL : kz_default_named(&cfg->runtime, name);
  if (field) *field = (kz_int)value;
  return !field;
}

int futhark_get_tuning_param_count(void) { return kenaz_program.tunable_count; }

const char *futhark_get_tuning_param_name(int index) {
  return index >= 0 && index < kenaz_program.tunable_count ? kenaz_program.tunables[index] : NULL;
}

const char *futhark_get_tuning_param_class(int index) {
  return futhark_get_tuning_param_name(index) ? kz_tunable_class(&kenaz_program, index) : NULL;
}
