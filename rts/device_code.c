// Getting a program's kernels onto the device: from its image, from the user's files, or from the cache file.
#include "device.h"

#include <errno.h>

#define KZ_SOURCE_MARK "// kenaz"
#define KZ_TEMPORARY_HEADER 16

kz_bytes kz_temporary(kz_thread *thread, size_t bytes) {
  kz_device *device = thread->context->device;
  void **record = kz_record(thread, KZ_TEMPORARY_HEADER + bytes + 1, 1);
  *record = device->temporaries;
  device->temporaries = record;
  return (kz_bytes){(char *)record + KZ_TEMPORARY_HEADER, bytes};
}

void kz_free_temporaries(kz_device *device) {
  for (void **record; (record = device->temporaries); free(record)) device->temporaries = *record;
}

// This also aligns a cubin, and ends text with a zero.
static kz_bytes kz_temporary_copy(kz_thread *thread, const void *data, size_t length) {
  kz_bytes copy = kz_temporary(thread, length);
  if (length) memcpy(copy.data, data, length);
  return copy;
}

// The data is null if the file cannot be read, and errno says why.
static kz_bytes kz_read_code(kz_thread *thread, const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) return kz_no_bytes;
  char *data = NULL, piece[1 << 12];
  size_t length = 0, got;
  FILE *whole = open_memstream(&data, &length);
  while (whole && (got = fread(piece, 1, sizeof piece, file))) fwrite(piece, 1, got, whole);
  int error = !whole || ferror(file) ? errno : 0;
  fclose(file);
  if (whole) fclose(whole);
  kz_bytes bytes = error ? kz_no_bytes : kz_temporary_copy(thread, data, length);
  free(data);
  errno = error;
  return bytes;
}

static kz_bytes kz_read_given_code(kz_thread *thread, const char *path) {
  kz_bytes bytes = kz_read_code(thread, path);
  if (!bytes.length)
    kz_raise(thread, "bad_request", -1, "cannot read %s: %s", path, bytes.data ? "it is empty" : strerror(errno));
  return bytes;
}

// If it gives 0, errno says why.
static int kz_write_code(const char *path, const kz_bytes *parts, int count) {
  FILE *file = fopen(path, "wb");
  int written = file != NULL;
  for (int k = 0; written && k < count; k++)
    written = !parts[k].length || fwrite(parts[k].data, parts[k].length, 1, file);
  return file && fclose(file) == 0 && written;
}

static void kz_dump_code(kz_thread *thread, const char *path, kz_bytes code) {
  if (path && !kz_write_code(path, &code, 1))
    kz_raise(thread, "bad_request", -1, "cannot write %s: %s", path, strerror(errno));
}

void kz_refuse_source(kz_thread *thread, const char *reason, const char *log) {
  const kz_config *config = &thread->context->config;
  kz_raise(thread, config->load_source || config->build_option_count ? "bad_request" : "internal", -1,
           "cannot compile the device code: %s\n%s", reason, log);
}

// A cache file is all that the binary depends on, in full, then a checksum of the binary, then the binary.
static kz_bytes kz_cache_key(kz_thread *thread, kz_bytes source) {
  const kz_config *config = &thread->context->config;
  const kz_device *device = thread->context->device;
  const char *fixed[] = {"kenaz device cache 1", device->info.platform, device->info.name, device->version,
                         source.data};
  int fixed_count = sizeof fixed / sizeof *fixed, count = fixed_count + config->build_option_count;
  const char *fields[count];
  size_t length = sizeof count;
  for (int k = 0; k < count; k++) {
    fields[k] = k < fixed_count ? fixed[k] : config->build_options[k - fixed_count];
    length += strlen(fields[k]) + 1;
  }
  kz_bytes key = kz_temporary(thread, length);
  char *end = mempcpy(key.data, &count, sizeof count);
  for (int k = 0; k < count; k++) end = stpcpy(end, fields[k]) + 1;
  return key;
}

// FNV-1a. Some drivers crash on a damaged binary, such as two writers at once may leave.
static uint64_t kz_checksum(kz_bytes bytes) {
  uint64_t sum = 0xCBF29CE484222325u;
  for (size_t k = 0; k < bytes.length; k++) sum = (sum ^ (unsigned char)bytes.data[k]) * 0x100000001B3u;
  return sum;
}

// Empty on a miss.
static kz_bytes kz_read_cache(kz_thread *thread, const char *path, kz_bytes key) {
  kz_bytes file = kz_read_code(thread, path);
  size_t start = key.length + sizeof(uint64_t);
  if (file.length <= start || memcmp(file.data, key.data, key.length)) return kz_no_bytes;
  kz_bytes binary = kz_temporary_copy(thread, file.data + start, file.length - start);
  uint64_t sum = kz_checksum(binary);
  return memcmp(file.data + key.length, &sum, sizeof sum) ? kz_no_bytes : binary;
}

static int kz_load_binary(kz_thread *thread, kz_module *module, kz_bytes binary) {
  const kz_driver *driver = thread->context->device->driver;
  int error = driver->load(thread, module, binary);
  if (!driver->is_out_of_memory(error)) return error;
  kz_store_empty_cache(thread->context);
  return driver->load(thread, module, binary);
}

static void kz_build_or_recall(kz_thread *thread, kz_module *module, kz_bytes source) {
  kz_context *context = thread->context;
  const char *dump = context->config.dump_binary, *cache = dump ? NULL : context->config.cache_file;
  kz_bytes key = cache ? kz_cache_key(thread, source) : kz_no_bytes;
  kz_bytes binary = cache ? kz_read_cache(thread, cache, key) : kz_no_bytes;
  if (binary.length && kz_load_binary(thread, module, binary) == 0) {
    kz_log(context, "Loaded the device code from the cache file %s", cache);
    return;
  }
  int64_t began = kz_nanoseconds();
  context->device->driver->build(thread, module, source, cache || dump ? &binary : NULL);
  kz_log(context, "Compiled the device code in %.1f ms", (double)(kz_nanoseconds() - began) / 1e6);
  kz_dump_code(thread, dump, binary);
  if (!cache) return;
  uint64_t sum = kz_checksum(binary);
  if (!kz_write_code(cache, (kz_bytes[]){key, {(char *)&sum, sizeof sum}, binary}, 3))
    kz_log(context, "Cannot write the cache file %s: %s", cache, strerror(errno));
}

static void kz_load_code(kz_thread *thread, kz_module *module, const char *image, size_t bytes) {
  const kz_config *config = &thread->context->config;
  const kz_device *device = thread->context->device;
  int marked = bytes >= strlen(KZ_SOURCE_MARK) && memcmp(image, KZ_SOURCE_MARK, strlen(KZ_SOURCE_MARK)) == 0;
  size_t source_bytes = marked ? strnlen(image, bytes) : 0, start = source_bytes + (marked && source_bytes < bytes);
  kz_bytes source = kz_temporary_copy(thread, image, source_bytes);
  kz_bytes binary = kz_temporary_copy(thread, image + start, bytes - start);
  if (config->load_source) source = kz_read_given_code(thread, config->load_source);
  // The image's binary was built from other source or with other options, or is not in the form to dump.
  if (source.length && (config->load_source || config->build_option_count || config->dump_binary)) binary.length = 0;
  if (config->load_binary) binary = kz_read_given_code(thread, config->load_binary);
  kz_dump_code(thread, config->dump_source, source);
  if (device->driver->admit) device->driver->admit(thread, source.data);

  if (binary.length) {
    int error = kz_load_binary(thread, module, binary);
    if (error && config->load_binary)
      kz_raise(thread, "bad_request", -1, "cannot load %s: %s", config->load_binary,
               device->driver->reason(device, error));
    if (!source.length) kz_device_check(thread, error, "load the device code", -1);
    if (!error) {
      kz_dump_code(thread, config->dump_binary, binary);
      return;
    }
    kz_log(thread->context, "The device cannot load the program's binary: %s", device->driver->reason(device, error));
  }
  kz_build_or_recall(thread, module, source);
}

void kz_device_load(kz_thread *thread, kz_module *module, const void *image, kz_int bytes) {
  if (bytes == 0) {
    kz_dump_code(thread, thread->context->config.dump_source, kz_no_bytes);
    kz_dump_code(thread, thread->context->config.dump_binary, kz_no_bytes);
    return;
  }
  kz_device_enter(thread);
  kz_load_code(thread, module, image, (size_t)bytes);
  kz_free_temporaries(thread->context->device);
}

void kz_device_unload(kz_module *module) {
  kz_device *device = module->context->device;
  if (!module->device_code) return;
  device->last_kernel = NULL;
  device->driver->attach(device);
  device->driver->unload(device, module);
}
