// OpenCL. Its header is used if it is there. The stand-ins are macros, since cffi declares the types itself.
#if !defined(KZ_LIBRARY) && defined(__has_include)
#if __has_include(<CL/cl.h>)
#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#endif
#endif
#ifndef CL_VERSION_1_0
#define cl_mem void *
#define cl_command_queue void *
#endif
void futhark_context_config_set_platform(struct futhark_context_config *cfg, const char *name);
void futhark_context_config_list_devices(struct futhark_context_config *cfg);
void futhark_context_config_select_device_interactively(struct futhark_context_config *cfg);
void futhark_context_config_add_build_option(struct futhark_context_config *cfg, const char *option);
void futhark_context_config_dump_binary_to(struct futhark_context_config *cfg, const char *path);
void futhark_context_config_load_binary_from(struct futhark_context_config *cfg, const char *path);
void futhark_context_config_set_command_queue(struct futhark_context_config *cfg, cl_command_queue queue);
cl_command_queue futhark_context_get_command_queue(struct futhark_context *ctx);
