// The host side of a GPU program. Its kernels are in mock_cuda.c or, with -DOPENCL, in device_kernels.cl.
#include "table.h"

enum { COUNT_UP, AT_MOST, GREEDY, WILD };

static void launch(kz_call *call, int kernel, kz_int blocks, void *memory, kz_int number) {
  kz_int shape[] = {blocks, 1, 1, 32, 1, 1, kz_tunable(call, 0, kz_device_shared_bytes(call))};
  kz_launch(call, kernel, shape, (void *[]){0, &memory, &number});
}

DEFINE(iota) {
  give(out, kz_alloc(call, in[0].size, 8, 1), in[0].size);
  launch(call, COUNT_UP, in[0].size, out[0].memory, 0);
}

DEFINE(copy) {
  give(out, kz_alloc(call, in[1].size, 8, 1), in[1].size);
  kz_device_copy(call, out[0].memory, 0, in[0].memory, 0, 8 * in[1].size, 1);
}

// Checks that no element is above the number. The last argument picks what follows the kernel.
DEFINE(bounded) {
  launch(call, AT_MOST, in[1].size, in[0].memory, in[2].size);
  if (in[3].size == 1) kz_device_read(call, out, in[0].memory, 8, 8, 1);
  if (in[3].size == 2) launch(call, WILD, 1, in[0].memory, 0);
  if (in[3].size == 3) kz_fail(call, 1, 0);
}

DEFINE(wild) { launch(call, WILD, 1, 0, 0); }

// 100 more than the number of blocks in the run that counted.
DEFINE(greedy) {
  void *cell = kz_alloc(call, 1, 8, 1);
  kz_device_write(call, cell, 0, &(kz_int){100}, 8, 1);
  launch(call, GREEDY, in[0].size, cell, in[1].size);
  kz_device_read(call, out, cell, 0, 8, 1);
  kz_release(call, cell);
}

// Like iota, by many small writes from one buffer.
DEFINE(poke) {
  give(out, kz_alloc(call, in[0].size, 8, 1), in[0].size);
  for (kz_int k = 0; k < in[0].size; k++) kz_device_write(call, out[0].memory, 8 * k, &k, 8, 1);
}

// Holds so many blocks at once, then allocates ever larger ones, which do not all fit in the pool.
DEFINE(churn) {
  void *blocks[in[0].size];
  for (kz_int k = 0; k < in[0].size; k++) blocks[k] = kz_alloc(call, k, 8, 1);
  for (kz_int k = 0; k < in[0].size; k++) kz_release(call, blocks[k]);
  for (kz_int k = 1; k <= 12; k++) {
    void *block = kz_alloc(call, k * 10, 1 << 20, 1);
    launch(call, COUNT_UP, 1, block, 0);
    kz_release(call, block);
  }
  out[0].size = kz_device_threads(call);
}

// The block, grid, tile and register tile.
DEFINE(sizes) {
  kz_int sizes[] = {kz_tunable(call, 1, 256), kz_tunable(call, 2, kz_device_threads(call)), kz_tunable(call, 3, 16),
                    kz_tunable(call, 4, 4)};
  give(out, kz_alloc(call, 4, 8, 1), 4);
  kz_device_write(call, out[0].memory, 0, sizes, sizeof sizes, 1);
}

static const kz_entry entries[] = {
    ENTRY(iota, PORTS(NUMBER), PORTS(ARRAY)),
    ENTRY(copy, PORTS(ARRAY), PORTS(ARRAY)),
    ENTRY(wild, PORTS(NUMBER), PORTS(NUMBER)),
    ENTRY(bounded, PORTS(ARRAY, NUMBER, NUMBER), PORTS(NUMBER)),
    ENTRY(greedy, PORTS(NUMBER, NUMBER), PORTS(NUMBER)),
    ENTRY(poke, PORTS(NUMBER), PORTS(ARRAY)),
    ENTRY(churn, PORTS(NUMBER), PORTS(NUMBER)),
    ENTRY(sizes, PORTS(NUMBER), PORTS(ARRAY)),
};

static const unsigned char argument_bytes[] = {8, 8, 8};

const kz_program kenaz_program = {
#ifdef OPENCL
    .target = "opencl",
#else
    .target = "cuda",
#endif
    .entry_count = COUNT(entries),
    .kernel_count = 4,
    .tunable_count = 5,
    .entries = entries,
    .kernels = (const kz_kernel[]){{"count_up", "map", 1, 0, 0, 0, 3, argument_bytes},
                                   {"at_most", "check", 0, 1, 0, 0, 3, argument_bytes},
                                   {"greedy", "irregular", 1, 1, 1, (const int[]){1, -1}, 3, argument_bytes},
                                   {"wild", "stray", 0, 0, 0, 0, 3, argument_bytes}},
    .tunables = (const char *const[]){"shared", "default_thread_block_size", "default_grid_size", "default_tile_size",
                                      "default_reg_tile_size"},
    .checks = (const kz_check[]){{"assertion_failed", "%i is above %i", 0}, {"division_by_zero", "on the host", 1}},
    .sites = (const char *const[]){"g.kz:2:1-5", "g.kz:1:1-5"},
};
