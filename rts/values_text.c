// Reading the text form, such as `[[1, 2], [3, 4]]`, `-1.5f32` or `empty([2][0]i32)`.
#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#define KZ_WORD_BYTES 1024

int kz_peek(kz_value_file *file) {
  for (;;) {
    int next = getc_unlocked(file->file);
    // The three bytes are those of a byte order mark.
    if (isspace(next) || next == 0xEF || next == 0xBB || next == 0xBF) continue;
    if (next == '-') {
      int second = getc_unlocked(file->file);
      if (second == '-') {
        while (next != '\n' && next != EOF) next = getc_unlocked(file->file);
        continue;
      }
      ungetc(second, file->file);
    }
    ungetc(next, file->file);
    return next;
  }
}

static int kz_take(kz_value_file *file, int wanted) { return kz_peek(file) == wanted && getc_unlocked(file->file); }

static int kz_expect(kz_value_file *file, int wanted) {
  return kz_take(file, wanted) ? 0 : kz_value_problem(file, "expected '%c'", wanted);
}

// Leaves out underscores.
static int kz_read_word(kz_value_file *file, char word[KZ_WORD_BYTES]) {
  int length = 0, next;
  kz_peek(file);
  while (isalnum(next = getc_unlocked(file->file)) || (next > 0 && strchr("_.+-", next))) {
    if (length == KZ_WORD_BYTES - 1) return kz_value_problem(file, "a number has over %d characters", length);
    if (next != '_') word[length++] = (char)next;
  }
  ungetc(next, file->file);
  word[length] = 0;
  return length ? 0 : kz_value_problem(file, "expected a value");
}

static uint16_t kz_half_bits(double value) {
  int sign = signbit(value) ? 0x8000 : 0;
  if (isnan(value)) return 0x7E00;
  if (fabs(value) >= 65520) return (uint16_t)(sign | 0x7C00);
  // A significand that rounds up to the next power of two carries into the exponent.
  int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
  return (uint16_t)(sign | (((exponent + 14) << 10) + (int)nearbyint(ldexp(fabs(value), 10 - exponent))));
}

int kz_parse_float(const char *word, kz_prim elem, kz_slot *slot) {
  const char *digits = word + (*word == '-'), *name = kz_prim_names[elem];
  char *end;
  double value;
  float single;
  if (strncmp(digits, name, 3) == 0) {
    if (strcmp(digits + 3, ".inf") && strcmp(digits + 3, ".nan")) return 1;
    single = digits[4] == 'n' ? NAN : *word == '-' ? -INFINITY : INFINITY;
    value = single;
  } else {
    if (!isdigit((unsigned char)*digits)) return 1;
    // Going through a double would round an f32 twice.
    single = elem == KZ_F32 ? strtof(word, &end) : 0;
    value = elem == KZ_F32 ? 0 : strtod(word, &end);
    if (*end && strcmp(end, name)) return 1;
  }
  if (elem == KZ_F16) slot->size = kz_half_bits(value);
  else if (elem == KZ_F32) memcpy(slot, &single, sizeof single);
  else memcpy(slot, &value, sizeof value);
  return 0;
}

static int kz_parse_integer(const char *word, kz_prim elem, kz_slot *slot) {
  int negative = *word == '-';
  const char *digits = word + negative;
  char *end;
  if (!isdigit((unsigned char)*digits)) return 1;
  errno = 0;
  uint64_t magnitude = strtoull(digits, &end, tolower((unsigned char)digits[1]) == 'x' ? 16 : 10);
  uint64_t all = UINT64_MAX >> (64 - 8 * kz_prim_bytes(elem));
  uint64_t most = elem <= KZ_I64 ? all / 2 + (uint64_t)negative : negative ? 0 : all;
  slot->size = (kz_int)((negative ? -magnitude : magnitude) & all);
  return errno || magnitude > most || (*end && strcmp(end, kz_prim_names[elem]));
}

static int kz_read_scalar(kz_value_file *file, kz_prim elem, kz_slot *slot) {
  char word[KZ_WORD_BYTES];
  int failed;
  if (kz_read_word(file, word)) return 1;
  if (elem == KZ_BOOL) failed = !(slot->size = strcmp(word, "true") == 0) && strcmp(word, "false");
  else failed = elem >= KZ_F16 ? kz_parse_float(word, elem, slot) : kz_parse_integer(word, elem, slot);
  return failed ? kz_value_problem(file, "%.100s is not a value of type %s", word, kz_prim_names[elem]) : 0;
}

static int kz_expect_word(kz_value_file *file, const char *wanted) {
  char word[KZ_WORD_BYTES];
  return kz_read_word(file, word) || strcmp(word, wanted) ? kz_value_problem(file, "expected %s", wanted) : 0;
}

static int kz_read_empty(kz_value_file *file, kz_component type, kz_slot *sizes) {
  int has_zero = 0;
  if (kz_expect_word(file, "empty") || kz_expect(file, '(')) return 1;
  for (int axis = 0; axis < type.rank; axis++) {
    if (kz_expect(file, '[') || kz_read_scalar(file, KZ_U64, &sizes[axis]) || kz_expect(file, ']')) return 1;
    if ((uint64_t)sizes[axis].size >= (uint64_t)KZ_ENORMOUS) return kz_value_problem(file, "a size is 2^56 or more");
    has_zero |= sizes[axis].size == 0;
  }
  if (kz_expect_word(file, kz_prim_names[type.elem]) || kz_expect(file, ')')) return 1;
  return has_zero ? 0 : kz_value_problem(file, "an empty array needs a size of 0");
}

// A size is 0 until the first row on its axis has been read.
static int kz_read_rows(kz_value_file *file, kz_component type, int axis, kz_slot *sizes, FILE *elements) {
  if (axis == type.rank) {
    kz_slot scalar;
    if (kz_read_scalar(file, type.elem, &scalar)) return 1;
    return fwrite(&scalar, (size_t)kz_prim_bytes(type.elem), 1, elements) ? 0 : kz_value_problem(file, "out of memory");
  }
  if (kz_expect(file, '[')) return 1;
  if (kz_take(file, ']'))
    return type.rank == 1 ? 0 : kz_value_problem(file, "write an empty array as empty([2][0]i32)");
  kz_int count = 0;
  do {
    if (kz_read_rows(file, type, axis + 1, sizes, elements)) return 1;
    count++;
  } while (kz_take(file, ',') && kz_peek(file) != ']');
  if (kz_expect(file, ']')) return 1;
  if (sizes[axis].size && sizes[axis].size != count) return kz_value_problem(file, "the rows differ in length");
  sizes[axis].size = count;
  return 0;
}

static int kz_read_text_value(kz_value_file *file, kz_component type, kz_slot *slots) {
  if (type.rank == 0) return kz_read_scalar(file, type.elem, slots);
  char *data = NULL;
  size_t bytes = 0;
  FILE *elements = open_memstream(&data, &bytes);
  if (!elements) return kz_value_problem(file, "out of memory");
  int failed =
      kz_peek(file) == 'e' ? kz_read_empty(file, type, slots + 1) : kz_read_rows(file, type, 0, slots + 1, elements);
  if (fclose(elements)) failed = kz_value_problem(file, "out of memory");
  if (!failed && (!(slots->memory = kz_memory_new(file->context, (kz_int)bytes)) ||
                  kz_memory_write(file->context, slots->memory, 0, data, (kz_int)bytes)))
    failed = kz_context_problem(file);
  free(data);
  return failed;
}

int kz_read_value(kz_value_file *file, kz_component type, kz_slot *slots) {
  memset(slots, 0, (size_t)(1 + type.rank) * sizeof *slots);
  int first = kz_peek(file);
  if (first == EOF) return kz_value_problem(file, "%s", ferror(file->file) ? strerror(errno) : "no value is left");
  int failed = first == 'b' ? kz_read_binary_value(file, type, slots) : kz_read_text_value(file, type, slots);
  if (failed && type.rank) {
    kz_memory_drop(file->context, slots->memory);
    slots->memory = NULL;
  }
  return failed;
}
