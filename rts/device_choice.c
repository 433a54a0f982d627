// Listing devices and choosing one. None of this makes a device context.
#include "device.h"

#include <ctype.h>
#include <dlfcn.h>

void kz_device_require(kz_thread *thread, int error) {
  const kz_device *device = thread->context->device;
  if (error)
    kz_raise(thread, "toolchain_missing", -1, "%s has no usable device: %s (error %d)", device->driver->name,
             device->driver->reason(device, error), error);
}

void kz_find_function(kz_thread *thread, void *library, const char *title, const char *name, void *pointer) {
  void *symbol = dlsym(library, name);
  if (!symbol) kz_raise(thread, "toolchain_missing", -1, "%s is too old: it lacks %s", title, name);
  memcpy(pointer, &symbol, sizeof symbol);
}

// Gives the number of devices.
static int kz_open_driver(kz_thread *thread) {
  kz_context *context = thread->context;
  if (context->config.api == KZ_HOST) kz_raise(thread, "bad_request", -1, "this target has no devices");
  const kz_driver *driver = context->config.api == KZ_CUDA ? &kz_cuda_driver : &kz_opencl_driver;
  if (!context->device) context->device = kz_record(thread, 1, driver->record_bytes);
  context->device->driver = driver;
  return driver->open(thread);
}

// Turns to a device, and tells whether it has the configured platform and `part` in its name.
static int kz_consider(kz_thread *thread, int position, const char *part) {
  kz_device *device = thread->context->device;
  const char *platform = thread->context->config.platform;
  device->driver->select(thread, position);
  return (!platform || strcasestr(device->info.platform, platform)) && strcasestr(device->info.name, part);
}

static __attribute__((noreturn)) void kz_no_match(kz_thread *thread, int count, const char *wanted) {
  const char *platform = thread->context->config.platform;
  kz_raise(thread, "toolchain_missing", -1, "none of the %d %s devices matches \"%s\"%s%s%s", count,
           thread->context->device->driver->name, wanted, platform ? " on the platform \"" : "",
           platform ? platform : "", platform ? "\"" : "");
}

static int kz_find_device(kz_thread *thread, int count) {
  const kz_config *config = &thread->context->config;
  if (config->queue && config->api == KZ_OPENCL) return 0;
  const char *wanted = config->device ? config->device : "", *part = wanted;
  long number = -1, seen = 0;
  if (wanted[0] == '#' && isdigit((unsigned char)wanted[1])) {
    char *end;
    number = strtol(wanted + 1, &end, 10);
    part = end + strspn(end, " ");
  }
  int first = -1;
  for (int position = 0; position < count; position++) {
    if (!kz_consider(thread, position, part)) continue;
    if (number < 0 ? thread->context->device->info.is_gpu : seen++ == number) return position;
    if (number < 0 && first < 0) first = position;
  }
  if (first < 0) kz_no_match(thread, count, wanted);
  return first;
}

kz_device *kz_device_choose(kz_thread *thread) {
  kz_context *context = thread->context;
  if (context->device && context->device->chosen) return context->device;
  int position = kz_find_device(thread, kz_open_driver(thread));
  kz_device *device = context->device;
  device->driver->select(thread, position);
  device->driver->inspect(thread);
  device->chosen = 1;
  kz_log(context, "Using the device %s of the platform %s", device->info.name, device->info.platform);
  return device;
}

static void kz_describe_body(kz_thread *thread, void *info) {
  *(kz_device_info *)info = kz_device_choose(thread)->info;
}

int kz_describe_device(kz_context *context, kz_device_info *info) {
  return kz_attempt(context, NULL, kz_describe_body, info);
}

typedef struct {
  FILE *out;
  int count;
} kz_listing;

static void kz_list_body(kz_thread *thread, void *argument) {
  kz_listing *listing = argument;
  int count = kz_open_driver(thread);
  const kz_device_info *info = &thread->context->device->info;
  for (int position = 0; position < count; position++)
    if (kz_consider(thread, position, ""))
      fprintf(listing->out, "#%d %s (%s, on the platform %s)\n", listing->count++, info->name,
              info->is_gpu ? "a GPU" : "not a GPU", info->platform);
  if (listing->count == 0) kz_no_match(thread, count, "");
}

int kz_list_devices(const kz_config *config, FILE *out) {
  kz_listing listing = {out, 0};
  kz_context *context = kz_context_new(config);
  int failed = !context || kz_attempt(context, NULL, kz_list_body, &listing);
  if (failed) fprintf(out, "%s\n", context ? kz_last_error(context)->message : "out of memory");
  if (context) kz_context_free(context);
  return failed ? -1 : listing.count;
}

int kz_ask_for_device(const kz_config *config, char choice[16]) {
  int count = kz_list_devices(config, stdout), number = -1;
  char *line = NULL, rest;
  size_t room = 0;
  while (count > 0 && number < 0) {
    printf("Which device, from 0 to %d? ", count - 1);
    fflush(stdout);
    if (getline(&line, &room, stdin) < 0) break;
    if (sscanf(line + strspn(line, " #"), "%9d %c", &number, &rest) != 1 || number >= count) number = -1;
  }
  free(line);
  if (number >= 0) snprintf(choice, 16, "#%d", number);
  return number < 0;
}
