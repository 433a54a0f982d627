// OpenCL programs and their kernels.
#include "opencl_driver.h"

// An argument in local memory cannot be empty.
#define KZ_CL_LEAST_SHARED_BYTES 16

void kz_cl_unload(kz_device *device, kz_module *module) {
  const kz_cl_functions *call = &((kz_opencl *)device)->call;
  for (kz_kernel_state *state = module->kernels; state < module->kernels + module->program->kernel_count; state++) {
    if (state->function) call->kernel_release(state->function);
    state->function = NULL;
  }
  call->program_release(module->device_code);
  module->device_code = NULL;
}

// Floating point stays IEEE, as far as the device offers that.
static const char *kz_cl_options(kz_thread *thread) {
  const kz_config *config = &thread->context->config;
  const char *own = ((kz_opencl *)thread->context->device)->rounds_correctly
                        ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                        : "-cl-std=CL1.2 -w";
  size_t length = strlen(own);
  for (int k = 0; k < config->build_option_count; k++) length += 1 + strlen(config->build_options[k]);
  char *options = kz_temporary(thread, length).data, *end = stpcpy(options, own);
  for (int k = 0; k < config->build_option_count; k++) end = stpcpy(stpcpy(end, " "), config->build_options[k]);
  return options;
}

// Builds the module's program, makes its kernels, and learns their limits.
static int kz_cl_make_kernels(kz_thread *thread, kz_module *module) {
  kz_opencl *cl = (kz_opencl *)thread->context->device;
  int error = cl->call.build(module->device_code, 1, &cl->id, kz_cl_options(thread), NULL, NULL);
  module->most_threads = cl->device.most_block;
  for (int index = 0; !error && index < module->program->kernel_count; index++) {
    void *kernel = cl->call.kernel_create(module->device_code, module->program->kernels[index].symbol, &error);
    if (error) break;
    module->kernels[index].function = kernel;
    size_t threads;
    kz_int shared;
    if (cl->call.kernel_info(kernel, cl->id, KZ_CL_KERNEL_WORK_GROUP_SIZE, sizeof threads, &threads, NULL) == 0)
      module->most_threads = kz_min(module->most_threads, (kz_int)threads);
    if (cl->call.kernel_info(kernel, cl->id, KZ_CL_KERNEL_LOCAL_MEM_SIZE, sizeof shared, &shared, NULL) == 0)
      module->static_shared_bytes = kz_max(module->static_shared_bytes, kz_round_up(shared, 16));
  }
  return error;
}

int kz_cl_load(kz_thread *thread, kz_module *module, kz_bytes binary) {
  kz_opencl *cl = (kz_opencl *)thread->context->device;
  int error;
  void *program = cl->call.from_binary(cl->context, 1, &cl->id, &binary.length, &binary.data, NULL, &error);
  if (error) return error;
  module->device_code = program;
  if ((error = kz_cl_make_kernels(thread, module))) kz_cl_unload(&cl->device, module);
  return error;
}

// A caller's context may have other devices too, and a program has a place for the binary of each.
static kz_bytes kz_cl_binary(kz_thread *thread, void *program) {
  kz_opencl *cl = (kz_opencl *)thread->context->device;
  unsigned count = 0;
  void *devices[KZ_CL_MOST_DEVICES];
  size_t lengths[KZ_CL_MOST_DEVICES];
  char *places[KZ_CL_MOST_DEVICES];
  kz_bytes binary = {0};
  int error = cl->call.program_info(program, KZ_CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL);
  if (!error) error = cl->call.program_info(program, KZ_CL_PROGRAM_DEVICES, sizeof devices, devices, NULL);
  if (!error) error = cl->call.program_info(program, KZ_CL_PROGRAM_BINARY_SIZES, sizeof lengths, lengths, NULL);
  for (unsigned k = 0; !error && k < count; k++) {
    kz_bytes place = kz_temporary(thread, lengths[k]);
    places[k] = place.data;
    if (devices[k] == cl->id) binary = place;
  }
  if (!error) error = cl->call.program_info(program, KZ_CL_PROGRAM_BINARIES, count * sizeof *places, places, NULL);
  kz_device_check(thread, error, "get the device code's binary", -1);
  return binary;
}

void kz_cl_build(kz_thread *thread, kz_module *module, kz_bytes source, kz_bytes *binary) {
  kz_opencl *cl = (kz_opencl *)thread->context->device;
  int error;
  void *program = cl->call.from_source(cl->context, 1, &source.data, &source.length, &error);
  kz_device_check(thread, error, "give the driver the device code", -1);
  module->device_code = program;
  if ((error = kz_cl_make_kernels(thread, module))) {
    size_t length = 0;
    cl->call.build_info(program, cl->id, KZ_CL_PROGRAM_BUILD_LOG, 0, NULL, &length);
    char *log = kz_temporary(thread, length).data;
    cl->call.build_info(program, cl->id, KZ_CL_PROGRAM_BUILD_LOG, length, log, NULL);
    kz_refuse_source(thread, kz_cl_reason(&cl->device, error), log);
  }
  if (binary) *binary = kz_cl_binary(thread, program);
}

kz_int kz_cl_kernel_threads(kz_thread *thread, kz_int wanted) {
  return thread->module->device_code ? kz_min(wanted, thread->module->most_threads) : wanted;
}

void kz_cl_prepare(kz_thread *thread, int index, kz_int shared_bytes, void **arguments) {
  kz_opencl *cl = (kz_opencl *)thread->context->device;
  const kz_kernel *kernel = &thread->module->program->kernels[index];
  void *function = thread->module->kernels[index].function, *arena = kernel->allocates ? cl->arena : NULL;
  int error = cl->call.set_argument(function, 0, sizeof(void *), arguments[0]);
  if (!error) error = cl->call.set_argument(function, 1, sizeof arena, &arena);
  if (!error) error = cl->call.set_argument(function, 2, (size_t)kz_max(shared_bytes, KZ_CL_LEAST_SHARED_BYTES), NULL);
  for (int k = 1; !error && k < kernel->argument_count; k++)
    error = cl->call.set_argument(function, (unsigned)k + 2, kernel->argument_bytes[k], arguments[k]);
  kz_device_check(thread, error, "give a kernel its arguments", kernel->site);
  cl->writes_state = kernel->checks || kernel->allocates;
}
