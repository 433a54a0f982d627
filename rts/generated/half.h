// Conversions of f16, which generated code holds as its bits. Only units that use f16 have this.

#ifdef __CUDACC__
KZ_INLINE kz_f32 kz_f16_widen(kz_f16 narrow) {
  kz_f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(narrow));
  return wide;
}

KZ_INLINE kz_f16 kz_f16_narrow(kz_f32 wide) {
  kz_f16 narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(wide));
  return narrow;
}
#else
// Both directions are free of branches, so that loops over f16 are vectorised.
KZ_INLINE kz_f32 kz_f16_widen(kz_f16 narrow) {
  kz_u32 magnitude = narrow & 0x7fffu;
  kz_u32 normal = (magnitude << 13) + (magnitude >= 0x7c00u ? 0x70000000u : 0x38000000u);
  kz_u32 subnormal = kz_f32_bits((kz_f32)(kz_i32)magnitude * 0x1p-24f);
  return kz_f32_from_bits((kz_u32)(narrow & 0x8000u) << 16 | (magnitude < 0x400u ? subnormal : normal));
}

KZ_INLINE kz_f16 kz_f16_narrow(kz_f32 wide) {
  kz_u32 bits = kz_f32_bits(wide), magnitude = bits & 0x7fffffffu;
  kz_u32 normal = (magnitude - 0x38000000u + 0xfffu + (magnitude >> 13 & 1)) >> 13;
  // Next to one half, the spacing of f32 is that of the subnormal f16s, so the addition does the rounding.
  kz_u32 subnormal = kz_f32_bits(kz_f32_from_bits(magnitude) + 0.5f) - 0x3f000000u;
  kz_u32 finite = magnitude < 0x38800000u ? subnormal : normal;
  kz_u32 beyond = magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u;
  return (kz_f16)((bits >> 16 & 0x8000u) | (magnitude >= 0x47800000u ? beyond : finite));
}
#endif

#ifdef KZ_HAS_F64
// Rounds to odd on the way, so that the second rounding gives what a single one would.
KZ_INLINE kz_f16 kz_f16_narrow_f64(kz_f64 wide) {
  kz_f32 near = (kz_f32)wide;
  kz_u32 bits = kz_f32_bits(near);
  if (near != wide && (bits & 0x7f800000u) != 0x7f800000u) bits = (bits - (wide < 0 ? near < wide : near > wide)) | 1;
  return kz_f16_narrow(kz_f32_from_bits(bits));
}
#endif

KZ_INLINE kz_f16 kz_f16_next(kz_f16 from, kz_f16 towards) {
  kz_f32 x = kz_f16_widen(from), y = kz_f16_widen(towards);
  if ((from & 0x7fff) > 0x7c00 || (towards & 0x7fff) > 0x7c00) return 0x7e00;
  if (x == y) return towards;
  if (x == 0) return (kz_f16)((towards & 0x8000) | 1);
  return (kz_f16)((x < y) == (x > 0) ? from + 1 : from - 1);
}
