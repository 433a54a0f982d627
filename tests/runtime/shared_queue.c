// Runs a program in a command queue that another context made, and prints the last result and the number of events.
#include "runtime.h"

extern const char kenaz_device_image[], kenaz_device_image_end[];

int main(void) {
  kz_context *owner = kz_context_new(&(kz_config){.api = KZ_OPENCL});
  void *queue = kz_device_queue(owner);
  kz_context *guest = kz_context_new(&(kz_config){.api = KZ_OPENCL, .queue = queue, .device = "no such device"});
  if (!queue || kz_device_queue(guest) != queue) return 1;
  // The guest has a reference of its own.
  kz_context_free(owner);

  kz_int bytes = (kz_int)((size_t)kenaz_device_image_end - (size_t)kenaz_device_image), last, events;
  kz_module *module = kz_load(guest, &kenaz_program, kenaz_device_image, bytes);
  kz_slot results[2];
  kz_set_profiling(guest, 1);
  if (!module || kz_run(module, 0, results, &(kz_slot){.size = 8})) return 2;
  if (kz_memory_read(guest, &last, results[0].memory, 7 * sizeof last, sizeof last)) return 3;
  kz_events(guest, &events);
  printf("%d %d\n", (int)last, (int)events);
  kz_unload(module);
  kz_context_free(guest);
  return 0;
}
