// CUDA. Its header is used if it is there. The stand-in is a macro, since cffi declares the type itself.
#if !defined(KZ_LIBRARY) && defined(__has_include)
#if __has_include(<cuda.h>)
#include <cuda.h>
#endif
#endif
#ifndef CUDA_VERSION
#define CUdeviceptr unsigned long long
#endif
void futhark_context_config_add_nvrtc_option(struct futhark_context_config *cfg, const char *option);
void futhark_context_config_dump_ptx_to(struct futhark_context_config *cfg, const char *path);
void futhark_context_config_load_ptx_from(struct futhark_context_config *cfg, const char *path);
