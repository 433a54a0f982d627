// Stands in for the flags that Kenaz gives a C compiler, since a library is built with its user's.
#define KZ_LIBRARY
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#if !defined(__GNUC__)
#error "this file needs gcc or clang"
#elif !defined(__clang__)
#pragma GCC optimize("wrapv", "no-strict-aliasing", "no-trapping-math", "fp-contract=fast")
#pragma GCC optimize("tree-vectorize", "vect-cost-model=dynamic")
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

// Several libraries can then be loaded into one process, each with its own runtime and program.
#pragma GCC visibility push(hidden)
#include "runtime.h"
#pragma GCC visibility pop
