// How generated kernels spell what is particular to CUDA.
#define KZ_INLINE static __device__ __forceinline__
#define KZ_GLOBAL
#define KZ_HAS_F64
typedef bool kz_bool;
typedef long long kz_i64;
typedef unsigned long long kz_u64;

#define KZ_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define KZ_KERNEL_STATE kz_device_state *state
extern __shared__ __align__(16) char kz_shared[];

#define KZ_OUTCOME(state) (*(state)->outcome)
#define KZ_BARRIER __syncthreads()
#define KZ_FENCE __threadfence()
#define kz_exchange32 atomicCAS
#define kz_exchange64 atomicCAS

#define kz_clz64 __clzll
#define kz_ctz64(x) (__ffsll(x) - 1)
#define kz_popcount64 __popcll
#define kz_mul_high_u64 __umul64hi
#define kz_mul_high_i64 __mul64hi
