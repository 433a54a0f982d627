// Failing, and cleaning up afterwards.
#include "internal.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

int kz_attempt(kz_context *context, kz_module *module, void (*body)(kz_thread *, void *), void *argument) {
  jmp_buf handler;
  context->main.module = module;
  context->main.handler = &handler;
  if (_setjmp(handler) == 0) {
    body(&context->main, argument);
    return 0;
  }
  context->main.computing = 0;
  context->profile.depth = 0;
  kz_device_recover(&context->main);
  kz_free_unheld(context);
  return 1;
}

void kz_fail(kz_call *call, int check, const kz_int *values) {
  kz_thread *thread = (kz_thread *)call;
  kz_describe_check(thread, check, values);
  _longjmp(*thread->handler, 1);
}

void kz_raise(kz_thread *thread, const char *code, int site, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(thread->error.message, KZ_MESSAGE_BYTES, format, arguments);
  va_end(arguments);
  thread->error.code = code;
  thread->error.site = site;
  _longjmp(*thread->handler, 1);
}

int kz_reject(kz_context *context, const char *code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context->main.error.message, KZ_MESSAGE_BYTES, format, arguments);
  va_end(arguments);
  context->main.error.code = code;
  context->main.error.site = -1;
  return 1;
}

// With the fewest digits that read back as the same number.
static int kz_format_float(char *out, size_t room, kz_int bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  if (isnan(value)) return snprintf(out, room, "nan");
  for (int digits = 6;; digits++) {
    int length = snprintf(out, room, "%.*g", digits, value);
    if (digits == 17 || strtod(out, NULL) == value) return length;
  }
}

void kz_describe_check(kz_thread *thread, int index, const kz_int *values) {
  enum { VALUE_BYTES = 32 };
  const kz_check *check = &thread->module->program->checks[index];
  char *out = thread->error.message, *end = out + KZ_MESSAGE_BYTES - VALUE_BYTES;
  for (const char *in = check->message; *in && out < end; in++) {
    if (*in != '%' || !in[1]) {
      *out++ = *in;
      continue;
    }
    switch (*++in) {
    case 'i': out += snprintf(out, VALUE_BYTES, "%" PRId64, (int64_t)*values++); break;
    case 'u': out += snprintf(out, VALUE_BYTES, "%" PRIu64, (uint64_t)*values++); break;
    case 'b': out += snprintf(out, VALUE_BYTES, "%s", *values++ ? "true" : "false"); break;
    case 'f': out += kz_format_float(out, VALUE_BYTES, *values++); break;
    default: *out++ = *in;
    }
  }
  *out = 0;
  thread->error.code = check->code;
  thread->error.site = check->site;
}

void *kz_record(kz_thread *thread, size_t count, size_t bytes) {
  void *record = calloc(count ? count : 1, bytes);
  if (!record) kz_raise(thread, "out_of_memory", -1, "out of memory: the runtime needs %zu bytes", count * bytes);
  return record;
}

const kz_error *kz_last_error(const kz_context *context) { return &context->main.error; }

void kz_write_error(const kz_context *context, const kz_program *program, FILE *out) {
  const kz_error *error = kz_last_error(context);
  const char *frames = program->sites && error->site >= 0 ? program->sites[error->site] : NULL;
  fprintf(out, "Error: %s\n", error->message);
  for (int depth = 0; frames && *frames; depth++) {
    int length = (int)strcspn(frames, "\n");
    fprintf(out, "%s #%-2d %.*s\n", depth ? "  " : "\nBacktrace:\n->", depth, length, frames);
    frames += length + (frames[length] != 0);
  }
}
