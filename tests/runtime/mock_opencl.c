// A stand-in for libOpenCL.so.1, for what PoCL cannot show. Its kernels do nothing.
//
// It has a CPU without f64 and then two GPUs, which run smaller blocks than they claim. It finds room for a buffer only
// at its first use, and has half the memory that it claims. Misuse or a leak aborts.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define MEMORY_BYTES (128 << 20)
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "mock OpenCL: %s\n", #condition), abort()))
#define QUERY unsigned name, size_t room, void *answer, size_t *size
#define ANSWER(type, ...) give((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), room, answer, size)
#define ANSWER_TEXT(text) give(text, strlen(text) + 1, room, answer, size)
#define EVENTS unsigned count, void *events, void **event

typedef struct {
  const char *name, *extensions;
  int platform;
  uint64_t type;
  size_t block;
} device;

typedef struct {
  char *data;
  size_t bytes;
} object;

static char platforms[][16] = {"Plain", "Vacant", "NVIDIA CUDA"};
static device devices[] = {{"Small CPU", "cl_khr_fp64_not cl_khr_icd", 0, 2, 48},
                           {"First GPU", "cl_khr_icd  cl_khr_fp64", 2, 4, 1024},
                           {"Second GPU", "cl_khr_fp64", 2, 4, 1024}};
static size_t allocated, objects;

static int give(const void *value, size_t bytes, size_t room, void *answer, size_t *size) {
  REQUIRE(!answer || room >= bytes);
  if (answer) memcpy(answer, value, bytes);
  if (size) *size = bytes;
  return 0;
}

static object *make(size_t bytes, int *error) {
  object *made = calloc(1, sizeof *made);
  REQUIRE(made);
  made->bytes = bytes;
  objects++;
  return *error = 0, made;
}

static int release(object *made) {
  if (made->data) allocated -= made->bytes;
  free(made->data);
  free(made);
  objects--;
  return 0;
}

static int place(object *buffer) {
  if (buffer->data) return 0;
  if (buffer->bytes > MEMORY_BYTES - allocated) return -4;
  allocated += buffer->bytes;
  buffer->data = calloc(1, buffer->bytes);
  return 0;
}

int clGetPlatformIDs(unsigned room, char **found, unsigned *count) {
  for (*count = 0; *count < 3; ++*count) found[*count] = platforms[*count];
  return 0;
}

int clGetPlatformInfo(const char *platform, QUERY) { return ANSWER_TEXT(platform); }

int clGetDeviceIDs(const char *platform, uint64_t type, unsigned room, device **found, unsigned *count) {
  *count = 0;
  for (int k = 0; k < 3; k++)
    if (platforms[devices[k].platform] == platform) found[(*count)++] = &devices[k];
  return *count ? 0 : -1;
}

int clGetDeviceInfo(const device *id, QUERY) {
  switch (name) {
  case 0x1000: return ANSWER(uint64_t, id->type);
  case 0x1002: return ANSWER(unsigned, 10);
  case 0x1004: return ANSWER(size_t, id->block);
  case 0x1005: return ANSWER(size_t, id->block, id->block, id->block);
  case 0x1010:
  case 0x101F: return ANSWER(uint64_t, 2 * MEMORY_BYTES);
  case 0x101B: return ANSWER(uint64_t, 0);
  case 0x1023: return ANSWER(uint64_t, 48 << 10);
  case 0x102B: return ANSWER_TEXT(id->name);
  case 0x102D: return ANSWER_TEXT("1.0");
  case 0x1030: return ANSWER_TEXT(id->extensions);
  case 0x1031: return ANSWER(void *, platforms[id->platform]);
  default: return -30;
  }
}

void *clCreateContext(void *properties, unsigned count, void *ids, void *notify, void *data, int *error) {
  return make(0, error);
}

int clReleaseContext(object *context) {
  REQUIRE(objects == 1);
  return release(context);
}

void *clCreateCommandQueue(void *context, void *id, uint64_t properties, int *error) { return make(0, error); }
int clReleaseCommandQueue(object *queue) { return release(queue); }
int clFinish(void *queue) { return 0; }

void *clCreateBuffer(void *context, uint64_t flags, size_t bytes, void *from, int *error) {
  REQUIRE(bytes > 0 && bytes % 4 == 0);
  return make(bytes, error);
}
int clReleaseMemObject(object *buffer) { return release(buffer); }

void *clEnqueueMapBuffer(void *queue, object *buffer, unsigned blocks, uint64_t flags, size_t offset, size_t bytes,
                         EVENTS, int *error) {
  return *error = place(buffer), buffer->data;
}
int clEnqueueUnmapMemObject(void *queue, object *buffer, void *mapped, EVENTS) { return 0; }

int clEnqueueWriteBuffer(void *queue, object *buffer, unsigned blocks, size_t offset, size_t bytes, const void *from,
                         EVENTS) {
  REQUIRE(bytes > 0 && offset + bytes <= buffer->bytes);
  return place(buffer) ? -4 : give(from, bytes, bytes, buffer->data + offset, NULL);
}

int clEnqueueReadBuffer(void *queue, object *buffer, unsigned blocks, size_t offset, size_t bytes, void *to, EVENTS) {
  REQUIRE(bytes > 0 && offset + bytes <= buffer->bytes && buffer->data);
  return give(buffer->data + offset, bytes, bytes, to, NULL);
}

void *clCreateProgramWithSource(void *context, unsigned count, void *texts, void *lengths, int *error) {
  return make(0, error);
}

// No device here rounds a division correctly, so none takes the option for that.
int clBuildProgram(void *program, unsigned count, void *ids, const char *options, void *notify, void *data) {
  return strstr(options, "correctly-rounded") ? -43 : 0;
}
int clReleaseProgram(object *program) { return release(program); }

void *clCreateKernel(void *program, const char *name, int *error) { return make(0, error); }
int clGetKernelWorkGroupInfo(void *kernel, void *id, QUERY) { return ANSWER(uint64_t, name == 0x11B0 ? 300 : 1); }
int clReleaseKernel(object *kernel) { return release(kernel); }

int clSetKernelArg(void *kernel, unsigned index, size_t bytes, object **value) {
  REQUIRE(index == 2 ? !value && bytes >= 16 && bytes < 48 << 10 : bytes == 8);
  REQUIRE(index != 3 || (*value)->data);
  return 0;
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned rank, void *offset, const size_t *global,
                           const size_t *local, EVENTS) {
  for (unsigned axis = 0; axis < rank; axis++) REQUIRE(global[axis] > 0 && global[axis] % local[axis] == 0);
  return 0;
}

#define UNUSED(name)                                                                                                   \
  int name(void) { abort(); }
UNUSED(clRetainContext)
UNUSED(clGetCommandQueueInfo)
UNUSED(clRetainCommandQueue)
UNUSED(clEnqueueCopyBuffer)
UNUSED(clCreateProgramWithBinary)
UNUSED(clGetProgramBuildInfo)
UNUSED(clGetProgramInfo)
UNUSED(clGetEventProfilingInfo)
UNUSED(clReleaseEvent)
