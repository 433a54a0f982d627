// The parts of opaque types. It follows program.h, in those generated units that have such types.
#ifndef KZ_FORM_H
#define KZ_FORM_H

// A field of a record, or a value in the payload of a variant.
typedef struct {
  // Empty in a payload.
  const char *name;
  const kz_port *type;
  // Which components of the whole hold it. Null for a field, whose components follow those of the field before.
  const int *components;
} kz_member;

typedef struct {
  const char *name;
  int payload_count;
  const kz_member *payload;
} kz_variant;

typedef enum { KZ_RECORD, KZ_SUM, KZ_ARRAY } kz_form_kind;

typedef struct kz_form {
  kz_form_kind kind;
  // An array of records has their fields, as arrays.
  int field_count;
  const kz_member *fields;
  // If there are several, the first component is the number of the variant.
  int variant_count;
  const kz_variant *variants;
  // Each component of an array has this many axes in front of those that it has in an element.
  int rank;
  const kz_port *elem;
} kz_form;

#endif
