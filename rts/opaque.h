// Operations on values of any type, for servers and libraries. They need opaque.c and values_binary.c.
//
// A value is kz_port_slots(type) slots, with one hold on each memory. Inputs are borrowed, and results may share their
// memory. A function that returns int gives 0 on success. Otherwise kz_last_error says why, and it has made no value.
// The caller sees to it that each value has the type that its place asks for.
#ifndef KZ_OPAQUE_H
#define KZ_OPAQUE_H

#include "runtime.h"

#include "form.h"

#pragma GCC visibility push(hidden)

void kz_value_share(kz_context *, const kz_port *type, kz_slot *result, const kz_slot *value);
// Copies each memory that has another holder.
int kz_value_unshare(kz_context *, const kz_port *type, kz_slot *value);

// Makes a record of its fields, or zips an array of records. The arrays must agree on their outer sizes.
int kz_value_of_fields(kz_context *, const kz_port *type, kz_slot *result, const kz_slot *const *fields);
// A field of a record, or of an array of records.
void kz_value_project(kz_context *, const kz_port *type, kz_slot *result, const kz_slot *value, int field);

// The position of the variant that a sum holds.
int kz_value_variant(const kz_port *type, const kz_slot *value);
int kz_value_construct(kz_context *, const kz_port *type, kz_slot *result, int variant, const kz_slot *const *payload);
// Fails if the sum holds another variant.
int kz_value_destruct(kz_context *, const kz_port *type, kz_slot *const *payload, const kz_slot *value, int variant);

// These take plain arrays too. The rank of what is no array is 0.
int kz_value_rank(const kz_port *type);
// The sizes. They lie in the value's own slots.
const kz_int *kz_value_shape(const kz_port *type, const kz_slot *array);
// Copies an element out. Fails if an index is out of bounds.
int kz_value_index(kz_context *, const kz_port *type, kz_slot *result, const kz_slot *array, const kz_int *indices);
// Copies an element in. Other values that shared the array's memory do not change.
int kz_value_set(kz_context *, const kz_port *type, kz_slot *array, const kz_slot *element, const kz_int *indices);
// The elements are in row-major order, and must agree on their sizes.
int kz_value_of_elements(kz_context *, const kz_port *type, kz_slot *result, const kz_int *shape,
                         const kz_slot *const *elements);

// The stored form is the components as binary values, back to back.
kz_int kz_value_stored_bytes(const kz_port *type, const kz_slot *value);
int kz_value_store(kz_context *, const kz_port *type, void *to, const kz_slot *value);
int kz_value_restore(kz_context *, const kz_port *type, kz_slot *result, const void *from);
// Fails if components that were read one by one make no value of the type.
int kz_value_check(kz_context *, const kz_port *type, const kz_slot *value);

#pragma GCC visibility pop

#endif
