// Atomic operations on every type. Only units that use them have this.

template <typename T>
KZ_INLINE T kz_compare_exchange(T *cell, T expected, T value) {
  unsigned long long old_bits = 0, new_bits = 0;
  memcpy(&old_bits, &expected, sizeof(T));
  memcpy(&new_bits, &value, sizeof(T));
  if (sizeof(T) == 8) {
    old_bits = atomicCAS((unsigned long long *)cell, old_bits, new_bits);
  } else if (sizeof(T) == 4) {
    old_bits = atomicCAS((unsigned *)cell, (unsigned)old_bits, (unsigned)new_bits);
  } else {
    // Exchanges the word around it, again if only a neighbour has changed.
    unsigned within = (unsigned long long)cell & 3, shift = 8 * within;
    unsigned mask = (sizeof(T) == 1 ? 0xffu : 0xffffu) << shift;
    unsigned *word = (unsigned *)((char *)cell - within), found = *(volatile unsigned *)word;
    while ((found & mask) >> shift == old_bits) {
      unsigned seen = found;
      found = atomicCAS(word, seen, (seen & ~mask) | (unsigned)new_bits << shift);
      if (found == seen) break;
    }
    old_bits = (found & mask) >> shift;
  }
  memcpy(&expected, &old_bits, sizeof(T));
  return expected;
}

// The hardware's f32 addition flushes subnormals, which cannot matter to a sum with anything larger than this.
KZ_INLINE float kz_atomic_add_f32(float *cell, float value) {
  if (!(fabsf(value) < 1e-30f)) return atomicAdd(cell, value);
  for (float seen = *(volatile float *)cell;;) {
    if (kz_f32_bits(seen + value) == kz_f32_bits(seen)) return seen;
    float found = kz_compare_exchange(cell, seen, seen + value);
    if (kz_f32_bits(found) == kz_f32_bits(seen)) return found;
    seen = found;
  }
}
