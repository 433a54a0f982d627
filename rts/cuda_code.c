// CUDA modules and their kernels. A program comes with its binary, so NVRTC is loaded only if that will not do.
#include "cuda_driver.h"

#include <dlfcn.h>

// A block has 65536 registers, and no thread takes more than 255.
#define KZ_CUDA_SAFE_THREADS 256

int kz_cuda_load(kz_thread *thread, kz_module *module, kz_bytes binary) {
  void *code = NULL;
  int error = ((kz_cuda *)thread->context->device)->call.module_load(&code, binary.data);
  if (!error) module->device_code = code;
  return error;
}

void kz_cuda_unload(kz_device *device, kz_module *module) {
  ((kz_cuda *)device)->call.module_unload(module->device_code);
}

// Functions are looked up when first needed, since that is when the driver loads their code.
static void *kz_cuda_function(kz_thread *thread, int index) {
  kz_cuda *cuda = (kz_cuda *)thread->context->device;
  const kz_kernel *kernel = &thread->module->program->kernels[index];
  kz_kernel_state *state = &thread->module->kernels[index];
  if (!state->function) {
    void *function;
    int error = cuda->call.module_function(&function, thread->module->device_code, kernel->symbol);
    kz_device_check(thread, error, "find a kernel", kernel->site);
    state->function = function;
  }
  return state->function;
}

void kz_cuda_prepare(kz_thread *thread, int index, kz_int shared_bytes, void **arguments) {
  (void)arguments;
  kz_cuda *cuda = (kz_cuda *)thread->context->device;
  kz_kernel_state *state = &thread->module->kernels[index];
  void *function = kz_cuda_function(thread, index);
  if (shared_bytes <= state->shared_bytes) return;
  int error = cuda->call.function_set(function, KZ_CUDA_FUNCTION_DYNAMIC_SHARED, (int)shared_bytes);
  kz_device_check(thread, error, "give a kernel its shared memory", thread->module->program->kernels[index].site);
  state->shared_bytes = shared_bytes;
}

kz_int kz_cuda_kernel_threads(kz_thread *thread, kz_int wanted) {
  kz_cuda *cuda = (kz_cuda *)thread->context->device;
  kz_module *module = thread->module;
  if (wanted <= KZ_CUDA_SAFE_THREADS) return wanted;
  if (!module->most_threads) {
    kz_int least = cuda->device.most_block;
    for (int index = 0; index < module->program->kernel_count; index++) {
      int threads = 0;
      int error = cuda->call.function_get(&threads, KZ_CUDA_FUNCTION_MOST_THREADS, kz_cuda_function(thread, index));
      kz_device_check(thread, error, "ask about a kernel", -1);
      least = kz_min(least, threads);
    }
    module->most_threads = least;
  }
  return kz_min(wanted, module->most_threads);
}

typedef struct {
  int (*size)(void *, size_t *), (*get)(void *, char *);
} kz_nvrtc_output;

typedef struct {
  int (*version)(int *, int *), (*architecture_count)(int *), (*architectures)(int *), (*destroy)(void **);
  int (*create)(void **, const char *, const char *, int, const char *const *, const char *const *);
  int (*compile)(void *, int, const char *const *);
  const char *(*reason)(int);
  kz_nvrtc_output log, ptx, cubin;
} kz_nvrtc;

static kz_nvrtc kz_open_nvrtc(kz_thread *thread) {
  static const char *const names[] = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12",
                                      "/usr/local/cuda/lib64/libnvrtc.so", NULL};
  void *library = NULL;
  for (const char *const *name = names; *name && !library; name++) library = dlopen(*name, RTLD_NOW);
  if (!library)
    kz_raise(thread, "toolchain_missing", -1,
             "the program has no binary for these options on sm_%d, and compiling one needs NVRTC in LD_LIBRARY_PATH",
             thread->context->device->info.architecture);
  kz_nvrtc nvrtc;
  kz_find_function(thread, library, "NVRTC", "nvrtcVersion", &nvrtc.version);
  kz_find_function(thread, library, "NVRTC", "nvrtcGetNumSupportedArchs", &nvrtc.architecture_count);
  kz_find_function(thread, library, "NVRTC", "nvrtcGetSupportedArchs", &nvrtc.architectures);
  kz_find_function(thread, library, "NVRTC", "nvrtcCreateProgram", &nvrtc.create);
  kz_find_function(thread, library, "NVRTC", "nvrtcCompileProgram", &nvrtc.compile);
  kz_find_function(thread, library, "NVRTC", "nvrtcDestroyProgram", &nvrtc.destroy);
  kz_find_function(thread, library, "NVRTC", "nvrtcGetErrorString", &nvrtc.reason);
  kz_find_function(thread, library, "NVRTC", "nvrtcGetProgramLogSize", &nvrtc.log.size);
  kz_find_function(thread, library, "NVRTC", "nvrtcGetProgramLog", &nvrtc.log.get);
  kz_find_function(thread, library, "NVRTC", "nvrtcGetPTXSize", &nvrtc.ptx.size);
  kz_find_function(thread, library, "NVRTC", "nvrtcGetPTX", &nvrtc.ptx.get);
  kz_find_function(thread, library, "NVRTC", "nvrtcGetCUBINSize", &nvrtc.cubin.size);
  kz_find_function(thread, library, "NVRTC", "nvrtcGetCUBIN", &nvrtc.cubin.get);
  return nvrtc;
}

static kz_bytes kz_nvrtc_read(kz_thread *thread, void *program, kz_nvrtc_output output) {
  size_t length = 0;
  output.size(program, &length);
  kz_bytes bytes = kz_temporary(thread, length);
  if (length) output.get(program, bytes.data);
  return bytes;
}

// Machine code if NVRTC knows the device, or else PTX for the newest architecture below it.
static void kz_nvrtc_architecture(kz_thread *thread, const kz_nvrtc *nvrtc, char option[48]) {
  int count = 0, device = thread->context->device->info.architecture, best = 0;
  nvrtc->architecture_count(&count);
  int *known = (int *)(void *)kz_temporary(thread, (size_t)count * sizeof *known).data;
  nvrtc->architectures(known);
  for (int k = 0; k < count; k++)
    if (known[k] <= device && known[k] > best) best = known[k];
  if (!best) kz_raise(thread, "toolchain_missing", -1, "this NVRTC cannot compile for sm_%d", device);
  snprintf(option, 48, "--gpu-architecture=%s_%d", best == device ? "sm" : "compute", best);
}

// NVRTC's defaults keep floating point IEEE, apart from fused multiply and add.
void kz_cuda_build(kz_thread *thread, kz_module *module, kz_bytes source, kz_bytes *binary) {
  const kz_config *config = &thread->context->config;
  kz_nvrtc nvrtc = kz_open_nvrtc(thread);
  char architecture[48];
  const char *options[config->build_option_count + 4];
  int count = 0, has_architecture = 0, major = 0, minor = 0;
  options[count++] = "--std=c++17";
  options[count++] = "-w";
  // Its own cache, in the driver, would only repeat the cache file.
  nvrtc.version(&major, &minor);
  if (major * 100 + minor >= 1209) options[count++] = "--no-cache";
  for (int k = 0; k < config->build_option_count; k++) {
    const char *option = options[count++] = config->build_options[k];
    has_architecture |= strstr(option, "-arch") == option || strstr(option, "--gpu-architecture") == option;
  }
  if (!has_architecture) {
    kz_nvrtc_architecture(thread, &nvrtc, architecture);
    options[count++] = architecture;
  }

  void *program;
  int error = nvrtc.create(&program, source.data, "program.cu", 0, NULL, NULL);
  if (error) kz_refuse_source(thread, nvrtc.reason(error), "");
  error = nvrtc.compile(program, count, options);
  kz_bytes text = kz_nvrtc_read(thread, program, error ? nvrtc.log : nvrtc.ptx);
  kz_bytes cubin = error ? kz_no_bytes : kz_nvrtc_read(thread, program, nvrtc.cubin);
  nvrtc.destroy(&program);
  if (error) kz_refuse_source(thread, nvrtc.reason(error), text.data);

  text.length = strlen(text.data);
  kz_bytes loaded = cubin.length ? cubin : text;
  kz_device_check(thread, kz_cuda_load(thread, module, loaded), "load the device code", -1);
  if (binary) *binary = config->dump_binary ? text : loaded;
}
