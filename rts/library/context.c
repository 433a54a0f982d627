// Contexts: their start, errors and reports, and the running of entry points.
#include "library/library.h"

static int kz_load_program(struct futhark_context *ctx, struct futhark_context_config *cfg) {
  if (cfg->context) return kz_reject(ctx->runtime, "bad_request", "the configuration is in use by another context");
  (ctx->config = cfg)->context = ctx;
  if (cfg->incomplete) return kz_reject(ctx->runtime, "out_of_memory", "out of memory: the configuration is not whole");

  if (cfg->source) ctx->module = kz_load(ctx->runtime, &kenaz_program, cfg->source, (kz_int)strlen(cfg->source));
  else ctx->module = kz_load(ctx->runtime, &kenaz_program, kenaz_library.image, kenaz_library.image_bytes);
  if (!ctx->module) return 1;
  ctx->module->leaves_finish = 1;
  for (int index = 0; index < kenaz_program.tunable_count; index++)
    if (cfg->tunables[index].set) kz_set_tunable(ctx->module, index, &cfg->tunables[index].value);
  if (kenaz_program.constant_count && kz_run_entry(ctx, kenaz_program.entry_count - 1, NULL, NULL)) return 1;
  kz_set_profiling(ctx->runtime, ctx->profiling = cfg->profiling || cfg->runtime.debugging);
  return 0;
}

struct futhark_context *futhark_context_new(struct futhark_context_config *cfg) {
  struct futhark_context *ctx = calloc(1, sizeof *ctx);
  if (!ctx || !(ctx->runtime = kz_context_new(&cfg->runtime))) {
    free(ctx);
    return NULL;
  }
  pthread_mutex_init(&ctx->lock, NULL);
  kz_lock(ctx);
  kz_unlock(ctx, kz_load_program(ctx, cfg));
  return ctx;
}

void futhark_context_free(struct futhark_context *ctx) {
  if (!ctx) return;
  if (ctx->module) kz_unload(ctx->module);
  kz_context_free(ctx->runtime);
  if (ctx->config) ctx->config->context = NULL;
  pthread_mutex_destroy(&ctx->lock);
  free(ctx->error);
  free(ctx);
}

// What `write` writes, for the caller to free. Null if the host has no memory for it.
static char *kz_text_of(struct futhark_context *ctx, void (*write)(kz_context *, FILE *)) {
  char *text = NULL;
  size_t length;
  FILE *out = open_memstream(&text, &length);
  if (!out) return NULL;
  write(ctx->runtime, out);
  fclose(out);
  return text;
}

static void kz_write_last_error(kz_context *runtime, FILE *out) { kz_write_error(runtime, &kenaz_program, out); }

void kz_lock(struct futhark_context *ctx) { pthread_mutex_lock(&ctx->lock); }

int kz_unlock(struct futhark_context *ctx, int failed) {
  int result = FUTHARK_SUCCESS;
  if (failed) {
    free(ctx->error);
    ctx->error = kz_text_of(ctx, kz_write_last_error);
    int lacks_memory = strcmp(kz_last_error(ctx->runtime)->code, "out_of_memory") == 0;
    result = lacks_memory ? FUTHARK_OUT_OF_MEMORY : ctx->blames_program ? FUTHARK_PROGRAM_ERROR : KZ_API_FAILURE;
  }
  ctx->blames_program = 0;
  pthread_mutex_unlock(&ctx->lock);
  return result;
}

typedef struct {
  kz_module *module;
  int entry;
  kz_slot *results;
  const kz_slot *arguments;
  int failed;
} kz_entry_call;

static void kz_finish_body(kz_thread *thread, void *unused) {
  (void)unused;
  kz_device_resume(thread);
  kz_device_finish(thread);
}

int kz_fail_deferred(struct futhark_context *ctx) {
  if (!ctx->deferred.code) return 0;
  ctx->runtime->main.error = ctx->deferred;
  ctx->deferred.code = NULL;
  ctx->blames_program = 1;
  return 1;
}

static void kz_make_entry_call(void *argument) {
  kz_entry_call *call = argument;
  call->failed = kz_run(call->module, call->entry, call->results, call->arguments);
}

int kz_run_entry(struct futhark_context *ctx, int entry, kz_slot *results, const kz_slot *arguments) {
  if (!ctx->module) return kz_reject(ctx->runtime, "bad_request", "the context did not start");
  if (kz_fail_deferred(ctx)) return 1;
  kz_entry_call call = {ctx->module, entry, results, arguments, 0};
  int64_t began = kz_nanoseconds();
  int refusal = 0;
  if (kenaz_library.deep) refusal = kz_with_big_stack(kz_make_entry_call, &call);
  else kz_make_entry_call(&call);
  if (refusal)
    return kz_reject(ctx->runtime, "out_of_memory", "cannot make a stack for the call: %s", strerror(refusal));
  // Futhark's calls return before their last kernels end, so its users' code expects such a failure from the next wait.
  if (!call.failed && kz_attempt(ctx->runtime, ctx->module, kz_finish_body, NULL))
    ctx->deferred = *kz_last_error(ctx->runtime);
  kz_log(ctx->runtime, "Entry point %s took %lldus.", kenaz_program.entries[entry].name,
         (long long)(kz_nanoseconds() - began) / 1000);
  return call.failed;
}

int futhark_context_sync(struct futhark_context *ctx) {
  kz_lock(ctx);
  return kz_unlock(ctx, kz_fail_deferred(ctx) || kz_context_sync(ctx->runtime));
}

char *futhark_context_get_error(struct futhark_context *ctx) {
  kz_lock(ctx);
  char *error = ctx->error;
  ctx->error = NULL;
  kz_unlock(ctx, 0);
  return error;
}

char *futhark_context_report(struct futhark_context *ctx) {
  kz_lock(ctx);
  char *report = kz_text_of(ctx, kz_write_report);
  kz_unlock(ctx, 0);
  return report;
}

void futhark_context_set_logging_file(struct futhark_context *ctx, FILE *file) {
  kz_lock(ctx);
  kz_set_log(ctx->runtime, file);
  kz_unlock(ctx, 0);
}

void futhark_context_pause_profiling(struct futhark_context *ctx) {
  kz_lock(ctx);
  kz_set_profiling(ctx->runtime, 0);
  kz_unlock(ctx, 0);
}

void futhark_context_unpause_profiling(struct futhark_context *ctx) {
  kz_lock(ctx);
  kz_set_profiling(ctx->runtime, ctx->profiling);
  kz_unlock(ctx, 0);
}

int futhark_context_clear_caches(struct futhark_context *ctx) {
  kz_lock(ctx);
  kz_clear_caches(ctx->runtime);
  return kz_unlock(ctx, 0);
}

void kenaz_context_memory_use(struct futhark_context *ctx, int64_t *current, int64_t *peak) {
  kz_usage spaces[2];
  kz_lock(ctx);
  const kz_usage *arrays = &spaces[kz_memory_usage(ctx->runtime, spaces) - 1];
  *current = arrays->current;
  *peak = arrays->peak;
  kz_unlock(ctx, 0);
}
