// A stand-in for libcuda.so.1, with the kernels of device_program.c built in.
//
// It is as unkind as the driver may be: work runs only when someone waits, the host cannot use device addresses, and
// misuse or a leak aborts.
#include "device_state.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned long long address;
typedef long long number;

#define DEVICE_BIT (1ull << 62)
#define MEMORY_BYTES (128 << 20)
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "mock CUDA: %s\n", #condition), abort()))

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, NOT_FOUND = 500, NOT_READY = 600, BAD_ADDRESS = 700 };

typedef struct work work;
typedef struct {
  const char *name;
  void (*run)(const work *);
  int shared_bytes;
} function;
struct work {
  void (*run)(const work *);
  void *to;
  const void *from;
  size_t bytes;
  unsigned blocks;
  // Each kernel takes the state, an array and a number.
  address arguments[3];
};

static __thread int current;
static int fault, resources, queued, ticks;
static size_t allocated;
static work queue[1 << 16];

static void *host(address at) {
  REQUIRE(at & DEVICE_BIT);
  return (void *)(uintptr_t)(at & ~DEVICE_BIT);
}

static int enqueue(work next) {
  REQUIRE(current && queued < 1 << 16);
  queue[queued++] = next;
  return fault;
}

static void count_up(const work *launch) {
  number *xs = host(launch->arguments[1]);
  for (unsigned k = 0; k < launch->blocks; k++) xs[k] = k;
}

static void at_most(const work *launch) {
  kz_device_state *state = host(launch->arguments[0]);
  kz_device_outcome *outcome = host((uintptr_t)state->outcome);
  number *xs = host(launch->arguments[1]), most = (number)launch->arguments[2];
  for (unsigned k = 0; k < launch->blocks; k++)
    if (xs[k] > most && state->claimed++ == 0) *outcome = (kz_device_outcome){1, 0, {xs[k], most}};
}

// Adds its number of blocks to the first element, and takes so many bytes for each block.
static void greedy(const work *launch) {
  kz_device_state *state = host(launch->arguments[0]);
  *(number *)host(launch->arguments[1]) += launch->blocks;
  REQUIRE(state->arena_used == 0 && (uintptr_t)state->arena % 16 == 0);
  state->arena_used = launch->blocks * launch->arguments[2];
  if (state->arena_used <= state->arena_bytes) memset(host((uintptr_t)state->arena), 1, state->arena_used);
  else *(kz_device_outcome *)host((uintptr_t)state->outcome) = (kz_device_outcome){1, 1, {0}};
}

static void wild(const work *launch) { fault = launch ? BAD_ADDRESS : 0; }

static function functions[] = {
    {"count_up", count_up, 0}, {"at_most", at_most, 0}, {"greedy", greedy, 0}, {"wild", wild, 0}};

static void copy(const work *next) {
  REQUIRE(next->bytes > 0);
  memcpy(next->to, next->from, next->bytes);
}

static void stamp(const work *next) { *(int *)next->to = ++ticks; }

static int acquire(void **handle, size_t bytes) {
  REQUIRE(current);
  *handle = calloc(1, bytes);
  resources++;
  return 0;
}

static int release(void *handle) {
  REQUIRE(current && (queued == 0 || fault));
  free(handle);
  resources--;
  return 0;
}

int cuInit(unsigned flags) { return flags ? INVALID_VALUE : getenv("CUDA_MOCK_NO_DEVICE") ? 100 : 0; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuGetErrorString(int error, const char **text) {
  return *text = error == BAD_ADDRESS ? "illegal address" : "error", 0;
}
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int room, int device) { return snprintf(name, room, "Mock GPU %d", device), 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = MEMORY_BYTES, device; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  static const int values[128] = {[16] = 132, [39] = 2048, [75] = 9, [76] = 0, [97] = 232448};
  return *value = values[attribute], device;
}

int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &resources, device; }
int cuCtxSetCurrent(void *context) { return current = context == &resources, 0; }

int cuDevicePrimaryCtxRelease_v2(int device) {
  REQUIRE(resources == 0);
  return device;
}

int cuStreamCreate(void **stream, unsigned flags) { return acquire(stream, 1 + flags); }
int cuStreamDestroy_v2(void *stream) { return release(stream); }

int cuStreamSynchronize(void *stream) {
  REQUIRE(current && stream);
  for (int k = 0; k < queued && !fault; k++) queue[k].run(&queue[k]);
  queued = 0;
  return fault;
}

int cuModuleLoadData(void **module, const void *image) {
  int known = strcmp(image, "mock") == 0 || strncmp(image, "\177ELF", 4) == 0 || strstr(image, ".target sm_90");
  return known ? acquire(module, 1) : INVALID_IMAGE;
}
int cuModuleUnload(void *module) { return release(module); }

int cuModuleGetFunction(function **found, void *module, const char *name) {
  for (int k = 0; module && k < 4; k++)
    if (strcmp(functions[k].name, name) == 0) return *found = &functions[k], 0;
  return NOT_FOUND;
}

int cuFuncGetAttribute(int *value, int attribute, function *kernel) {
  return *value = kernel->run == greedy ? 640 : 1024, attribute;
}

int cuFuncSetAttribute(function *kernel, int attribute, int value) {
  return kernel->shared_bytes = value, attribute == 8 ? 0 : INVALID_VALUE;
}

int cuLaunchKernel(function *kernel, unsigned x, unsigned y, unsigned z, unsigned tx, unsigned ty, unsigned tz,
                   unsigned shared_bytes, void *stream, address **arguments, void **extra) {
  REQUIRE(x && y && z && tx && ty && tz && stream && !extra);
  if (shared_bytes > 48 << 10 && (int)shared_bytes > kernel->shared_bytes) return INVALID_VALUE;
  return enqueue((work){kernel->run, .blocks = x, .arguments = {*arguments[0], *arguments[1], *arguments[2]}});
}

// The size is kept before the memory.
int cuMemAlloc_v2(address *at, size_t bytes) {
  REQUIRE(bytes > 0);
  if (fault || bytes > MEMORY_BYTES - allocated) return fault ? fault : OUT_OF_MEMORY;
  void *memory;
  acquire(&memory, bytes + 16);
  allocated += *(size_t *)memory = bytes;
  return *at = ((uintptr_t)memory + 16) | DEVICE_BIT, 0;
}

int cuMemAllocManaged(address *at, size_t bytes, unsigned flags) {
  REQUIRE(flags == 1);
  fprintf(stderr, "mock: %zu managed bytes\n", bytes);
  return cuMemAlloc_v2(at, bytes);
}

int cuMemFree_v2(address at) {
  allocated -= *(size_t *)host(at - 16);
  return release(host(at - 16));
}

int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
  return flags & 2 ? acquire(memory, bytes) : INVALID_VALUE;
}
int cuMemFreeHost(void *memory) { return release(memory); }
int cuMemHostGetDevicePointer_v2(address *at, void *memory, unsigned flags) {
  return *at = (uintptr_t)memory | DEVICE_BIT, flags;
}

int cuMemcpyHtoDAsync_v2(address to, const void *from, size_t bytes, void *stream) {
  return stream ? enqueue((work){copy, host(to), from, .bytes = bytes}) : INVALID_VALUE;
}

int cuMemcpyDtoHAsync_v2(void *to, address from, size_t bytes, void *stream) {
  return stream ? enqueue((work){copy, to, host(from), .bytes = bytes}) : INVALID_VALUE;
}

int cuMemcpyDtoDAsync_v2(address to, address from, size_t bytes, void *stream) {
  return cuMemcpyDtoHAsync_v2(host(to), from, bytes, stream);
}

int cuEventCreate(void **event, unsigned flags) { return acquire(event, sizeof(int) + flags); }
int cuEventDestroy_v2(void *event) { return release(event); }
int cuEventRecord(int *event, void *stream) {
  return *event = 0, stream ? enqueue((work){stamp, .to = event}) : INVALID_VALUE;
}

// Everything takes a millisecond.
int cuEventElapsedTime(float *milliseconds, int *start, int *stop) {
  return *milliseconds = (float)(*stop - *start), *start && *stop ? 0 : NOT_READY;
}
