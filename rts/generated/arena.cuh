// Arrays whose size only a thread knows. Only units that make them have this.

// Precedes each array. Only the thread that made an array ever refers to it.
struct alignas(16) kz_block {
  kz_block *next;
  int references, log_bytes;
};

// Reuses a block that this thread has freed, or takes more of the arena. Gives null if that has run out.
static __device__ void *kz_arena_alloc(kz_device_state *state, kz_block **freed, long long count, int elem_bytes) {
  unsigned long long wanted = (unsigned long long)count < 1ull << 37 ? count * elem_bytes : 1ull << 40;
  int log_bytes = wanted <= 16 ? 4 : 64 - __clzll(wanted - 1);
  while (*freed && (*freed)->log_bytes != log_bytes) freed = &(*freed)->next;
  kz_block *block = *freed;
  if (block) {
    *freed = block->next;
  } else {
    unsigned long long bytes = sizeof(kz_block) + (1ull << log_bytes), start = atomicAdd(&state->arena_used, bytes);
    if (start + bytes > state->arena_bytes) {
      state->outcome->exhausted = 1;
      return 0;
    }
    block = (kz_block *)(state->arena + start);
    block->log_bytes = log_bytes;
  }
  block->references = 1;
  return block + 1;
}

// Memory from the host outlives the launch, and is not counted here.
KZ_INLINE void kz_arena_count(kz_device_state *state, kz_block **freed, void *memory, int change) {
  if ((unsigned long long)((char *)memory - state->arena) >= state->arena_bytes) return;
  kz_block *block = (kz_block *)memory - 1;
  if ((block->references += change) == 0) {
    block->next = *freed;
    *freed = block;
  }
}
