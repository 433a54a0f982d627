// Arrays whose size only a thread knows. Only units that make them have this.

// Precedes each array. Only the thread that made an array ever refers to it.
typedef struct __attribute__((aligned(16))) kz_block {
  KZ_GLOBAL struct kz_block *next;
  int references, log_bytes;
} kz_block;

// One thread's view of the arena.
typedef struct {
  KZ_GLOBAL kz_device_state *state;
  KZ_GLOBAL char *start;
  kz_u64 bytes;
  KZ_GLOBAL kz_block *freed;
} kz_heap;

// kz_arena_take gives the offset of the bytes, which may be past the end.
#ifdef __CUDACC__
#define KZ_HEAP {state, state->arena, state->arena_bytes, 0}
#define kz_arena_take(state, bytes) atomicAdd(&(state)->arena_used, bytes)
#else
#define KZ_HEAP {state, arena, (kz_u64)state->arena_size * 16, 0}
// The count has 32 bits and must not wrap, so only small requests that may still fit are simply added.
KZ_INLINE kz_u64 kz_arena_take(__global kz_device_state *state, kz_u64 bytes) {
  kz_u32 seen, found = *(volatile __global kz_u32 *)&state->arena_used;
  if (bytes <= 4096 && found < 0xc0000000u) return (kz_u64)atomic_add(&state->arena_used, (kz_u32)(bytes / 16)) * 16;
  do {
    seen = found;
    found = atomic_cmpxchg(&state->arena_used, seen, (kz_u32)min(seen + bytes / 16, (kz_u64)0xe0000000u));
  } while (found != seen);
  return (kz_u64)seen * 16;
}
#endif

// Reuses a block that this thread has freed, or takes more of the arena. Gives null if that has run out.
KZ_INLINE KZ_GLOBAL void *kz_arena_alloc(kz_heap *heap, kz_i64 count, int elem_bytes) {
  kz_u64 wanted = (kz_u64)count < (kz_u64)1 << 37 ? (kz_u64)count * elem_bytes : (kz_u64)1 << 40;
  int log_bytes = wanted <= 16 ? 4 : 64 - kz_clz64(wanted - 1);
  KZ_GLOBAL kz_block *before = 0, *block = heap->freed;
  for (; block && block->log_bytes != log_bytes; block = block->next) before = block;
  if (before && block) {
    before->next = block->next;
  } else if (block) {
    heap->freed = block->next;
  } else {
    kz_u64 bytes = sizeof(kz_block) + ((kz_u64)1 << log_bytes), start = kz_arena_take(heap->state, bytes);
    if (start + bytes > heap->bytes) {
      KZ_OUTCOME(heap->state).exhausted = 1;
      return 0;
    }
    block = (KZ_GLOBAL kz_block *)(heap->start + start);
    block->log_bytes = log_bytes;
  }
  block->references = 1;
  return block + 1;
}

// Memory from the host outlives the launch, and is not counted here.
KZ_INLINE void kz_arena_count(kz_heap *heap, KZ_GLOBAL void *memory, int change) {
  if ((size_t)memory - (size_t)heap->start >= heap->bytes) return;
  KZ_GLOBAL kz_block *block = (KZ_GLOBAL kz_block *)memory - 1;
  if ((block->references += change) == 0) {
    block->next = heap->freed;
    heap->freed = block;
  }
}
