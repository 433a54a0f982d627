// Threads.
void futhark_context_config_set_num_threads(struct futhark_context_config *cfg, int count);
