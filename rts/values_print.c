// Writing the text form.
#include "values.h"

#include <inttypes.h>
#include <math.h>

static double kz_half_value(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                     : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                    : ldexp(fraction, -24);
  return bits >> 15 ? -magnitude : magnitude;
}

static void kz_print_float(FILE *out, kz_prim elem, kz_slot slot) {
  const char *name = kz_prim_names[elem];
  float single;
  double value;
  memcpy(&single, &slot, sizeof single);
  memcpy(&value, &slot, sizeof value);
  if (elem != KZ_F64) value = elem == KZ_F32 ? single : kz_half_value((uint16_t)slot.size);
  if (!isfinite(value)) {
    fprintf(out, "%s%s.%s", value < 0 ? "-" : "", name, isnan(value) ? "nan" : "inf");
    return;
  }
  // Starts with as many digits as the type always keeps, and adds more until the text reads back as the same bits.
  char text[64];
  kz_slot read = {0};
  int digits = elem == KZ_F16 ? 3 : elem == KZ_F32 ? 6 : 15;
  do snprintf(text, sizeof text, "%.*g", digits++, value);
  while (digits <= 17 && (kz_parse_float(text, elem, &read) || read.size != slot.size));
  fprintf(out, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0", name);
}

static void kz_print_scalar(FILE *out, kz_prim elem, const void *bytes) {
  kz_slot slot = {0};
  int unused_bits = 64 - 8 * kz_prim_bytes(elem);
  memcpy(&slot, bytes, (size_t)kz_prim_bytes(elem));
  uint64_t bits = (uint64_t)slot.size;
  if (elem == KZ_BOOL) fputs(bits ? "true" : "false", out);
  else if (elem >= KZ_F16) kz_print_float(out, elem, slot);
  else if (elem >= KZ_U8) fprintf(out, "%" PRIu64 "%s", bits, kz_prim_names[elem]);
  else fprintf(out, "%" PRId64 "%s", (int64_t)(bits << unused_bits) >> unused_bits, kz_prim_names[elem]);
}

// Gives the address after the last element that it printed.
static const char *kz_print_rows(FILE *out, kz_prim elem, int rank, const kz_slot *sizes, const char *elements) {
  if (rank == 0) {
    kz_print_scalar(out, elem, elements);
    return elements + kz_prim_bytes(elem);
  }
  for (kz_int row = 0; row < sizes->size; row++) {
    fputs(row ? ", " : "[", out);
    elements = kz_print_rows(out, elem, rank - 1, sizes + 1, elements);
  }
  putc(']', out);
  return elements;
}

int kz_print_value(kz_value_file *file, kz_component type, const kz_slot *slots) {
  kz_int bytes = kz_value_bytes(type, slots);
  if (bytes == 0) {
    fputs("empty(", file->file);
    for (int axis = 1; axis <= type.rank; axis++) fprintf(file->file, "[%" PRId64 "]", slots[axis].size);
    fprintf(file->file, "%s)", kz_prim_names[type.elem]);
    return 0;
  }
  if (!type.rank || file->context->config.api == KZ_HOST) {
    kz_print_rows(file->file, type.elem, type.rank, slots + 1, type.rank ? slots->memory : (const void *)slots);
    return 0;
  }
  char *elements = malloc((size_t)bytes);
  if (!elements) return kz_value_problem(file, "out of memory");
  int failed = kz_memory_read(file->context, elements, slots->memory, 0, bytes) && kz_context_problem(file);
  if (!failed) kz_print_rows(file->file, type.elem, type.rank, slots + 1, elements);
  free(elements);
  return failed;
}
