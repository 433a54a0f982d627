// How generated kernels spell what is particular to CUDA.
#define KZ_INLINE static __device__ __forceinline__
#define KZ_COPY memcpy
typedef bool kz_bool;

#define KZ_SIMD
#define KZ_UNROLL _Pragma("unroll")
#define KZ_SHORT _Pragma("unroll 1")
#define KZ_SHORT_BODY

template <typename T, int lanes>
struct alignas(sizeof(T) * lanes < 16 ? sizeof(T) * lanes : 16) kz_vector {
  T lane[lanes];
  __device__ T &operator[](int k) { return lane[k]; }
};
#define KZ_VECTOR(name, T, lanes) typedef kz_vector<T, lanes> name;

#define KZ_STORE_IF(condition, T, memory, offset, value) \
  if (condition) (memory)[offset] = (value)

#define kz_clz64 __clzll
#define kz_ctz64(x) (__ffsll(x) - 1)
#define kz_popcount64 __popcll
#define kz_mul_high_u64 __umul64hi
#define kz_mul_high_i64 __mul64hi

extern __shared__ __align__(16) char kz_shared[];

// Only the first thread to fail gets to say why.
KZ_INLINE long long *kz_claim_failure(kz_device_state *state, int check) {
  if (atomicExch(&state->claimed, 1)) return 0;
  state->outcome->check = check + 1;
  return state->outcome->values;
}
