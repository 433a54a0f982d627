// Counted references, and each thread's lists of small blocks.
#include "internal.h"

#include <inttypes.h>

#ifdef __SANITIZE_ADDRESS__
// The sanitizer's header takes const pointers, which makes gcc warn that the memory is uninitialised.
void __asan_poison_memory_region(void *, size_t), __asan_unpoison_memory_region(void *, size_t);
#define KZ_POISON(block) __asan_poison_memory_region((block)->data, (block)->bytes)
#define KZ_UNPOISON(block) __asan_unpoison_memory_region((block)->data, (block)->bytes)
#else
#define KZ_POISON(block) ((void)0)
#define KZ_UNPOISON(block) ((void)0)
#endif

// Unused small blocks go back to the system each time that this many bytes of them have been made.
#define KZ_SWEEP_BYTES (256 << 20)

// Multiples of 64 bytes up to 512, then four classes to each doubling.
static inline int kz_size_class(kz_int bytes) {
  uint64_t last = (uint64_t)(bytes - (bytes != 0));
  int shift = 61 - __builtin_clzll(last | 256);
  return (shift - 6) * 4 + (int)(last >> shift);
}

static kz_int kz_class_bytes(int size_class) {
  return size_class < 4 ? (size_class + 1) * 64 : (kz_int)(size_class % 4 + 5) << (size_class / 4 + 5);
}

// A task sees the use of its own thread, on top of that when its region began.
static __attribute__((noinline, cold)) void kz_trace(kz_thread *thread, const char *verb, const kz_block *block,
                                                     int site) {
  const char *const *sites = thread->module && site >= 0 ? thread->module->program->sites : NULL;
  const char *place = sites ? sites[site] : "";
  kz_int used = thread->context->used + thread->used;
  int is_peak = block->references && thread->used == thread->most_used && used > thread->context->peak;
  kz_log(thread->context, "%s %" PRId64 " bytes on the %s%s%.*s; %" PRId64 " in use%s.", verb, block->bytes,
         thread->on_device ? "device" : "host", *place ? " at " : "", (int)strcspn(place, "\n"), place, used,
         is_peak ? ", the most so far" : "");
}

static inline void *kz_hand_out(kz_thread *thread, kz_block *block, kz_int bytes, int site) {
  block->references = 1;
  block->bytes = bytes;
  block->region = thread->region;
  thread->used += bytes;
  thread->most_used = kz_max(thread->most_used, thread->used);
  if (!thread->on_device) KZ_UNPOISON(block);
  if (thread->context->config.debugging) kz_trace(thread, "Allocated", block, site);
  return block->data;
}

static __attribute__((noinline)) void *kz_alloc_slowly(kz_thread *thread, kz_int count, kz_int elem_bytes, int site) {
  kz_int bytes;
  if (count < 0) kz_raise(thread, "size_mismatch", site, "an array cannot have %" PRId64 " elements", count);
  int enormous = __builtin_mul_overflow(count, elem_bytes, &bytes) || (uint64_t)bytes >= (uint64_t)KZ_ENORMOUS;
  void *memory = enormous ? NULL : kz_try_alloc(thread, bytes, site);
  if (memory) return memory;
  kz_raise(thread, "out_of_memory", site,
           "out of memory: cannot allocate %.0f bytes on the %s, where %" PRId64 " of %" PRId64 " are in use",
           (double)count * (double)elem_bytes, thread->on_device ? "device" : "host",
           thread->context->used + thread->used, thread->context->store.limit);
}

void *kz_alloc(kz_call *call, kz_int count, kz_int elem_bytes, int site) {
  kz_thread *thread = (kz_thread *)call;
  kz_int bytes = (kz_int)((uint64_t)count * (uint64_t)elem_bytes);
  if (KZ_LIKELY((uint64_t)(count | elem_bytes) >> 31 == 0 && bytes <= KZ_SMALL_BYTES)) {
    // On a device the lists stay empty.
    kz_block **list = &thread->free[kz_size_class(bytes)], *block = *list;
    if (KZ_LIKELY(block)) {
      *list = block->next;
      return kz_hand_out(thread, block, bytes, site);
    }
  }
  return kz_alloc_slowly(thread, count, elem_bytes, site);
}

static inline void kz_push_free(kz_thread *thread, kz_block *block) {
  block->next = thread->free[block->size_class];
  thread->free[block->size_class] = block;
}

static kz_block *kz_make_small(kz_thread *thread, int size_class) {
  kz_int capacity = kz_class_bytes(size_class);
  int staggered = capacity >= 16 << 10;
  uintptr_t unit = staggered ? 4096 : KZ_CACHE_LINE;
  uintptr_t offset = staggered ? (uintptr_t)kz_stagger(&thread->colour) : 0;
  char *base = malloc((size_t)capacity + KZ_HEADER_BYTES + unit);
  if (!base) return NULL;
  char *data = base + KZ_HEADER_BYTES;
  data += (offset - (uintptr_t)data) % unit;
  kz_block *block = (kz_block *)(data - KZ_HEADER_BYTES);
  *block = (kz_block){.size_class = size_class, .owner = thread, .data = data, .base = base, .bytes = capacity};
  KZ_POISON(block);
  block->sibling = thread->blocks;
  thread->blocks = block;
  __atomic_fetch_add(&thread->context->small_growth, capacity + KZ_HEADER_BYTES, __ATOMIC_RELAXED);
  return block;
}

static kz_block *kz_take_small(kz_thread *thread, int size_class) {
  kz_block *block = __atomic_exchange_n(&thread->returned, NULL, __ATOMIC_ACQUIRE);
  for (kz_block *next; block; block = next) {
    next = block->next;
    kz_push_free(thread, block);
  }
  if ((block = thread->free[size_class])) {
    thread->free[size_class] = block->next;
    return block;
  }
  if ((block = kz_make_small(thread, size_class))) return block;
  kz_store_empty_cache(thread->context);
  return kz_make_small(thread, size_class);
}

void *kz_try_alloc(kz_thread *thread, kz_int bytes, int site) {
  int small = !thread->on_device && bytes <= KZ_SMALL_BYTES;
  kz_block *block = small ? kz_take_small(thread, kz_size_class(bytes)) : kz_store_take(thread->context, bytes);
  if (!block) return NULL;
  block->owner = thread;
  return kz_hand_out(thread, block, bytes, site);
}

static inline void kz_free_block(kz_thread *thread, kz_block *block) {
  block->references = 0;
  thread->used -= block->bytes;
  if (thread->context->config.debugging) kz_trace(thread, "Freed", block, -1);
  if (block->size_class < 0) {
    kz_store_give(thread->context, block);
    return;
  }
  KZ_POISON(block);
  if (KZ_LIKELY(block->owner == thread)) {
    kz_push_free(thread, block);
    return;
  }
  // Were it kept here, a thread that only frees would gather blocks without end.
  kz_block **returned = &block->owner->returned;
  block->next = __atomic_load_n(returned, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(returned, &block->next, block, 1, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {}
}

kz_block *kz_block_of(kz_thread *thread, const void *memory) {
  const kz_store *adopted = &thread->context->adopted;
  kz_block *block = KZ_LIKELY(!adopted->block_count) ? NULL : kz_store_find(adopted, memory);
  if (block) return block;
  if (KZ_LIKELY(!thread->on_device)) return (kz_block *)((uintptr_t)memory - KZ_HEADER_BYTES);
  return kz_store_find(&thread->context->store, memory);
}

// Gives the new count. A held block has none, and gives 1.
static inline kz_int kz_count_reference(kz_thread *thread, kz_block *block, int change) {
  if (__atomic_load_n(&block->holds, __ATOMIC_RELAXED)) return 1;
  if (KZ_LIKELY(!thread->in_task || (block->owner == thread && block->region == thread->region)))
    return block->references += change;
  return __atomic_add_fetch(&block->references, change, __ATOMIC_ACQ_REL);
}

void kz_retain(kz_call *call, void *memory) {
  kz_thread *thread = (kz_thread *)call;
  if (memory) kz_count_reference(thread, kz_block_of(thread, memory), 1);
}

void kz_release(kz_call *call, void *memory) {
  kz_thread *thread = (kz_thread *)call;
  if (!memory) return;
  kz_block *block = kz_block_of(thread, memory);
  if (kz_count_reference(thread, block, -1) == 0) kz_free_block(thread, block);
}

void kz_hold(kz_thread *thread, void *memory) {
  kz_block *block = kz_block_of(thread, memory);
  if (__atomic_fetch_add(&block->holds, 1, __ATOMIC_RELAXED) == 0) block->references = 0;
}

void kz_memory_drop(kz_context *context, void *memory) {
  if (!memory) return;
  kz_block *block = kz_block_of(&context->main, memory);
  if (--block->holds) return;
  if (block->owner) kz_free_block(&context->main, block);
  else kz_store_forget(&context->adopted, block);
}

// The block that already has this address, if one does. Nothing before foreign memory may be read to find out.
static kz_block *kz_known_block(kz_context *context, const void *memory) {
  kz_block *block = kz_store_find(&context->adopted, memory), *ring = &context->store.live;
  if (block || context->main.on_device) return block ? block : kz_store_find(&context->store, memory);
  if ((uintptr_t)memory % KZ_CACHE_LINE) return NULL;
  for (block = ring->next; block != ring; block = block->next)
    if (block->data == memory) return block;
  for (kz_thread *thread = &context->main; thread; thread = thread->next)
    for (block = thread->blocks; block; block = block->sibling)
      if (block->data == memory) return block;
  return NULL;
}

void *kz_memory_adopt(kz_context *context, void *memory, kz_int bytes) {
  kz_block *block = kz_known_block(context, memory);
  if (block && block->owner && (!block->holds || bytes > block->bytes)) {
    kz_reject(context, "bad_request", "the raw data is that of an array that is smaller, or has been freed");
    return NULL;
  }
  if (!block && !(block = kz_store_note(&context->adopted, memory))) {
    kz_reject(context, "out_of_memory", "out of memory: the runtime needs %zu bytes", sizeof *block);
    return NULL;
  }
  block->bytes = kz_max(block->bytes, bytes);
  block->holds++;
  return memory;
}

void *kz_duplicate(kz_thread *thread, const void *memory, int site) {
  kz_int bytes = kz_block_of(thread, memory)->bytes;
  void *copy = kz_alloc(&thread->call, bytes, 1, site);
  if (thread->on_device) kz_device_copy(&thread->call, copy, 0, memory, 0, bytes, site);
  else memcpy(copy, memory, (size_t)bytes);
  return copy;
}

// Threads count apart, so the peak of a parallel region is as if all of them had peaked at once.
void kz_take_count(kz_context *context, kz_int used, kz_int most_used) {
  context->peak = kz_max(context->peak, context->used + context->main.most_used + most_used);
  context->used += context->main.used + used;
  context->main.used = context->main.most_used = 0;
}

void kz_free_unheld(kz_context *context) {
  for (kz_thread *thread = &context->main; thread; thread = thread->next)
    for (kz_block *block = thread->blocks; block; block = block->sibling)
      if (block->references) kz_free_block(&context->main, block);
  kz_block *ring = &context->store.live;
  for (kz_block *block = ring->next, *next; block != ring; block = next) {
    next = block->next;
    if (block->references) kz_free_block(&context->main, block);
  }
}

void kz_sweep_small(kz_context *context, int even_held) {
  for (kz_thread *thread = &context->main; thread; thread = thread->next) {
    memset(thread->free, 0, sizeof thread->free);
    thread->returned = NULL;
    for (kz_block **link = &thread->blocks, *block; (block = *link);) {
      if (block->holds && !even_held) {
        link = &block->sibling;
      } else {
        *link = block->sibling;
        free(block->base);
      }
    }
  }
  context->small_growth = 0;
}

void kz_limit_small(kz_context *context) {
  if (context->small_growth > KZ_SWEEP_BYTES) kz_sweep_small(context, 0);
}
