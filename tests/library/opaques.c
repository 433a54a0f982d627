// Records, sums, arrays of them and abstract values, on opaques.kz. OLD_ABI is defined for --abi 0.25.
#include "support.h"

typedef struct futhark_opaque_point point;
typedef struct futhark_opaque_shape shape;

static const int32_t numbers[] = {4, 5, 6};

static point *new_point(context *ctx, float x, float y) {
  point *made;
  OK(futhark_new_opaque_point(ctx, &made, x, y));
  return made;
}

// Frees the point.
static void expect_point(context *ctx, point *value, float x, float y) {
  float found[2];
  OK(futhark_project_opaque_point_x(ctx, &found[0], value) || futhark_project_opaque_point_y(ctx, &found[1], value));
  assert(found[0] == x && found[1] == y);
  OK(futhark_free_opaque_point(ctx, value));
}

static shape *new_path(context *ctx, int64_t count, float width) {
  struct futhark_i32_1d *steps = futhark_new_i32_1d(ctx, numbers, count);
  shape *made;
  OK(futhark_new_opaque_shape_path(ctx, &made, steps, width));
  OK(futhark_free_i32_1d(ctx, steps));
  return made;
}

// Frees the shape.
static void expect_path(context *ctx, shape *value, int64_t count, float width) {
  struct futhark_i32_1d *steps;
  float found;
  assert(futhark_variant_opaque_shape(ctx, value) == 2);
  OK(futhark_destruct_opaque_shape_path(ctx, &steps, &found, value));
  OK(futhark_free_opaque_shape(ctx, value));
  assert(found == width);
  expect_i32s(ctx, steps, count, numbers);
}

static void records_and_tuples(context *ctx) {
  point *at = new_point(ctx, 1, 2);
  struct futhark_i32_1d *items = futhark_new_i32_1d(ctx, numbers, 3);
  struct futhark_opaque_bag *bag = NULL;
  assert(futhark_new_opaque_bag(ctx, &bag, at, NULL) == 1 && !bag);
  expect_error(ctx, "NULL");
  OK(futhark_new_opaque_bag(ctx, &bag, at, items));
  OK(futhark_free_opaque_point(ctx, at) || futhark_free_i32_1d(ctx, items));
  OK(futhark_project_opaque_bag_at(ctx, &at, bag) || futhark_project_opaque_bag_items(ctx, &items, bag));
  expect_point(ctx, at, 1, 2);
  expect_i32s(ctx, items, 3, numbers);

  int64_t count;
#ifdef OLD_ABI
  OK(futhark_entry_unpackzq(ctx, &at, &items, &count, bag));
  OK(futhark_entry_nothing(ctx, 1));
  assert(futhark_entry_nothing(ctx, 0) == FUTHARK_PROGRAM_ERROR);
#else
  struct futhark_opaque_tup3_point_arr1d_i32_i64 *tuple;
  OK(futhark_entry_unpackzq(ctx, &tuple, bag));
  OK(futhark_project_opaque_tup3_point_arr1d_i32_i64_0(ctx, &at, tuple));
  OK(futhark_project_opaque_tup3_point_arr1d_i32_i64_1(ctx, &items, tuple));
  OK(futhark_project_opaque_tup3_point_arr1d_i32_i64_2(ctx, &count, tuple));
  OK(futhark_free_opaque_tup3_point_arr1d_i32_i64(ctx, tuple));
  struct futhark_opaque_unit *unit;
  OK(futhark_entry_nothing(ctx, &unit, 1) || futhark_free_opaque_unit(ctx, unit));
  assert(futhark_entry_nothing(ctx, &unit, 0) == FUTHARK_PROGRAM_ERROR);
#endif
  expect_error(ctx, "not positive");
  OK(futhark_free_opaque_bag(ctx, bag));
  assert(count == 3);
  expect_point(ctx, at, 1, 2);
  expect_i32s(ctx, items, 3, numbers);
}

static void sums(context *ctx) {
  expect_path(ctx, new_path(ctx, 3, 0.5f), 3, 0.5f);
  point *at = new_point(ctx, 7, 8), *found = NULL;
  shape *dot, *none;
  OK(futhark_new_opaque_shape_dot(ctx, &dot, at) || futhark_new_opaque_shape_none(ctx, &none));
  assert(futhark_variant_opaque_shape(ctx, dot) == 0 && futhark_variant_opaque_shape(ctx, none) == 1);
  assert(futhark_destruct_opaque_shape_dot(ctx, &found, none) == 1 && !found);
  expect_error(ctx, "variant dot");
  OK(futhark_destruct_opaque_shape_none(ctx, none) || futhark_destruct_opaque_shape_dot(ctx, &found, dot));
  expect_point(ctx, found, 7, 8);
  OK(futhark_free_opaque_point(ctx, at) || futhark_free_opaque_shape(ctx, dot) || futhark_free_opaque_shape(ctx, none));
}

static void arrays_of_records(context *ctx) {
  struct futhark_f32_1d *xs = futhark_new_f32_1d(ctx, (float[]){1, 2}, 2),
                        *ys = futhark_new_f32_1d(ctx, (float[]){30, 40}, 2);
  struct futhark_f32_1d *one = futhark_new_f32_1d(ctx, (float[]){0}, 1), *projected;
  struct futhark_opaque_arr1d_point *points;
  point *found;
  assert(futhark_zip_opaque_arr1d_point(ctx, &points, xs, one) == 1);
  expect_error(ctx, "differ in size");
  OK(futhark_zip_opaque_arr1d_point(ctx, &points, xs, ys));
  assert(futhark_shape_opaque_arr1d_point(ctx, points)[0] == 2);
  OK(futhark_project_opaque_arr1d_point_y(ctx, &projected, points));
  assert(futhark_values_raw_f32_1d(ctx, projected) == futhark_values_raw_f32_1d(ctx, ys));
  OK(futhark_index_opaque_arr1d_point(ctx, &found, points, 1));
  expect_point(ctx, found, 2, 40);
  OK(futhark_entry_total(ctx, &found, points));
#ifndef OLD_ABI
  // The arrays that were zipped do not change.
  float x;
  OK(futhark_set_opaque_arr1d_point(ctx, points, found, 0) || futhark_index_f32_1d(ctx, &x, xs, 0));
  OK(futhark_free_opaque_point(ctx, found) || futhark_index_opaque_arr1d_point(ctx, &found, points, 0));
  assert(x == 1);
#endif
  expect_point(ctx, found, 3, 70);
  OK(futhark_free_f32_1d(ctx, xs) || futhark_free_f32_1d(ctx, ys) || futhark_free_f32_1d(ctx, one));
  OK(futhark_free_f32_1d(ctx, projected) || futhark_free_opaque_arr1d_point(ctx, points));
}

static void arrays_of_sums(context *ctx) {
  shape *path = new_path(ctx, 2, 10), *found;
  struct futhark_opaque_arr2d_shape *grid;
  OK(futhark_entry_tile(ctx, &grid, path));
  assert(futhark_shape_opaque_arr2d_shape(ctx, grid)[0] == 2 && futhark_shape_opaque_arr2d_shape(ctx, grid)[1] == 3);
  assert(futhark_index_opaque_arr2d_shape(ctx, &found, grid, 2, 0) == 1);
  expect_error(ctx, "out of bounds");
  OK(futhark_index_opaque_arr2d_shape(ctx, &found, grid, 1, 2));
#ifndef OLD_ABI
  shape *longer = new_path(ctx, 3, 0), *second;
  struct futhark_opaque_arr2d_shape *column;
  assert(futhark_set_opaque_arr2d_shape(ctx, grid, longer, 0, 0) == 1);
  expect_error(ctx, "differ in size");
  assert(futhark_new_opaque_arr2d_shape(ctx, &column, (shape *[]){path, longer}, 2, 1) == 1);
  expect_error(ctx, "differ in size");
  OK(futhark_new_opaque_arr2d_shape(ctx, &column, (shape *[]){found, path}, 2, 1));
  OK(futhark_index_opaque_arr2d_shape(ctx, &second, column, 1, 0));
  expect_path(ctx, second, 2, 10);
  OK(futhark_free_opaque_shape(ctx, longer) || futhark_free_opaque_arr2d_shape(ctx, column));
#endif
  expect_path(ctx, found, 2, 15);
  OK(futhark_free_opaque_shape(ctx, path) || futhark_free_opaque_arr2d_shape(ctx, grid));
}

static void stored_forms(context *ctx) {
  static const char expected[] = "b\2\0 i64\3\0\0\0\0\0\0\0"
                                 "b\2\1  u8\3\0\0\0\0\0\0\0\0\1\2";
  struct futhark_opaque_secret *secret;
  char room[sizeof expected];
  void *given = room, *made = NULL;
  size_t size = 0;
  OK(futhark_entry_hide(ctx, &secret, 3));
  OK(futhark_store_opaque_secret(ctx, secret, NULL, &size));
  assert(size == sizeof expected - 1);
  OK(futhark_store_opaque_secret(ctx, secret, &given, &size) || futhark_store_opaque_secret(ctx, secret, &made, &size));
  assert(given == room && !memcmp(room, expected, size) && !memcmp(made, expected, size));
  OK(futhark_free_opaque_secret(ctx, secret));
  free(made);

  int64_t sum;
  secret = futhark_restore_opaque_secret(ctx, expected);
  OK(futhark_entry_reveal(ctx, &sum, secret) || futhark_free_opaque_secret(ctx, secret));
  assert(sum == 6);
  assert(!futhark_restore_opaque_point(ctx, expected));
  expect_error(ctx, "expected f32");

  shape *path = new_path(ctx, 3, 2);
  made = NULL;
  OK(futhark_store_opaque_shape(ctx, path, &made, &size) || futhark_free_opaque_shape(ctx, path));
  expect_path(ctx, futhark_restore_opaque_shape(ctx, made), 3, 2);
  ((char *)made)[7] = 9;
  assert(!futhark_restore_opaque_shape(ctx, made));
  expect_error(ctx, "no variant");
  free(made);
}

static void *store_a_large_value(void *ctx) {
  struct futhark_opaque_secret *secret;
  void *bytes = NULL;
  size_t size;
  int64_t sum;
  OK(futhark_entry_hide(ctx, &secret, 1 << 20));
  OK(futhark_store_opaque_secret(ctx, secret, &bytes, &size) || futhark_free_opaque_secret(ctx, secret));
  secret = futhark_restore_opaque_secret(ctx, bytes);
  OK(futhark_entry_reveal(ctx, &sum, secret) || futhark_free_opaque_secret(ctx, secret));
  assert(sum == (1 << 20) + 4096 * (255 * 256 / 2));
  free(bytes);
  return NULL;
}

static void on_a_small_stack(context *ctx) {
  pthread_t handle;
  pthread_attr_t attributes;
  OK(pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, 128 << 10));
  OK(pthread_create(&handle, &attributes, store_a_large_value, ctx) || pthread_join(handle, NULL));
  OK(pthread_attr_destroy(&attributes));
}

int main(void) {
  config *cfg = futhark_context_config_new();
  context *ctx = start(cfg);
  void (*tests[])(context *) = {records_and_tuples, sums,         arrays_of_records,
                                arrays_of_sums,     stored_forms, on_a_small_stack};
  for (size_t k = 0; k < sizeof tests / sizeof *tests; k++) {
    tests[k](ctx);
    assert(in_use(ctx) == 0);
  }
  stop(ctx, cfg);
}
