// kenaz needs: cl_khr_fp64
// The kernels of device_program.c, as mock_cuda.c has them. The first thread of each block does its work.
typedef struct {
  int check, exhausted;
  long values[32];
  int claimed;
  uint arena_size, arena_used;
} state;

#define KERNEL(name)                                                                                                   \
  __kernel void name(__global state *state, __global char *arena, __local char *shared, __global long *xs, long number)

#ifndef STEP
#define STEP 1
#endif

KERNEL(count_up) {
  if (get_local_id(0) == 0) xs[get_group_id(0)] = get_group_id(0) * STEP;
}

KERNEL(at_most) {
  for (size_t k = 0; get_global_id(0) == 0 && k < get_num_groups(0); k++) {
    if (xs[k] <= number || atomic_xchg(&state->claimed, 1)) continue;
    state->check = 1;
    state->values[0] = xs[k];
    state->values[1] = number;
  }
}

// Adds its number of blocks to the first element, and takes so many bytes for each block.
KERNEL(greedy) {
  if (get_global_id(0) != 0) return;
  xs[0] += get_num_groups(0);
  state->arena_used += get_num_groups(0) * number / 16;
  if (state->arena_used <= state->arena_size) arena[(long)state->arena_used * 16 - 1] = 1;
  else state->check = state->exhausted = 1;
}

KERNEL(wild) {}
