// The atomic operations that devices lack. Only units that use them have this.

// Compares and exchanges one or two bytes through the word around them, again if only a neighbour has changed.
#define KZ_EXCHANGE_PART(name, SPACE)                                                      \
  KZ_INLINE kz_u32 name(SPACE void *cell, kz_u32 mask, kz_u32 expected, kz_u32 value) {    \
    kz_u32 within = (kz_u32)(size_t)cell & 3, shift = 8 * within;                          \
    SPACE kz_u32 *word = (SPACE kz_u32 *)((SPACE char *)cell - within);                    \
    kz_u32 found = *(volatile SPACE kz_u32 *)word;                                         \
    while ((found >> shift & mask) == expected) {                                          \
      kz_u32 seen = found;                                                                 \
      found = kz_exchange32(word, seen, (seen & ~(mask << shift)) | value << shift);       \
      if (found == seen) break;                                                            \
    }                                                                                      \
    return found >> shift & mask;                                                          \
  }
KZ_EXCHANGE_PART(kz_exchange_global, KZ_GLOBAL)

#ifdef __CUDACC__
#define kz_exchange_shared kz_exchange_global

// The hardware's f32 addition flushes subnormals, which cannot matter to a sum with anything larger than this.
KZ_INLINE kz_f32 kz_atomic_add_f32(kz_f32 *cell, kz_f32 value) {
  if (!(fabsf(value) < 1e-30f)) return atomicAdd(cell, value);
  kz_u32 seen, found = *(volatile kz_u32 *)cell;
  do {
    seen = found;
    kz_u32 sum = kz_f32_bits(kz_f32_from_bits(seen) + value);
    if (sum != seen) found = atomicCAS((kz_u32 *)cell, seen, sum);
  } while (found != seen);
  return kz_f32_from_bits(found);
}
#else
KZ_EXCHANGE_PART(kz_exchange_shared, __local)
#endif
