// The CUDA driver is found at run time, so its interface is declared here.
#ifndef KZ_CUDA_DRIVER_H
#define KZ_CUDA_DRIVER_H

#include "device.h"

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
  F(function_get, "cuFuncGetAttribute", int *, int, void *)                                                            \
  F(function_set, "cuFuncSetAttribute", void *, int, int)                                                              \
  F(launch, "cuLaunchKernel", void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,    \
    void **, void **)                                                                                                  \
  F(memory_alloc, "cuMemAlloc_v2", kz_address *, size_t)                                                               \
  F(managed_alloc, "cuMemAllocManaged", kz_address *, size_t, unsigned)                                                \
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
} kz_cuda_functions;

enum {
  KZ_CUDA_OUT_OF_MEMORY = 2,
  KZ_CUDA_STREAM_NON_BLOCKING = 1,
  KZ_CUDA_HOST_MAPPED = 2,
  KZ_CUDA_ATTACH_GLOBAL = 1,
  KZ_CUDA_FUNCTION_MOST_THREADS = 0,
  KZ_CUDA_FUNCTION_DYNAMIC_SHARED = 8,
  KZ_CUDA_MULTIPROCESSORS = 16,
  KZ_CUDA_THREADS_PER_MULTIPROCESSOR = 39,
  KZ_CUDA_CAPABILITY_MAJOR = 75,
  KZ_CUDA_CAPABILITY_MINOR = 76,
  KZ_CUDA_SHARED_OPT_IN = 97,
};

typedef struct {
  kz_device device;
  kz_cuda_functions call;
  int id, managed;
  void *context;
  // The device's address of the pinned outcome.
  kz_address outcome;
} kz_cuda;

#pragma GCC visibility push(hidden)

// cuda_code.c
int kz_cuda_load(kz_thread *, kz_module *, kz_bytes binary);
void kz_cuda_build(kz_thread *, kz_module *, kz_bytes source, kz_bytes *binary);
void kz_cuda_unload(kz_device *, kz_module *);
kz_int kz_cuda_kernel_threads(kz_thread *, kz_int wanted);
void kz_cuda_prepare(kz_thread *, int kernel, kz_int shared_bytes, void **arguments);

#pragma GCC visibility pop

#endif
