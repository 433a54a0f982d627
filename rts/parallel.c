// The pool of threads.
//
// The caller opens a region, works in it, closes it, and waits only for the workers that came in meanwhile, so one
// that is asleep or has lost its core delays nothing. Each thread starts on a share of the tasks that is the same each
// time, since that data may still be in its cache, and then takes what is left of the others' shares.
#include "internal.h"

#include <sched.h>
#include <unistd.h>

// A waiting thread keeps its core for the first span, offers it to others until the second, and then sleeps.
#define KZ_SPIN_NANOSECONDS 20000
#define KZ_YIELD_NANOSECONDS 400000

#define KZ_OWN_LINE __attribute__((aligned(2 * KZ_CACHE_LINE)))

// A number that threads can wait on.
typedef struct {
  uint64_t value;
  int has_sleepers;
  pthread_mutex_t lock;
  pthread_cond_t changed;
} kz_signal;

typedef struct {
  kz_int next KZ_OWN_LINE;
  kz_int end;
  kz_pool *pool;
  kz_thread *thread;
  pthread_t handle;
} kz_share;

struct kz_pool {
  void (*task)(kz_call *, const void *, kz_int);
  const void *closure;
  kz_module *module;
  int share_count, thread_count, stopping, computing;
  // The lowest task that has failed, or the number of tasks.
  kz_int failed;
  // Odd while a region is open.
  kz_signal region;
  // How many workers are inside.
  kz_signal inside KZ_OWN_LINE;
  kz_int used, most_used;
  pthread_mutex_t error_lock;
  kz_error error;
  kz_share shares[];
};

static inline void kz_relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static inline uint64_t kz_signal_value(kz_signal *signal) { return __atomic_load_n(&signal->value, __ATOMIC_SEQ_CST); }

static uint64_t kz_await_change(kz_signal *signal, uint64_t old) {
  uint64_t value;
  for (int64_t began = 0, waited = 0; waited < KZ_YIELD_NANOSECONDS;) {
    for (int spin = 0; spin < 64; spin++) {
      if ((value = kz_signal_value(signal)) != old) return value;
      kz_relax();
    }
    if (began) waited = kz_nanoseconds() - began;
    else began = kz_nanoseconds();
    if (waited > KZ_SPIN_NANOSECONDS) sched_yield();
  }
  pthread_mutex_lock(&signal->lock);
  for (;;) {
    __atomic_store_n(&signal->has_sleepers, 1, __ATOMIC_SEQ_CST);
    if ((value = kz_signal_value(signal)) != old) break;
    pthread_cond_wait(&signal->changed, &signal->lock);
  }
  pthread_mutex_unlock(&signal->lock);
  return value;
}

static uint64_t kz_signal_add(kz_signal *signal, int change) {
  return __atomic_add_fetch(&signal->value, (uint64_t)change, __ATOMIC_SEQ_CST);
}

static void kz_wake(kz_signal *signal) {
  if (!__atomic_load_n(&signal->has_sleepers, __ATOMIC_SEQ_CST)) return;
  pthread_mutex_lock(&signal->lock);
  __atomic_store_n(&signal->has_sleepers, 0, __ATOMIC_SEQ_CST);
  pthread_mutex_unlock(&signal->lock);
  pthread_cond_broadcast(&signal->changed);
}

// Tasks above one that has failed are skipped.
static __attribute__((noinline)) void kz_run_shares(kz_pool *pool, kz_thread *thread, int home, volatile kz_int *task) {
  for (int step = 0; step < pool->share_count; step++) {
    kz_share *share = &pool->shares[(home + step) % pool->share_count];
    while (__atomic_load_n(&share->next, __ATOMIC_RELAXED) < share->end) {
      kz_int index = __atomic_fetch_add(&share->next, 1, __ATOMIC_RELAXED);
      if (index >= share->end || index > __atomic_load_n(&pool->failed, __ATOMIC_RELAXED)) break;
      *task = index;
      pool->task(&thread->call, pool->closure, index);
    }
  }
}

static void kz_take_part(kz_pool *pool, kz_thread *thread, int home) {
  jmp_buf handler, *const outer = thread->handler;
  const int computing = thread->computing;
  volatile kz_int task = 0;
  thread->handler = &handler;
  if (_setjmp(handler)) {
    if (thread->locked) pthread_mutex_unlock(&thread->context->constants_lock);
    thread->locked = 0;
    thread->computing = computing;
    pthread_mutex_lock(&pool->error_lock);
    if (task < pool->failed) {
      pool->error = thread->error;
      __atomic_store_n(&pool->failed, task, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&pool->error_lock);
  }
  kz_run_shares(pool, thread, home, &task);
  thread->handler = outer;
}

static void *kz_worker(void *argument) {
  kz_share *share = argument;
  kz_pool *pool = share->pool;
  kz_thread *thread = share->thread;
  for (uint64_t region = 0; !__atomic_load_n(&pool->stopping, __ATOMIC_SEQ_CST);) {
    region = kz_await_change(&pool->region, region);
    if (region % 2 == 0) continue;
    kz_signal_add(&pool->inside, 1);
    if (kz_signal_value(&pool->region) == region) {
      thread->region = region;
      thread->module = pool->module;
      thread->computing = pool->computing;
      kz_take_part(pool, thread, (int)(share - pool->shares));
      if (thread->used || thread->most_used) {
        __atomic_fetch_add(&pool->used, thread->used, __ATOMIC_RELAXED);
        __atomic_fetch_add(&pool->most_used, thread->most_used, __ATOMIC_RELAXED);
        thread->used = thread->most_used = 0;
      }
    }
    if (kz_signal_add(&pool->inside, -1) == 0) kz_wake(&pool->inside);
  }
  return NULL;
}

static int kz_start_thread(pthread_t *handle, void *(*body)(void *), void *argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, KZ_STACK_BYTES);
  // Wide enough that a frame with private arrays cannot step over it.
  pthread_attr_setguardsize(&attributes, 4 << 20);
  int error = pthread_create(handle, &attributes, body, argument);
  pthread_attr_destroy(&attributes);
  return error;
}

static void *kz_zeroed_lines(size_t bytes) {
  void *memory;
  return posix_memalign(&memory, 2 * KZ_CACHE_LINE, bytes) ? NULL : memset(memory, 0, bytes);
}

// Makes do with the threads that the system grants.
static kz_pool *kz_pool_start(kz_context *context) {
  kz_pool *pool = kz_zeroed_lines(sizeof *pool + (size_t)context->config.threads * sizeof(kz_share));
  if (!pool) return NULL;
  kz_signal *signals[] = {&pool->region, &pool->inside};
  for (int k = 0; k < 2; k++) {
    pthread_mutex_init(&signals[k]->lock, NULL);
    pthread_cond_init(&signals[k]->changed, NULL);
  }
  pthread_mutex_init(&pool->error_lock, NULL);
  for (pool->thread_count = 1; pool->thread_count < context->config.threads; pool->thread_count++) {
    kz_share *share = &pool->shares[pool->thread_count];
    kz_thread *thread = kz_zeroed_lines(sizeof *thread);
    if (!thread) break;
    thread->context = context;
    thread->in_task = 1;
    thread->next = context->main.next;
    context->main.next = share->thread = thread;
    share->pool = pool;
    if (kz_start_thread(&share->handle, kz_worker, share)) break;
  }
  return pool;
}

void kz_parallel(kz_call *call, kz_int count, void (*task)(kz_call *, const void *, kz_int), const void *closure) {
  kz_thread *thread = (kz_thread *)call;
  kz_context *context = thread->context;
  int alone = count <= 1 || thread->in_task || thread->module->threads == 1;
  if (!alone && !context->pool) context->pool = kz_pool_start(context);
  if (alone || !context->pool) {
    for (kz_int index = 0; index < count; index++) task(call, closure, index);
    return;
  }

  kz_pool *pool = context->pool;
  int shares = (int)kz_min(count, pool->thread_count), profiling = call->profiling;
  kz_int each = count / shares, longer = count % shares, start = 0;
  for (int k = 0; k < shares; k++) {
    pool->shares[k].next = start;
    pool->shares[k].end = start += each + (k < longer);
  }
  pool->task = task;
  pool->closure = closure;
  pool->module = thread->module;
  pool->computing = thread->computing;
  pool->share_count = shares;
  pool->failed = count;
  kz_take_count(context, 0, 0);
  thread->in_task = 1;
  call->profiling = 0;

  thread->region = kz_signal_add(&pool->region, 1);
  kz_wake(&pool->region);
  kz_take_part(pool, thread, 0);
  kz_signal_add(&pool->region, 1);
  for (uint64_t inside = kz_signal_value(&pool->inside); inside;) inside = kz_await_change(&pool->inside, inside);

  thread->in_task = 0;
  call->profiling = profiling;
  kz_take_count(context, pool->used, pool->most_used);
  pool->used = pool->most_used = 0;
  if (pool->failed < count) kz_raise(thread, pool->error.code, pool->error.site, "%s", pool->error.message);
}

kz_int kz_cores(kz_call *call) { return ((kz_thread *)call)->module->threads; }

int kz_available_cores(void) {
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return (int)kz_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

void kz_pool_stop(kz_context *context) {
  kz_pool *pool = context->pool;
  if (!pool) return;
  __atomic_store_n(&pool->stopping, 1, __ATOMIC_SEQ_CST);
  kz_signal_add(&pool->region, 2);
  kz_wake(&pool->region);
  for (int k = 1; k < pool->thread_count; k++) pthread_join(pool->shares[k].handle, NULL);
  free(pool);
}

typedef struct {
  void (*body)(void *);
  void *argument;
} kz_errand;

static void *kz_run_errand(void *argument) {
  kz_errand *errand = argument;
  errand->body(errand->argument);
  return NULL;
}

int kz_with_big_stack(void (*body)(void *), void *argument) {
  kz_errand errand = {body, argument};
  pthread_t handle;
  int error = kz_start_thread(&handle, kz_run_errand, &errand);
  return error ? error : pthread_join(handle, NULL);
}
