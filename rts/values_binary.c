// The binary form: `b`, the version, the rank, the type in four characters, the sizes, and the elements.
#include "values.h"

#include <errno.h>
#include <stdarg.h>

// Arrays pass through a buffer that stays in the cache. One for memory is on the stack of a library's caller.
#define KZ_CHUNK_BYTES (256 << 10)
#define KZ_MEMORY_CHUNK_BYTES (32 << 10)

const char *const kz_prim_names[] = {"bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64"};

int kz_value_problem(kz_value_file *file, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(file->problem, sizeof file->problem, format, arguments);
  va_end(arguments);
  return 1;
}

int kz_context_problem(kz_value_file *file) {
  return kz_value_problem(file, "%s", kz_last_error(file->context)->message);
}

kz_int kz_value_bytes(kz_component type, const kz_slot *slots) {
  kz_int bytes = kz_prim_bytes(type.elem);
  for (int axis = 1; axis <= type.rank; axis++)
    if (slots[axis].size == 0) return 0;
  for (int axis = 1; axis <= type.rank; axis++)
    if (__builtin_mul_overflow(bytes, slots[axis].size, &bytes) || bytes >= KZ_ENORMOUS) return -1;
  return bytes;
}

static int kz_read_bytes(kz_value_file *file, void *to, kz_int bytes, int are_bools) {
  if (!file->file) {
    memcpy(to, file->bytes, (size_t)bytes);
    file->bytes += bytes;
  } else if (fread(to, 1, (size_t)bytes, file->file) != (size_t)bytes) {
    return kz_value_problem(file, "%s", ferror(file->file) ? strerror(errno) : "the file ends inside a value");
  }
  for (unsigned char *byte = to; are_bools && byte < (unsigned char *)to + bytes; byte++) *byte = *byte != 0;
  return 0;
}

static int kz_read_elements(kz_value_file *file, void *memory, kz_int bytes, int are_bools) {
  kz_int step = file->file ? KZ_CHUNK_BYTES : KZ_MEMORY_CHUNK_BYTES;
  char chunk[kz_min(bytes, step) + 1];
  for (kz_int done = 0; done < bytes; done += step) {
    kz_int length = kz_min(bytes - done, step);
    if (kz_read_bytes(file, chunk, length, are_bools)) return 1;
    if (kz_memory_write(file->context, memory, done, chunk, length)) return kz_context_problem(file);
  }
  return 0;
}

int kz_read_binary_value(kz_value_file *file, kz_component type, kz_slot *slots) {
  unsigned char header[KZ_VALUE_HEADER_BYTES + 1] = {0};
  if (kz_read_bytes(file, header, KZ_VALUE_HEADER_BYTES, 0)) return 1;
  if (header[1] != 2) return kz_value_problem(file, "the binary format has version %d, and only 2 is known", header[1]);
  const char *name = (char *)header + 3 + strspn((char *)header + 3, " ");
  int found = KZ_F64;
  while (found >= 0 && strcmp(name, kz_prim_names[found])) found--;
  if (found < 0) return kz_value_problem(file, "the binary value has an unknown element type");
  if (found != (int)type.elem || header[2] != type.rank)
    return kz_value_problem(file, "expected %s of rank %d, but found %s of rank %d", kz_prim_names[type.elem],
                            type.rank, name, header[2]);
  if (type.rank == 0) return kz_read_bytes(file, slots, kz_prim_bytes(type.elem), type.elem == KZ_BOOL);

  if (kz_read_bytes(file, slots + 1, type.rank * (kz_int)sizeof *slots, 0)) return 1;
  for (int axis = 1; axis <= type.rank; axis++)
    if ((uint64_t)slots[axis].size >= (uint64_t)KZ_ENORMOUS) return kz_value_problem(file, "a size is 2^56 or more");
  kz_int bytes = kz_value_bytes(type, slots);
  if (bytes < 0) return kz_value_problem(file, "the array has 2^56 bytes or more");
  if (!(slots->memory = kz_memory_new(file->context, bytes))) return kz_context_problem(file);
  return kz_read_elements(file, slots->memory, bytes, type.elem == KZ_BOOL);
}

static int kz_write_bytes(kz_value_file *file, const void *from, kz_int bytes) {
  if (file->file)
    return fwrite(from, 1, (size_t)bytes, file->file) != (size_t)bytes && kz_value_problem(file, "%s", strerror(errno));
  memcpy(file->bytes, from, (size_t)bytes);
  file->bytes += bytes;
  return 0;
}

int kz_write_value(kz_value_file *file, kz_component type, const kz_slot *slots) {
  kz_int bytes = kz_value_bytes(type, slots);
  char header[KZ_VALUE_HEADER_BYTES + 1];
  snprintf(header, sizeof header, "b\2%c%4s", type.rank, kz_prim_names[type.elem]);
  if (kz_write_bytes(file, header, KZ_VALUE_HEADER_BYTES)) return 1;
  if (type.rank == 0) return kz_write_bytes(file, slots, bytes);
  if (kz_write_bytes(file, slots + 1, type.rank * (kz_int)sizeof *slots)) return 1;
  if (!file->file) {
    file->bytes += bytes;
    return kz_memory_read(file->context, file->bytes - bytes, slots->memory, 0, bytes) && kz_context_problem(file);
  }
  char chunk[kz_min(kz_max(bytes, 1), KZ_CHUNK_BYTES)];
  for (kz_int done = 0; done < bytes; done += KZ_CHUNK_BYTES) {
    kz_int length = kz_min(bytes - done, KZ_CHUNK_BYTES);
    if (kz_memory_read(file->context, chunk, slots->memory, done, length)) return kz_context_problem(file);
    if (kz_write_bytes(file, chunk, length)) return 1;
  }
  return 0;
}
