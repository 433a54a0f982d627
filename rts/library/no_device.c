// Takes the place of the device layer for the targets "c" and "multicore", whose libraries are then half the size.
#include "internal.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

// Without a device, these have nothing to do.
void kz_device_enter(kz_thread *thread) {}
void kz_device_resume(kz_thread *thread) {}
void kz_device_need(kz_thread *thread) {}
void kz_device_finish(kz_thread *thread) {}
void kz_device_recover(kz_thread *thread) {}
void kz_device_unload(kz_module *module) {}
void kz_device_close(kz_context *context) {}

// These are called only if there is one.
kz_int kz_device_size(kz_thread *thread, const char *name, const kz_int *value, kz_int fallback) { abort(); }
void *kz_device_reserve(kz_context *context, kz_int bytes) { abort(); }
void kz_device_dispose(kz_context *context, void *address) { abort(); }
void kz_device_load(kz_thread *thread, kz_module *module, const void *image, kz_int bytes) { abort(); }
void kz_device_read(kz_call *call, void *to, const void *memory, kz_int offset, kz_int bytes, int site) { abort(); }
void kz_device_write(kz_call *call, void *memory, kz_int offset, const void *from, kz_int bytes, int site) { abort(); }
void kz_device_copy(kz_call *call, void *to, kz_int to_offset, const void *from, kz_int from_offset, kz_int bytes,
                    int site) {
  abort();
}

#pragma GCC diagnostic pop
