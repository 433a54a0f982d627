// OpenCL 1.2 is found at run time, so its interface is declared here.
#ifndef KZ_OPENCL_DRIVER_H
#define KZ_OPENCL_DRIVER_H

#include "device.h"

// Handles are plain pointers, enums are unsigned, and bit fields are uint64_t. Each is a result, a field, its symbol,
// and its parameters.
#define KZ_CL_QUERY unsigned, size_t, void *, size_t *
#define KZ_CL_EVENTS unsigned, void *const *, void **
#define KZ_CL_FUNCTIONS(F)                                                                                             \
  F(int, platforms, "clGetPlatformIDs", unsigned, void **, unsigned *)                                                 \
  F(int, platform_info, "clGetPlatformInfo", void *, KZ_CL_QUERY)                                                      \
  F(int, devices, "clGetDeviceIDs", void *, uint64_t, unsigned, void **, unsigned *)                                   \
  F(int, device_info, "clGetDeviceInfo", void *, KZ_CL_QUERY)                                                          \
  F(void *, context_create, "clCreateContext", const intptr_t *, unsigned, void *const *, void (*)(void), void *,      \
    int *)                                                                                                             \
  F(int, context_retain, "clRetainContext", void *)                                                                    \
  F(int, context_release, "clReleaseContext", void *)                                                                  \
  F(void *, queue_create, "clCreateCommandQueue", void *, void *, uint64_t, int *)                                     \
  F(int, queue_info, "clGetCommandQueueInfo", void *, KZ_CL_QUERY)                                                     \
  F(int, queue_retain, "clRetainCommandQueue", void *)                                                                 \
  F(int, queue_release, "clReleaseCommandQueue", void *)                                                               \
  F(int, finish, "clFinish", void *)                                                                                   \
  F(void *, buffer_create, "clCreateBuffer", void *, uint64_t, size_t, void *, int *)                                  \
  F(int, buffer_release, "clReleaseMemObject", void *)                                                                 \
  F(void *, map, "clEnqueueMapBuffer", void *, void *, unsigned, uint64_t, size_t, size_t, KZ_CL_EVENTS, int *)        \
  F(int, unmap, "clEnqueueUnmapMemObject", void *, void *, void *, KZ_CL_EVENTS)                                       \
  F(int, copy_in, "clEnqueueWriteBuffer", void *, void *, unsigned, size_t, size_t, const void *, KZ_CL_EVENTS)        \
  F(int, copy_out, "clEnqueueReadBuffer", void *, const void *, unsigned, size_t, size_t, void *, KZ_CL_EVENTS)        \
  F(int, copy_within, "clEnqueueCopyBuffer", void *, const void *, void *, size_t, size_t, size_t, KZ_CL_EVENTS)       \
  F(void *, from_source, "clCreateProgramWithSource", void *, unsigned, char **, const size_t *, int *)                \
  F(void *, from_binary, "clCreateProgramWithBinary", void *, unsigned, void *const *, const size_t *, char **, int *, \
    int *)                                                                                                             \
  F(int, build, "clBuildProgram", void *, unsigned, void *const *, const char *, void (*)(void), void *)               \
  F(int, build_info, "clGetProgramBuildInfo", void *, void *, KZ_CL_QUERY)                                             \
  F(int, program_info, "clGetProgramInfo", void *, KZ_CL_QUERY)                                                        \
  F(int, program_release, "clReleaseProgram", void *)                                                                  \
  F(void *, kernel_create, "clCreateKernel", void *, const char *, int *)                                              \
  F(int, kernel_info, "clGetKernelWorkGroupInfo", void *, void *, KZ_CL_QUERY)                                         \
  F(int, kernel_release, "clReleaseKernel", void *)                                                                    \
  F(int, set_argument, "clSetKernelArg", void *, unsigned, size_t, const void *)                                       \
  F(int, launch, "clEnqueueNDRangeKernel", void *, void *, unsigned, const size_t *, const size_t *, const size_t *,   \
    KZ_CL_EVENTS)                                                                                                      \
  F(int, event_info, "clGetEventProfilingInfo", void *, KZ_CL_QUERY)                                                   \
  F(int, event_release, "clReleaseEvent", void *)

#define KZ_CL_FIELD(result, field, symbol, ...) result (*field)(__VA_ARGS__);
typedef struct {
  KZ_CL_FUNCTIONS(KZ_CL_FIELD)
} kz_cl_functions;

// Each is OpenCL's constant of the same name after KZ_.
enum {
  KZ_CL_DEVICE_TYPE_GPU = 4,
  KZ_CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1,
  KZ_CL_QUEUE_PROFILING_ENABLE = 2,
  KZ_CL_MEM_READ_WRITE = 1,
  KZ_CL_MEM_ALLOC_HOST_PTR = 16,
  KZ_CL_MAP_READ = 1,
  KZ_CL_MAP_WRITE = 2,
  KZ_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 128,
  KZ_CL_PLATFORM_NAME = 0x0902,
  KZ_CL_DEVICE_TYPE = 0x1000,
  KZ_CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
  KZ_CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
  KZ_CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
  KZ_CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
  KZ_CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
  KZ_CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
  KZ_CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
  KZ_CL_DEVICE_NAME = 0x102B,
  KZ_CL_DRIVER_VERSION = 0x102D,
  KZ_CL_DEVICE_EXTENSIONS = 0x1030,
  KZ_CL_DEVICE_PLATFORM = 0x1031,
  KZ_CL_CONTEXT_PLATFORM = 0x1084,
  KZ_CL_QUEUE_CONTEXT = 0x1090,
  KZ_CL_QUEUE_DEVICE = 0x1091,
  KZ_CL_QUEUE_PROPERTIES = 0x1093,
  KZ_CL_PROGRAM_NUM_DEVICES = 0x1162,
  KZ_CL_PROGRAM_DEVICES = 0x1163,
  KZ_CL_PROGRAM_BINARY_SIZES = 0x1165,
  KZ_CL_PROGRAM_BINARIES = 0x1166,
  KZ_CL_PROGRAM_BUILD_LOG = 0x1183,
  KZ_CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
  KZ_CL_KERNEL_LOCAL_MEM_SIZE = 0x11B2,
  KZ_CL_PROFILING_COMMAND_START = 0x1282,
  KZ_CL_PROFILING_COMMAND_END = 0x1283,
};

#define KZ_CL_MOST_DEVICES 256

typedef struct {
  kz_device device;
  kz_cl_functions call;
  void *devices[KZ_CL_MOST_DEVICES], *id, *platform, *context;
  // Profiling slows a queue, so timed work has one of its own. Only `current` ever has work.
  void *timed_queue, *current;
  // The buffer behind `pinned`, and the arena of the next kernel that allocates.
  void *staging, *arena;
  // The kernel last prepared may write to the state, and one that may has been launched since that was read.
  int writes_state, state_changed;
  int rounds_correctly;
} kz_opencl;

#pragma GCC visibility push(hidden)

// opencl_devices.c
const char *kz_cl_reason(const kz_device *, int error);
int kz_cl_open(kz_thread *);
void kz_cl_select(kz_thread *, int position);
void kz_cl_inspect(kz_thread *);
void kz_cl_admit(kz_thread *, const char *source);

// opencl_code.c
int kz_cl_load(kz_thread *, kz_module *, kz_bytes binary);
void kz_cl_build(kz_thread *, kz_module *, kz_bytes source, kz_bytes *binary);
void kz_cl_unload(kz_device *, kz_module *);
kz_int kz_cl_kernel_threads(kz_thread *, kz_int wanted);
void kz_cl_prepare(kz_thread *, int kernel, kz_int shared_bytes, void **arguments);

#pragma GCC visibility pop

#endif
