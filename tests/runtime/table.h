// Shorthand for the tables of the hand-written programs.
#include "program.h"

// Most entry points use only some of their parameters.
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))
#define PLAIN(name, unique, elem, rank)                                                                                \
  { name, 0, unique, 1, (const kz_component[]){{elem, rank}}, 0 }
#define NUMBER PLAIN("i64", 0, KZ_I64, 0)
#define ARRAY PLAIN("[]i64", 0, KZ_I64, 1)
#define UNIQUE PLAIN("[]i64", 1, KZ_I64, 1)
#define PORTS(...) ((const kz_port[]){__VA_ARGS__})
#define ENTRY(name, params, results)                                                                                   \
  { #name, name, COUNT(params), COUNT(results), params, results, 0 }
#define DEFINE(name) static void name(kz_call *call, kz_slot *out, const kz_slot *in)
#define TASK(name) static void name(kz_call *call, const void *closure, kz_int index)

static inline void give(kz_slot *out, void *memory, kz_int length) {
  out[0].memory = memory;
  out[1].size = length;
}
