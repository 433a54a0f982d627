// Finding the CUDA driver and a device. None of this makes a context.
#include "cuda_shared.h"

#include <dlfcn.h>

const char *kz_cuda_reason(const kz_device *device, int result) {
  const char *reason = NULL;
  return device->cuda.error_string(result, &reason) == 0 && reason ? reason : "unknown error";
}

static void kz_cuda_require(kz_thread *thread, int result) {
  if (result)
    kz_raise(thread, "toolchain_missing", -1, "CUDA has no usable device: %s (error %d)",
             kz_cuda_reason(thread->context->device, result), result);
}

// The driver has threads of its own, so it is never closed.
static void kz_cuda_open(kz_thread *thread, kz_cuda_driver *cuda) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW), *symbol;
  if (!library) kz_raise(thread, "toolchain_missing", -1, "the NVIDIA driver is not installed: %s", dlerror());
#define KZ_CUDA_FIND(field, name, ...)                                                                                 \
  if (!(symbol = dlsym(library, name)))                                                                                \
    kz_raise(thread, "toolchain_missing", -1, "the NVIDIA driver is too old: it lacks %s", name);                      \
  memcpy(&cuda->field, &symbol, sizeof symbol);
  KZ_CUDA_FUNCTIONS(KZ_CUDA_FIND)
}

static int kz_cuda_attribute(kz_thread *thread, int attribute) {
  kz_device *device = thread->context->device;
  int value = 0;
  kz_cuda_require(thread, device->cuda.device_attribute(&value, attribute, device->id));
  return value;
}

static void kz_cuda_find_device(kz_thread *thread, kz_device *device) {
  const char *wanted = thread->context->config.device ? thread->context->config.device : "";
  int count = 0;
  kz_cuda_require(thread, device->cuda.device_count(&count));
  for (int ordinal = 0; ordinal < count; ordinal++) {
    char number[16];
    snprintf(number, sizeof number, "#%d", ordinal);
    kz_cuda_require(thread, device->cuda.device_get(&device->id, ordinal));
    kz_cuda_require(thread, device->cuda.device_name(device->info.name, sizeof device->info.name, device->id));
    if (strcmp(wanted, number) == 0 || strstr(device->info.name, wanted)) return;
  }
  kz_raise(thread, "toolchain_missing", -1, "none of the %d CUDA devices matches \"%s\"", count, wanted);
}

kz_device *kz_cuda_choose(kz_thread *thread) {
  kz_context *context = thread->context;
  if (!context->device) context->device = kz_record(thread, 1, sizeof *context->device);
  kz_device *device = context->device;
  if (device->chosen) return device;
  size_t memory_bytes = 0;
  kz_cuda_open(thread, &device->cuda);
  kz_cuda_require(thread, device->cuda.init(0));
  kz_cuda_find_device(thread, device);
  kz_cuda_require(thread, device->cuda.driver_version(&device->info.driver_version));
  kz_cuda_require(thread, device->cuda.device_memory(&memory_bytes, device->id));
  device->info.memory_bytes = (kz_int)memory_bytes;
  device->info.architecture =
      10 * kz_cuda_attribute(thread, KZ_CUDA_CAPABILITY_MAJOR) + kz_cuda_attribute(thread, KZ_CUDA_CAPABILITY_MINOR);
  device->threads = (kz_int)kz_cuda_attribute(thread, KZ_CUDA_MULTIPROCESSORS) *
                    kz_cuda_attribute(thread, KZ_CUDA_THREADS_PER_MULTIPROCESSOR);
  device->shared_bytes = kz_cuda_attribute(thread, KZ_CUDA_SHARED_OPT_IN);
  device->chosen = 1;
  return device;
}

static void kz_describe_body(kz_thread *thread, void *info) { *(kz_device_info *)info = kz_cuda_choose(thread)->info; }

int kz_describe_device(kz_context *context, kz_device_info *info) {
  return kz_attempt(context, NULL, kz_describe_body, info);
}

kz_int kz_device_threads(kz_call *call) { return ((kz_thread *)call)->context->device->threads; }

kz_int kz_device_shared_bytes(kz_call *call) { return ((kz_thread *)call)->context->device->shared_bytes; }
