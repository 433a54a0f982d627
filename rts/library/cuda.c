// The settings of the target "cuda".
#include "library/library.h"

#include "library/futhark_cuda.h"

void futhark_context_config_add_nvrtc_option(struct futhark_context_config *cfg, const char *option) {
  kz_add_build_option(cfg, option);
}

void futhark_context_config_dump_ptx_to(struct futhark_context_config *cfg, const char *path) {
  kz_keep_text(cfg, &cfg->runtime.dump_binary, path);
}

void futhark_context_config_load_ptx_from(struct futhark_context_config *cfg, const char *path) {
  kz_keep_text(cfg, &cfg->runtime.load_binary, path);
}
