// What kernels spell in the same way in CUDA and in OpenCL.
#define KZ_SIMD
#define KZ_UNROLL _Pragma("unroll")
#define KZ_UNROLL_SOME _Pragma("unroll 4")
#define KZ_SHORT _Pragma("unroll 1")
#define KZ_OPAQUE

#define KZ_VECTOR(name, T, lanes) \
  typedef struct __attribute__((aligned(sizeof(T) * (lanes) < 16 ? sizeof(T) * (lanes) : 16))) { T lane[lanes]; } name;

#define KZ_STORE_IF(condition, T, memory, offset, value) \
  if (condition) (memory)[offset] = (value)

// Only the first thread to fail gets to say why.
KZ_INLINE kz_bool kz_claim_failure(KZ_GLOBAL kz_device_state *state, int check) {
  if (kz_exchange32(&state->claimed, 0, 1)) return 0;
  KZ_OUTCOME(state).check = check + 1;
  return 1;
}
