// What kernels and the runtime know of each other. Device code includes this too, so it includes nothing.
#ifndef KZ_DEVICE_STATE_H
#define KZ_DEVICE_STATE_H

#define KZ_CHECK_VALUES 32

// How a launch went. Kernels write it only when something goes wrong, so it can live in mapped host memory.
typedef struct {
  // 0, or one more than the number of the check that failed.
  int check;
  // Not 0 if the arena ran out. The launch is then run again, whatever `check` says.
  int exhausted;
#ifdef __OPENCL_C_VERSION__
  long values[KZ_CHECK_VALUES];
#else
  long long values[KZ_CHECK_VALUES];
#endif
} kz_device_outcome;

#ifndef __OPENCL_C_VERSION__
// In device memory. Its address is the first argument of every kernel.
typedef struct {
  kz_device_outcome *outcome;
  // Set by the one thread that gets to write `check` and `values`. The runtime clears it after a failure.
  int claimed;
  // Aligned to 16 bytes. The runtime sets `arena_used` to 0 before each launch that allocates. A request that does not
  // fit is still added, so afterwards `arena_used` is a lower bound of the need.
  char *arena;
  unsigned long long arena_bytes, arena_used;
} kz_device_state;
#endif

// OpenCL keeps no pointers in device memory. Its kernels start with three arguments instead: a buffer holding this,
// the arena, and the dynamic shared memory. The fields mean what they do above.
typedef struct {
  kz_device_outcome outcome;
  int claimed;
  // In units of 16 bytes.
  unsigned arena_size, arena_used;
} kz_opencl_state;

#endif
