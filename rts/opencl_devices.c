// Finding OpenCL and its devices, and learning what each can do.
#include "opencl_driver.h"

#include <dlfcn.h>

// Drivers take a little local memory for themselves, and to align a kernel's.
#define KZ_CL_RESERVED_SHARED_BYTES 64
// Kernels count the arena in 32 bits, which must have room for requests that do not fit.
#define KZ_CL_MOST_ARENA_BYTES ((kz_int)16 << 30)

// The first row that matches counts. A size of 0 leaves the program's own, which suits a large GPU.
static const struct {
  const char *platform;
  int is_gpu;
  kz_int threads_per_unit, block_size, tile_size, reg_tile_size;
} kz_cl_heuristics[] = {
    {"NVIDIA", 1, 2048, 0, 0, 0},
    {"AMD", 1, 2048, 0, 0, 0},
    // Intel counts each execution unit, with its few hardware threads, as a compute unit.
    {"Intel", 1, 128, 128, 8, 0},
    {"", 1, 1024, 128, 8, 0},
    // A core runs a block as a loop, so a few small blocks for each are enough.
    {"", 0, 128, 32, 8, 0},
};

const char *kz_cl_reason(const kz_device *device, int error) {
  (void)device;
  switch (error) {
  case -1: return "no device was found";
  case -2: return "the device is not available";
  case -3: return "the device has no compiler";
  case -4: return "the device is out of memory";
  case -5: return "the device is out of resources";
  case -6: return "the host is out of memory";
  case -8: return "the ranges overlap";
  case -11: return "the build failed";
  case -30: return "a value is invalid";
  case -36: return "the command queue is invalid";
  case -38: return "a buffer is invalid";
  case -42: return "the binary is invalid";
  case -43: return "the build options are invalid";
  case -46: return "there is no kernel of that name";
  case -49:
  case -50:
  case -51:
  case -52: return "the arguments do not suit the kernel";
  case -54:
  case -55: return "the block size does not suit the kernel";
  case -61: return "the buffer size is invalid";
  case -1001: return "no OpenCL driver is installed";
  default: return "the driver refused";
  }
}

static void kz_cl_adopt_queue(kz_thread *thread, kz_opencl *cl, void *queue) {
  uint64_t properties = 0;
  kz_device_require(thread, cl->call.queue_info(queue, KZ_CL_QUEUE_DEVICE, sizeof(void *), cl->devices, NULL));
  kz_device_require(thread, cl->call.queue_info(queue, KZ_CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
  if (properties & KZ_CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    kz_raise(thread, "bad_request", -1, "the command queue must run its work in order");
}

// Drivers have threads of their own, so the library is never closed.
int kz_cl_open(kz_thread *thread) {
  kz_opencl *cl = (kz_opencl *)thread->context->device;
  // One that the process already has comes first: a caller's queue belongs to it, and checkers are preloaded.
  void *library = dlopen(NULL, RTLD_NOW);
  if (!library || !dlsym(library, "clGetPlatformIDs")) library = dlopen("libOpenCL.so.1", RTLD_NOW);
  if (!library) kz_raise(thread, "toolchain_missing", -1, "OpenCL is not installed: %s", dlerror());
#define KZ_CL_FIND(result, field, name, ...) kz_find_function(thread, library, "OpenCL", name, &cl->call.field);
  KZ_CL_FUNCTIONS(KZ_CL_FIND)
  if (thread->context->config.queue) {
    kz_cl_adopt_queue(thread, cl, thread->context->config.queue);
    return 1;
  }
  void *platforms[KZ_CL_MOST_DEVICES];
  unsigned platform_count = 0, count = 0, found;
  kz_device_require(thread, cl->call.platforms(KZ_CL_MOST_DEVICES, platforms, &platform_count));
  // A platform whose hardware is absent gives an error.
  for (unsigned k = 0; k < kz_min(platform_count, KZ_CL_MOST_DEVICES) && count < KZ_CL_MOST_DEVICES; k++)
    if (cl->call.devices(platforms[k], UINT32_MAX, KZ_CL_MOST_DEVICES - count, cl->devices + count, &found) == 0)
      count = (unsigned)kz_min(count + found, KZ_CL_MOST_DEVICES);
  kz_device_require(thread, count ? 0 : -1);
  return (int)count;
}

static void kz_cl_ask(kz_thread *thread, unsigned question, void *answer, size_t room) {
  kz_opencl *cl = (kz_opencl *)thread->context->device;
  kz_device_require(thread, cl->call.device_info(cl->id, question, room, answer, NULL));
}

// Answers have 32 or 64 bits, and the host is little-endian.
static kz_int kz_cl_number(kz_thread *thread, unsigned question) {
  kz_int number = 0;
  kz_cl_ask(thread, question, &number, sizeof number);
  return number;
}

void kz_cl_select(kz_thread *thread, int position) {
  kz_opencl *cl = (kz_opencl *)thread->context->device;
  kz_device_info *info = &cl->device.info;
  cl->id = cl->devices[position];
  kz_cl_ask(thread, KZ_CL_DEVICE_NAME, info->name, sizeof info->name);
  kz_cl_ask(thread, KZ_CL_DEVICE_PLATFORM, &cl->platform, sizeof cl->platform);
  int error = cl->call.platform_info(cl->platform, KZ_CL_PLATFORM_NAME, sizeof info->platform, info->platform, NULL);
  kz_device_require(thread, error);
  info->is_gpu = (kz_cl_number(thread, KZ_CL_DEVICE_TYPE) & KZ_CL_DEVICE_TYPE_GPU) != 0;
}

void kz_cl_inspect(kz_thread *thread) {
  kz_device *device = thread->context->device;
  size_t axes[16];
  kz_cl_ask(thread, KZ_CL_DRIVER_VERSION, device->version, sizeof device->version);
  kz_cl_ask(thread, KZ_CL_DEVICE_MAX_WORK_ITEM_SIZES, axes, sizeof axes);
  for (int axis = 0; axis < 3; axis++) device->most_block_axes[axis] = (kz_int)axes[axis];
  device->least_block = 1;
  device->most_block = kz_cl_number(thread, KZ_CL_DEVICE_MAX_WORK_GROUP_SIZE);
  device->shared_bytes = kz_cl_number(thread, KZ_CL_DEVICE_LOCAL_MEM_SIZE) - KZ_CL_RESERVED_SHARED_BYTES;
  device->info.memory_bytes = kz_cl_number(thread, KZ_CL_DEVICE_GLOBAL_MEM_SIZE);
  device->most_arena_bytes = kz_min(kz_cl_number(thread, KZ_CL_DEVICE_MAX_MEM_ALLOC_SIZE), KZ_CL_MOST_ARENA_BYTES);
  ((kz_opencl *)device)->rounds_correctly =
      (kz_cl_number(thread, KZ_CL_DEVICE_SINGLE_FP_CONFIG) & KZ_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;

  int row = 0;
  while (kz_cl_heuristics[row].is_gpu != device->info.is_gpu ||
         !strstr(device->info.platform, kz_cl_heuristics[row].platform))
    row++;
  device->threads = kz_cl_number(thread, KZ_CL_DEVICE_MAX_COMPUTE_UNITS) * kz_cl_heuristics[row].threads_per_unit;
  device->block_size = kz_cl_heuristics[row].block_size;
  device->tile_size = kz_cl_heuristics[row].tile_size;
  device->reg_tile_size = kz_cl_heuristics[row].reg_tile_size;
}

// Finds the next word of a line, and gives its length.
static size_t kz_cl_word(const char **text) {
  *text += strspn(*text, " ,");
  return strcspn(*text, " ,\r\n");
}

static int kz_cl_has_word(const char *text, const char *word, size_t length) {
  for (size_t found; (found = kz_cl_word(&text)); text += found)
    if (found == length && memcmp(text, word, length) == 0) return 1;
  return 0;
}

void kz_cl_admit(kz_thread *thread, const char *source) {
  static const char mark[] = "// kenaz needs:";
  kz_opencl *cl = (kz_opencl *)thread->context->device;
  if (strncmp(source, mark, strlen(mark))) return;
  size_t room = 0;
  kz_device_require(thread, cl->call.device_info(cl->id, KZ_CL_DEVICE_EXTENSIONS, 0, NULL, &room));
  char *extensions = kz_temporary(thread, room).data;
  kz_cl_ask(thread, KZ_CL_DEVICE_EXTENSIONS, extensions, room);
  const char *need = source + strlen(mark);
  for (size_t length; (length = kz_cl_word(&need)); need += length) {
    if (kz_cl_has_word(extensions, need, length)) continue;
    const char *use = kz_cl_has_word("cl_khr_fp64", need, length) ? "f64"
                      : memmem(need, length, "int64", 5)          ? "64-bit atomics"
                                                                  : "an extension";
    kz_raise(thread, "unsupported", -1, "the program uses %s, which the device %s lacks (%.*s)", use,
             cl->device.info.name, (int)length, need);
  }
}
