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
  long long values[KZ_CHECK_VALUES];
} kz_device_outcome;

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
