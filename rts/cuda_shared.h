// What the CUDA parts of the runtime share. The driver is found at run time, so its interface is declared here.
#ifndef KZ_CUDA_SHARED_H
#define KZ_CUDA_SHARED_H

#include "internal.h"

#include "device_state.h"

// CUdeviceptr. The driver's handles are plain pointers, and its results, devices and enums are ints.
typedef unsigned long long kz_address;

// Each is a field, its symbol, and its parameters.
#define KZ_CUDA_FUNCTIONS(F)                                                                                           \
  F(init, "cuInit", unsigned)                                                                                          \
  F(driver_version, "cuDriverGetVersion", int *)                                                                       \
  F(error_string, "cuGetErrorString", int, const char **)                                                              \
  F(device_count, "cuDeviceGetCount", int *)                                                                           \
  F(device_get, "cuDeviceGet", int *, int)                                                                             \
  F(device_name, "cuDeviceGetName", char *, int, int)                                                                  \
  F(device_attribute, "cuDeviceGetAttribute", int *, int, int)                                                         \
  F(device_memory, "cuDeviceTotalMem_v2", size_t *, int)                                                               \
  F(context_retain, "cuDevicePrimaryCtxRetain", void **, int)                                                          \
  F(context_release, "cuDevicePrimaryCtxRelease_v2", int)                                                              \
  F(context_set, "cuCtxSetCurrent", void *)                                                                            \
  F(stream_create, "cuStreamCreate", void **, unsigned)                                                                \
  F(stream_wait, "cuStreamSynchronize", void *)                                                                        \
  F(stream_destroy, "cuStreamDestroy_v2", void *)                                                                      \
  F(module_load, "cuModuleLoadData", void **, const void *)                                                            \
  F(module_unload, "cuModuleUnload", void *)                                                                           \
  F(module_function, "cuModuleGetFunction", void **, void *, const char *)                                             \
  F(function_set, "cuFuncSetAttribute", void *, int, int)                                                              \
  F(launch, "cuLaunchKernel", void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,    \
    void **, void **)                                                                                                  \
  F(memory_alloc, "cuMemAlloc_v2", kz_address *, size_t)                                                               \
  F(memory_free, "cuMemFree_v2", kz_address)                                                                           \
  F(host_alloc, "cuMemHostAlloc", void **, size_t, unsigned)                                                           \
  F(host_free, "cuMemFreeHost", void *)                                                                                \
  F(host_address, "cuMemHostGetDevicePointer_v2", kz_address *, void *, unsigned)                                      \
  F(copy_in, "cuMemcpyHtoDAsync_v2", kz_address, const void *, size_t, void *)                                         \
  F(copy_out, "cuMemcpyDtoHAsync_v2", void *, kz_address, size_t, void *)                                              \
  F(copy_within, "cuMemcpyDtoDAsync_v2", kz_address, kz_address, size_t, void *)                                       \
  F(event_create, "cuEventCreate", void **, unsigned)                                                                  \
  F(event_record, "cuEventRecord", void *, void *)                                                                     \
  F(event_elapsed, "cuEventElapsedTime", float *, void *, void *)                                                      \
  F(event_destroy, "cuEventDestroy_v2", void *)

#define KZ_CUDA_FIELD(field, symbol, ...) int (*field)(__VA_ARGS__);
typedef struct {
  KZ_CUDA_FUNCTIONS(KZ_CUDA_FIELD)
} kz_cuda_driver;

enum {
  KZ_CUDA_OUT_OF_MEMORY = 2,
  KZ_CUDA_STREAM_NON_BLOCKING = 1,
  KZ_CUDA_HOST_MAPPED = 2,
  KZ_CUDA_FUNCTION_DYNAMIC_SHARED = 8,
  KZ_CUDA_MULTIPROCESSORS = 16,
  KZ_CUDA_THREADS_PER_MULTIPROCESSOR = 39,
  KZ_CUDA_CAPABILITY_MAJOR = 75,
  KZ_CUDA_CAPABILITY_MINOR = 76,
  KZ_CUDA_SHARED_OPT_IN = 97,
};

#define KZ_STAGED_BYTES (64 << 10)
#define KZ_TIMERS 256

// Host memory that the device can reach.
typedef struct {
  char read[KZ_STAGED_BYTES];
  // Filled from the front by writes that may still be under way.
  char written[4 * KZ_STAGED_BYTES];
  kz_device_outcome outcome;
} kz_pinned;

typedef struct {
  void *start, *stop;
  const char *name;
  int site;
} kz_timer;

struct kz_device {
  kz_cuda_driver cuda;
  // How far it has come: a device is chosen, its context is ready, it has had a fault that lasts.
  int chosen, ready, broken;
  int id;
  kz_device_info info;
  kz_int threads, shared_bytes;
  void *context, *stream;
  kz_pinned *pinned;
  kz_int written_bytes;
  // The kz_device_state, and the device's address of the outcome.
  kz_address state, outcome;
  // Work was given since the last wait, and among it a kernel that may fail a check.
  int busy, unchecked;
  // The kernel that a fault is most likely due to, or null.
  const kz_kernel *last_kernel;
  kz_timer timers[KZ_TIMERS];
  int timer_count;
};

#pragma GCC visibility push(hidden)

// cuda_driver.c
kz_device *kz_cuda_choose(kz_thread *);
const char *kz_cuda_reason(const kz_device *, int result);

// cuda_device.c
// Fails unless the result is success. `doing` completes "cannot".
void kz_cuda_check(kz_thread *, int result, const char *doing, int site);
// Waits for all work, but does not look at the outcome.
void kz_cuda_wait(kz_thread *);
// Fails if the last kernel failed a check.
void kz_cuda_settle(kz_thread *);
// Clears the outcome, and gives the next kernel this arena.
void kz_cuda_reset_state(kz_thread *, void *arena, kz_int arena_bytes);
// Around each piece of work.
void kz_cuda_begin(kz_thread *, const char *name, int site);
void kz_cuda_end(kz_thread *);

#pragma GCC visibility pop

#endif
