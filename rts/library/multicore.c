// The setting of the target "multicore".
#include "library/library.h"

#include "library/futhark_multicore.h"

void futhark_context_config_set_num_threads(struct futhark_context_config *cfg, int count) {
  cfg->runtime.threads = count;
}
