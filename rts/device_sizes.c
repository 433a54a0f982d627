// The sizes that generated code asks for, kept within what the device allows.
#include "device.h"

#define KZ_MOST_REG_TILE 16

static kz_device *kz_started(kz_thread *thread) {
  kz_device_need(thread);
  return thread->context->device;
}

kz_int kz_device_threads(kz_call *call) { return kz_started((kz_thread *)call)->threads; }

kz_int kz_device_shared_bytes(kz_call *call) {
  kz_thread *thread = (kz_thread *)call;
  return kz_started(thread)->shared_bytes - thread->module->static_shared_bytes;
}

static kz_int kz_clamp(kz_int value, kz_int least, kz_int most) { return kz_min(kz_max(value, least), most); }

static kz_int kz_block_size(kz_thread *thread, kz_int wanted) {
  const kz_device *device = thread->context->device;
  wanted = kz_clamp(wanted, device->least_block, kz_min(device->most_block, device->most_block_axes[0]));
  return (kz_int)1 << (63 - __builtin_clzll((uint64_t)device->driver->kernel_threads(thread, wanted)));
}

static kz_int kz_tile_size(kz_thread *thread, kz_int wanted) {
  const kz_device *device = thread->context->device;
  wanted = kz_clamp(wanted, 1, device->most_block_axes[1]);
  kz_int most = kz_block_size(thread, wanted * wanted), side = 1;
  while (4 * side * side <= most || side * side < device->least_block) side *= 2;
  return side;
}

// The tunable's own value counts first, then the configuration, then what suits the device.
static kz_int kz_preferred(const kz_int *value, kz_int configured, kz_int suited, kz_int fallback) {
  return value ? *value : configured ? configured : suited ? suited : fallback;
}

kz_int kz_device_size(kz_thread *thread, const char *name, const kz_int *value, kz_int fallback) {
  const kz_config *config = &thread->context->config;
  if (strncmp(name, "default_", strlen("default_"))) return value ? *value : fallback;
  const kz_device *device = kz_started(thread);
  if (strcmp(name, "default_thread_block_size") == 0)
    return kz_block_size(thread, kz_preferred(value, config->default_block_size, device->block_size, fallback));
  if (strcmp(name, "default_grid_size") == 0)
    return kz_clamp(kz_preferred(value, config->default_grid_size, 0, fallback), 1, INT32_MAX);
  if (strcmp(name, "default_tile_size") == 0)
    return kz_tile_size(thread, kz_preferred(value, config->default_tile_size, device->tile_size, fallback));
  if (strcmp(name, "default_reg_tile_size") == 0)
    return kz_clamp(kz_preferred(value, config->default_reg_tile_size, device->reg_tile_size, fallback), 1,
                    KZ_MOST_REG_TILE);
  return value ? *value : fallback;
}
