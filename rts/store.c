// Blocks that are slow to get from the system, and so are kept for reuse: large ones on the host, and all on a device.
#include "internal.h"

#include <sys/mman.h>
#include <unistd.h>

#define KZ_HUGE_PAGE (2 << 20)
#define KZ_DEVICE_UNIT 512
#define KZ_MOST_CACHED_BLOCKS 1024

static void kz_ring_remove(kz_block *block) {
  block->previous->next = block->next;
  block->next->previous = block->previous;
}

static void kz_ring_add(kz_block *ring, kz_block *block) {
  block->previous = ring;
  block->next = ring->next;
  ring->next = block->next->previous = block;
}

void kz_store_init(kz_store *store) {
  pthread_mutex_init(&store->lock, NULL);
  store->live.next = store->live.previous = &store->live;
  store->cached.next = store->cached.previous = &store->cached;
  store->limit = (kz_int)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

// Arrays that are walked together would otherwise fight over the same cache sets, and their loads would wait on
// unrelated stores. The step within a page is near its golden section, which keeps any few in a row far apart.
kz_int kz_stagger(unsigned *colour) { return (kz_int)((*colour)++ % 32) * (4096 + 1600); }

static kz_block *kz_map_block(kz_store *store, kz_int bytes) {
  kz_int offset = KZ_HEADER_BYTES + kz_stagger(&store->colour), reserved = kz_round_up(offset + bytes, KZ_HUGE_PAGE);
  char *mapped =
      mmap(NULL, (size_t)reserved + KZ_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  size_t lead = -(uintptr_t)mapped % KZ_HUGE_PAGE;
  char *base = mapped + lead;
  if (lead) munmap(mapped, lead);
  munmap(base + reserved, KZ_HUGE_PAGE - lead);
#ifdef MADV_HUGEPAGE
  madvise(base, (size_t)reserved, MADV_HUGEPAGE);
#endif
  kz_block *block = (kz_block *)(base + offset - KZ_HEADER_BYTES);
  *block = (kz_block){
      .size_class = -1, .data = base + offset, .base = base, .reserved = reserved, .capacity = reserved - offset};
  return block;
}

static kz_block **kz_bucket(const kz_store *store, const void *address) {
  return &store->buckets[((uint64_t)(uintptr_t)address * 0x9E3779B97F4A7C15u >> 32) & (store->bucket_count - 1)];
}

kz_block *kz_store_find(const kz_store *store, const void *address) {
  kz_block *block = store->block_count ? *kz_bucket(store, address) : NULL;
  while (block && block->data != address) block = block->sibling;
  return block;
}

static void kz_table_add(kz_store *store, kz_block *block) {
  kz_block **bucket = kz_bucket(store, block->data);
  block->sibling = *bucket;
  *bucket = block;
}

static int kz_table_make_room(kz_store *store) {
  if (store->block_count < store->bucket_count) return 1;
  size_t count = store->bucket_count ? store->bucket_count * 2 : 64;
  kz_block **buckets = calloc(count, sizeof *buckets), *rings[] = {&store->live, &store->cached};
  if (!buckets) return 0;
  free(store->buckets);
  store->buckets = buckets;
  store->bucket_count = count;
  for (int k = 0; k < 2; k++)
    for (kz_block *block = rings[k]->next; block != rings[k]; block = block->next) kz_table_add(store, block);
  return 1;
}

static kz_block *kz_device_block(kz_context *context, kz_int bytes) {
  kz_block *block = kz_table_make_room(&context->store) ? malloc(sizeof *block) : NULL;
  void *data = block ? kz_device_reserve(context, bytes) : NULL;
  if (!data) {
    free(block);
    return NULL;
  }
  *block = (kz_block){.size_class = -1, .data = data, .reserved = bytes, .capacity = bytes};
  kz_table_add(&context->store, block);
  context->store.block_count++;
  return block;
}

kz_block *kz_store_note(kz_store *store, void *address) {
  kz_block *block = kz_table_make_room(store) ? malloc(sizeof *block) : NULL;
  if (!block) return NULL;
  *block = (kz_block){.size_class = -1, .data = address};
  kz_table_add(store, block);
  kz_ring_add(&store->live, block);
  store->block_count++;
  return block;
}

void kz_store_forget(kz_store *store, kz_block *block) {
  kz_block **link = kz_bucket(store, block->data);
  while (*link != block) link = &(*link)->sibling;
  *link = block->sibling;
  kz_ring_remove(block);
  store->block_count--;
  free(block);
}

static void kz_dispose_block(kz_context *context, kz_block *block) {
  if (!context->config.api) {
    kz_ring_remove(block);
    munmap(block->base, (size_t)block->reserved);
    return;
  }
  kz_device_dispose(context, block->data);
  kz_store_forget(&context->store, block);
}

// Oldest first.
static void kz_shrink_cache(kz_context *context, kz_int bytes) {
  kz_store *store = &context->store;
  while (store->cached_count > KZ_MOST_CACHED_BLOCKS || store->cached_bytes > bytes) {
    store->cached_bytes -= store->cached.previous->reserved;
    store->cached_count--;
    kz_dispose_block(context, store->cached.previous);
  }
}

// The host promises memory that it lacks, and kills whoever then touches it, so the limit is checked here.
static kz_block *kz_new_block(kz_context *context, kz_int bytes) {
  kz_int room = context->store.limit - context->store.live_bytes - bytes;
  if (room < 0) return NULL;
  kz_shrink_cache(context, room / 2);
  return context->config.api ? kz_device_block(context, bytes) : kz_map_block(&context->store, bytes);
}

// The smallest that fits and is not over `most`. Among equals the newest, which may still be in a cache.
static kz_block *kz_reuse_block(kz_store *store, kz_int bytes, kz_int most) {
  kz_block *best = NULL;
  for (kz_block *block = store->cached.next; block != &store->cached; block = block->next) {
    if (block->capacity < bytes || block->reserved > most) continue;
    best = block;
    most = block->reserved - 1;
    if (most < bytes) break;
  }
  if (best) {
    kz_ring_remove(best);
    store->cached_bytes -= best->reserved;
    store->cached_count--;
  }
  return best;
}

kz_block *kz_store_take(kz_context *context, kz_int bytes) {
  if (context->config.api) kz_device_need(&context->main);
  kz_store *store = &context->store;
  kz_int exact = kz_round_up(kz_max(bytes, 1), KZ_DEVICE_UNIT);
  // Up to an eighth more, so that an array that grows a little at a time seldom needs a new block.
  kz_int roomy = kz_round_up(exact, (kz_int)1 << (60 - __builtin_clzll((uint64_t)exact)));
  pthread_mutex_lock(&store->lock);
  kz_block *block = kz_reuse_block(store, exact, 2 * (context->config.api ? exact : kz_round_up(exact, KZ_HUGE_PAGE)));
  if (!block) block = kz_new_block(context, roomy);
  if (!block && exact <= store->limit) {
    kz_shrink_cache(context, 0);
    block = kz_new_block(context, exact);
  }
  if (block) {
    kz_ring_add(&store->live, block);
    store->live_bytes += block->reserved;
    store->most_live_bytes = kz_max(store->most_live_bytes, store->live_bytes);
  }
  pthread_mutex_unlock(&store->lock);
  return block;
}

void kz_store_give(kz_context *context, kz_block *block) {
  kz_store *store = &context->store;
  pthread_mutex_lock(&store->lock);
  kz_ring_remove(block);
  kz_ring_add(&store->cached, block);
  store->live_bytes -= block->reserved;
  store->cached_bytes += block->reserved;
  store->cached_count++;
  // Enough for a repeated call to find all its blocks again, even if its phases use different sizes.
  kz_shrink_cache(context, kz_min(kz_max(4 * store->most_live_bytes, 256 << 20), store->limit / 2));
  pthread_mutex_unlock(&store->lock);
}

void kz_store_empty_cache(kz_context *context) {
  pthread_mutex_lock(&context->store.lock);
  kz_shrink_cache(context, 0);
  context->store.most_live_bytes = context->store.live_bytes;
  pthread_mutex_unlock(&context->store.lock);
}

void kz_store_free(kz_context *context) {
  kz_store *store = &context->store;
  kz_shrink_cache(context, 0);
  while (store->live.next != &store->live) kz_dispose_block(context, store->live.next);
  free(store->buckets);
  pthread_mutex_destroy(&store->lock);
  store = &context->adopted;
  while (store->block_count) kz_store_forget(store, store->live.next);
  free(store->buckets);
  pthread_mutex_destroy(&store->lock);
}
