// How generated kernels spell what is particular to OpenCL C 1.2.
#define KZ_INLINE static inline
#define KZ_GLOBAL __global
typedef bool kz_bool;
typedef long kz_i64;
typedef ulong kz_u64;

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define KZ_HAS_F64
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

typedef kz_opencl_state kz_device_state;
#define KZ_KERNEL(threads) __kernel void
#define KZ_KERNEL_STATE __global kz_device_state *state, __global char *arena, __local ulong2 *kz_shared

#define KZ_OUTCOME(state) ((state)->outcome)
#define KZ_BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#ifdef cl_nv_pragma_unroll
// NVIDIA's mem_fence orders memory only within a block.
#define KZ_FENCE __asm__ volatile("membar.gl;" ::: "memory")
#else
#define KZ_FENCE mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif
#define kz_exchange32 atomic_cmpxchg
#define kz_exchange64 atom_cmpxchg

#define kz_clz64(x) (int)clz((ulong)(x))
#define kz_ctz64(x) (int)popcount(~(x) & ((x) - 1))
#define kz_popcount64(x) (int)popcount(x)
#define kz_mul_high_u64(x, y) mul_hi((ulong)(x), (ulong)(y))
#define kz_mul_high_i64(x, y) mul_hi((long)(x), (long)(y))
