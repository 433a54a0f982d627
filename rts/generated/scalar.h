// The scalar types of generated code, and the operations that are more than an expression.
// The header of the unit's language comes first, and has the types that differ.
typedef signed char kz_i8;
typedef short kz_i16;
typedef int kz_i32;
typedef unsigned char kz_u8;
typedef unsigned short kz_u16;
typedef unsigned int kz_u32;
typedef kz_u16 kz_f16;
typedef float kz_f32;

#define KZ_BITCAST(name, To, From)     \
  KZ_INLINE To name(From from) {       \
    union { From from; To to; } both;  \
    both.from = from;                  \
    return both.to;                    \
  }
KZ_BITCAST(kz_f32_bits, kz_u32, kz_f32)
KZ_BITCAST(kz_f32_from_bits, kz_f32, kz_u32)

#ifdef KZ_HAS_F64
typedef double kz_f64;
KZ_BITCAST(kz_f64_bits, kz_u64, kz_f64)
KZ_BITCAST(kz_f64_from_bits, kz_f64, kz_u64)
#endif

KZ_INLINE kz_u64 kz_power(kz_u64 base, kz_u64 exponent) {
  kz_u64 power = 1;
  for (; exponent; exponent >>= 1, base *= base) {
    if (exponent & 1) power *= base;
  }
  return power;
}
