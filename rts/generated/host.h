// How generated host code spells what C leaves to each compiler.
#define KZ_INLINE static inline __attribute__((always_inline, unused))
#define KZ_COPY __builtin_memcpy
#define KZ_HAS_F64
typedef _Bool kz_bool;
typedef kz_int kz_i64;
typedef __UINT64_TYPE__ kz_u64;

#ifdef __clang__
#define KZ_SIMD _Pragma("clang loop vectorize(assume_safety)")
#else
#define KZ_SIMD _Pragma("GCC ivdep")
#endif
#define KZ_UNROLL _Pragma("GCC unroll 16")
#define KZ_UNROLL_SOME _Pragma("GCC unroll 4")
#define KZ_SHORT
// No compiler vectorises a loop that holds this, or takes it to end.
#define KZ_OPAQUE __asm__("");

#define KZ_VECTOR(name, T, lanes) typedef T name __attribute__((vector_size(sizeof(T) * (lanes)), aligned(1)));

// Stores to `spare` instead if the condition is false. Arithmetic keeps the compiler from making a branch of it.
#define KZ_STORE_IF(condition, T, memory, offset, value)                                          \
  do {                                                                                            \
    T spare;                                                                                      \
    __UINTPTR_TYPE__ away = (__UINTPTR_TYPE__)(&spare);                                           \
    __UINTPTR_TYPE__ there = (__UINTPTR_TYPE__)(memory) + (__UINTPTR_TYPE__)(offset) * sizeof(T); \
    *(T *)(away ^ ((away ^ there) & -(__UINTPTR_TYPE__)(condition))) = (value);                   \
  } while (0)

#define kz_clz64 __builtin_clzll
#define kz_ctz64 __builtin_ctzll
#define kz_popcount64 __builtin_popcountll
#define kz_mul_high_u64(x, y) (kz_u64)((unsigned __int128)(x) * (y) >> 64)
#define kz_mul_high_i64(x, y) (kz_i64)((__int128)(x) * (y) >> 64)
