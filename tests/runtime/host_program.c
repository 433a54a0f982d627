// A multicore program, written as the generator would write it.
#define _DEFAULT_SOURCE
#include "table.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

DEFINE(iota) {
  kz_int *xs = kz_alloc(call, in[0].size, 8, 1);
  if (call->profiling) kz_event_begin(call, "fill \"xs\"", 1);
  for (kz_int k = 0; k < in[0].size; k++) xs[k] = k * kz_tunable(call, 0, 1);
  if (call->profiling) kz_event_end(call);
  give(out, xs, in[0].size);
}

DEFINE(same) {
  kz_retain(call, in[0].memory);
  give(out, in[0].memory, in[1].size);
}

// Adds the second array, reversed, to the first, in place.
DEFINE(add_reversed) {
  kz_int *xs = in[0].memory, *ys = in[2].memory, n = in[1].size;
  for (kz_int k = 0; k < n; k++) xs[k] += ys[n - 1 - k];
  same(call, out, in);
}

// Fails while it has references to its argument and to new blocks of both kinds.
DEFINE(element) {
  kz_int index = in[2].size;
  void *blocks[] = {kz_alloc(call, 10, 8, 1), kz_alloc(call, 1 << 20, 8, 1), in[0].memory};
  kz_retain(call, in[0].memory);
  if (index < 0 || index >= in[1].size) kz_fail(call, 0, (kz_int[]){index, in[1].size});
  out[0].size = ((kz_int *)in[0].memory)[index];
  for (int k = 0; k < 3; k++) kz_release(call, blocks[k]);
}

DEFINE(formats) { kz_fail(call, 1, (kz_int[]){-1, -1, 0x3FB999999999999A, 1}); }

static void make_digits(kz_call *call, kz_slot *out) { iota(call, out, &(kz_slot){10}); }

DEFINE(digits) {
  const kz_slot *constant = kz_constant(call, 0, make_digits, 2, (kz_int[]){1});
  give(out, constant[0].memory, constant[1].size);
}

typedef struct {
  kz_int **rows, first_bad;
  void *shared;
} rows_closure;

TASK(fill_cell) { (*(kz_int *const *)closure)[index] = index; }

// Leaves a block for the caller to free, and uses a constant, a shared block and a nested loop on the way.
TASK(make_row) {
  const rows_closure *rows = closure;
  kz_slot constant[2];
  digits(call, constant, 0);
  kz_retain(call, rows->shared);
  kz_int *row = kz_alloc(call, index % 100 == 99 ? 100000 : 10, 8, 1);
  if (index >= rows->first_bad) kz_fail(call, 0, (kz_int[]){index, rows->first_bad});
  kz_parallel(call, 10, fill_cell, &row);
  row[0] = index + row[3] * ((kz_int *)constant[0].memory)[2];
  rows->rows[index] = row;
  kz_release(call, rows->shared);
  kz_release(call, constant[0].memory);
}

// The sum of k + 6 below the first argument. Tasks from the second argument on fail.
DEFINE(rows) {
  rows_closure rows = {kz_alloc(call, in[0].size, 8, 1), in[1].size, kz_alloc(call, 1, 8, 1)};
  kz_parallel(call, in[0].size, make_row, &rows);
  for (kz_int k = 0; k < in[0].size; k++) {
    out[0].size += rows.rows[k][0];
    kz_release(call, rows.rows[k]);
  }
  kz_release(call, rows.rows);
  kz_release(call, rows.shared);
}

TASK(tally) { (*(kz_int *const *)closure)[index]++; }

// Runs so many regions of differing widths, and gives the number of tasks that ran.
DEFINE(regions) {
  kz_int counts[7] = {0}, *closure = counts;
  for (kz_int k = 0; k < in[0].size; k++) {
    if (k % 1000 == 999) usleep(2000);
    if (call->profiling) kz_event_begin(call, "region", 0);
    kz_parallel(call, k % 8, tally, &closure);
    if (call->profiling) kz_event_end(call);
  }
  for (int k = 0; k < 7; k++) out[0].size += counts[k];
}

static void make_nothing(kz_call *call, kz_slot *out) { formats(call, out, 0); }

TASK(use_bad_constant) { kz_constant(call, 1, make_nothing, 1, (kz_int[]){0}); }

DEFINE(bad_constant) { kz_parallel(call, 100, use_bad_constant, 0); }

static kz_int descend(kz_int depth) {
  volatile char frame[1 << 16];
  frame[0] = 1;
  return depth ? descend(depth - 1) + frame[0] : 0;
}

TASK(descend_task) { (*(kz_int *const *)closure)[index] = descend((*(kz_int *const *)closure)[index]); }

DEFINE(deep) {
  kz_int depths[] = {in[0].size, in[0].size}, *closure = depths;
  kz_parallel(call, 2, descend_task, &closure);
  out[0].size = depths[0] + depths[1];
}

// The page faults taken while filling large arrays, or -1 if two of them start at the same place in a page.
DEFINE(faults) {
  struct rusage before, after;
  kz_slot arrays[3][2];
  getrusage(RUSAGE_SELF, &before);
  for (int k = 0; k < 3; k++) iota(call, arrays[k], &(kz_slot){in[0].size << k});
  getrusage(RUSAGE_SELF, &after);
  out[0].size = after.ru_minflt - before.ru_minflt;
  for (int k = 0; k < 3; k++)
    if ((arrays[k][0].size - arrays[(k + 1) % 3][0].size) % 4096 == 0) out[0].size = -1;
  for (int k = 0; k < 3; k++) kz_release(call, arrays[k][0].memory);
}

DEFINE(cores) { out[0].size = kz_cores(call); }

DEFINE(pair) {
  out[0] = in[0];
  iota(call, out + 1, in);
}

DEFINE(unpair) {
  out[0] = in[0];
  same(call, out + 1, in + 1);
}

DEFINE(crash) { *(volatile int *)in[0].memory = 0; }

DEFINE(nap) {
  usleep(1000 * in[0].size);
  out[0].size = getpid();
}

// Whether cargo's variables reach it, and the limit on core files.
DEFINE(surroundings) {
  struct rlimit core;
  getrlimit(RLIMIT_CORE, &core);
  out[0].size = getenv("CARGO_MANIFEST_DIR") != 0;
  out[1].size = core.rlim_max;
}

#define PAIR                                                                                                           \
  { "{n: i64, xs: []i64}", 1, 0, 2, (const kz_component[]){{KZ_I64, 0}, {KZ_I64, 1}}, 0 }

static const kz_entry entries[] = {
    ENTRY(iota, PORTS(NUMBER), PORTS(UNIQUE)),
    ENTRY(same, PORTS(ARRAY), PORTS(ARRAY)),
    ENTRY(add_reversed, PORTS(UNIQUE, ARRAY), PORTS(UNIQUE)),
    ENTRY(element, PORTS(ARRAY, NUMBER), PORTS(NUMBER)),
    ENTRY(crash, PORTS(NUMBER), PORTS(NUMBER)),
    ENTRY(nap, PORTS(NUMBER), PORTS(NUMBER)),
    ENTRY(surroundings, PORTS(NUMBER), PORTS(NUMBER, NUMBER)),
    ENTRY(deep, PORTS(NUMBER), PORTS(NUMBER)),
    ENTRY(faults, PORTS(NUMBER), PORTS(NUMBER)),
    ENTRY(regions, PORTS(NUMBER), PORTS(NUMBER)),
    ENTRY(unpair, PORTS(PAIR), PORTS(NUMBER, ARRAY)),
    ENTRY(pair, PORTS(NUMBER), PORTS(PAIR)),
    ENTRY(formats, PORTS(NUMBER), PORTS(NUMBER)),
    ENTRY(digits, PORTS(NUMBER), PORTS(ARRAY)),
    ENTRY(rows, PORTS(NUMBER, NUMBER), PORTS(NUMBER)),
    ENTRY(bad_constant, PORTS(NUMBER), PORTS(NUMBER)),
    ENTRY(cores, PORTS(NUMBER), PORTS(NUMBER)),
};

const kz_program kenaz_program = {
    .target = "multicore",
    .entry_count = COUNT(entries),
    .tunable_count = 1,
    .constant_count = 2,
    .entries = entries,
    .tunables = (const char *const[]){"step"},
    .checks = (const kz_check[]){{"index_out_of_bounds", "index %i is outside [%i]", 0},
                                 {"assertion_failed", "%i %u %f %b 100%%", 2}},
    .sites = (const char *const[]){"a.kz:3:5-9\na.kz:8:1-4", "a.kz:1:1-7", ""},
};
