// Events and peak memory.
#include "internal.h"

#include <inttypes.h>

// Past this many, each name and site gets one more event, which gathers all its later runs.
#define KZ_SEPARATE_EVENTS 10000

void kz_set_profiling(kz_context *context, int on) { context->main.call.profiling = on; }

void kz_add_event(kz_thread *thread, const char *name, int site, double microseconds) {
  kz_profile *profile = &thread->context->profile;
  for (kz_int k = KZ_SEPARATE_EVENTS; k < profile->count; k++) {
    kz_event *event = &profile->events[k];
    if (event->site != site || strcmp(event->name, name)) continue;
    event->count++;
    event->microseconds += microseconds;
    return;
  }
  if (profile->count == profile->capacity) {
    kz_int capacity = kz_max(2 * profile->capacity, 64);
    kz_event *events = realloc(profile->events, (size_t)capacity * sizeof *events);
    // A gap in the profile is better than a failed call.
    if (!events) return;
    profile->events = events;
    profile->capacity = capacity;
  }
  const char *const *sites = thread->module && site >= 0 ? thread->module->program->sites : NULL;
  profile->events[profile->count++] = (kz_event){name, sites ? sites[site] : NULL, site, 1, microseconds};
}

// A constant that is first needed inside a region may open regions of its own, which count as part of the outer one.
void kz_event_begin(kz_call *call, const char *name, int site) {
  kz_profile *profile = &((kz_thread *)call)->context->profile;
  if (!call->profiling || profile->depth++) return;
  profile->name = name;
  profile->site = site;
  profile->began = kz_nanoseconds();
}

void kz_event_end(kz_call *call) {
  kz_profile *profile = &((kz_thread *)call)->context->profile;
  if (!call->profiling || --profile->depth) return;
  kz_add_event((kz_thread *)call, profile->name, profile->site, (double)(kz_nanoseconds() - profile->began) / 1e3);
}

const kz_event *kz_events(const kz_context *context, kz_int *count) {
  *count = context->profile.count;
  return context->profile.events;
}

int kz_memory_usage(kz_context *context, kz_usage spaces[2]) {
  int device = context->config.api != 0;
  kz_take_count(context, 0, 0);
  spaces[0] = (kz_usage){"default space", 0, 0};
  spaces[1] = (kz_usage){"device", 0, 0};
  spaces[device].current = context->used;
  spaces[device].peak = context->peak;
  return 1 + device;
}

void kz_reset_report(kz_context *context) {
  kz_take_count(context, 0, 0);
  context->peak = context->used;
  context->profile.count = 0;
}

static void kz_write_json_field(FILE *out, const char *key, const char *text, size_t length) {
  fprintf(out, "\"%s\":\"", key);
  for (size_t k = 0; k < length; k++) {
    unsigned char byte = (unsigned char)text[k];
    if (byte < ' ' || byte == '"' || byte == '\\') fprintf(out, "\\u%04x", byte);
    else putc(byte, out);
  }
  fputs("\",", out);
}

void kz_write_report(kz_context *context, FILE *out) {
  kz_usage spaces[2];
  fputs("{\"memory\":{", out);
  for (int k = 0, count = kz_memory_usage(context, spaces); k < count; k++)
    fprintf(out, "%s\"%s\":%" PRId64, k ? "," : "", spaces[k].space, spaces[k].peak);
  fputs("},\"events\":[", out);
  for (kz_int k = 0; k < context->profile.count; k++) {
    const kz_event *event = &context->profile.events[k];
    const char *place = event->place && *event->place ? event->place : "unknown";
    fputs(k ? ",{" : "{", out);
    kz_write_json_field(out, "name", event->name, strlen(event->name));
    kz_write_json_field(out, "description", place, strlen(place));
    kz_write_json_field(out, "provenance", place, strcspn(place, "\n"));
    fprintf(out, "\"details\":{\"count\":%" PRId64 "},\"duration\":%.3f}", event->count, event->microseconds);
  }
  fputs("]}", out);
  context->profile.count = 0;
}

static int kz_compare_centres(const void *left, const void *right) {
  const kz_event *a = left, *b = right;
  int order = strcmp(a->name, b->name);
  return order ? order : (a->site > b->site) - (a->site < b->site);
}

static int kz_longest_first(const void *left, const void *right) {
  const kz_event *a = left, *b = right;
  return a->microseconds == b->microseconds ? kz_compare_centres(a, b) : a->microseconds < b->microseconds ? 1 : -1;
}

// Adds up the events by name and site, but copies by name alone. Gives the number of sums.
static size_t kz_gather_centres(const kz_profile *profile, kz_event *centres) {
  size_t count = 0;
  for (kz_int k = 0; k < profile->count; k++) {
    centres[k] = profile->events[k];
    if (strncmp(centres[k].name, "copy_", strlen("copy_")) == 0) centres[k].site = -1, centres[k].place = NULL;
  }
  qsort(centres, (size_t)profile->count, sizeof *centres, kz_compare_centres);
  for (const kz_event *event = centres; event < centres + profile->count; event++) {
    if (count && kz_compare_centres(&centres[count - 1], event) == 0) {
      centres[count - 1].count += event->count;
      centres[count - 1].microseconds += event->microseconds;
    } else {
      centres[count++] = *event;
    }
  }
  qsort(centres, count, sizeof *centres, kz_longest_first);
  return count;
}

int kz_write_cost_centres(kz_context *context, FILE *out) {
  kz_event *centres = calloc((size_t)context->profile.count + 1, sizeof *centres), all = {0};
  if (!centres) return 1;
  kz_usage spaces[2];
  for (int k = 0, count = kz_memory_usage(context, spaces); k < count; k++)
    fprintf(out, "Peak memory in %s: %" PRId64 " bytes\n", spaces[k].space, spaces[k].peak);
  const kz_event *end = centres + kz_gather_centres(&context->profile, centres);
  int width = 0;
  for (const kz_event *centre = centres; centre < end; centre++)
    width = (int)kz_max(width, (kz_int)strlen(centre->name));
  for (const kz_event *centre = centres; centre < end; centre++) {
    const char *place = centre->place ? centre->place : "";
    fprintf(out, "%-*s ran %5" PRId64 " times; avg: %8.0fus; total: %8.0fus%s%.*s\n", width, centre->name,
            centre->count, centre->microseconds / (double)centre->count, centre->microseconds, *place ? "; at " : "",
            (int)strcspn(place, "\n"), place);
    all.count += centre->count;
    all.microseconds += centre->microseconds;
  }
  fprintf(out, "%" PRId64 " operations with cumulative runtime: %6.0fus\n", all.count, all.microseconds);
  free(centres);
  return 0;
}
