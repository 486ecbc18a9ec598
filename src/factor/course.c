#include "factor/course.h"

#include <stdio.h>

enum { NAME_BYTES = 32 };

typedef struct {
  char name[NAME_BYTES];
  Slab slab;
} Part;

// One side's factors or biases, in the solver's units and with their padding.
static Part part_of(const Model *model, const char *prefix, Side side, bool biases, int64_t first,
                    int64_t end) {
  const Vectors *vectors = &model->vectors[side];
  Precision precision = model->design.precision;
  char *values = biases ? vectors->biases : vectors->values;
  Part part = {.slab = {stored_real(precision), vectors->count, biases ? 0 : vectors->stride, first,
                        end - first,
                        values + first * (biases ? 1 : vectors->stride) * real_bytes(precision)}};
  snprintf(part.name, sizeof part.name, "%s%s_%s", prefix, side == USERS ? "user" : "item",
           biases ? "biases" : "factors");
  return part;
}

static Status store_model(const Run *run, const Model *model, const char *prefix, Store *store,
                          Arena *arena) {
  for (Side side = USERS; side < SIDES; side++)
    for (int biases = 0; biases < 2; biases++) {
      const int64_t *bounds = run->problem->shares[side].bounds + store->comm->rank;
      Part part = part_of(model, prefix, side, biases, bounds[0], bounds[1]);
      TRY(buffer_store(store, arena, run->device, part.name, part.slab));
    }
  return NULL;
}

static Status recall_model(const Run *run, const Model *model, const char *prefix, const Source *source) {
  for (Side side = USERS; side < SIDES; side++)
    for (int biases = 0; biases < 2; biases++) {
      Part part = part_of(model, prefix, side, biases, 0, model->vectors[side].count);
      TRY(buffer_recall(source, run->device, part.name, part.slab));
    }
  return NULL;
}

static bool is_patient(const Course *course) { return course->run->settings->patience != UNSET; }

static Status save(void *context, Store *store, Arena *arena, cJSON *notes) {
  const Course *course = context;
  cJSON_AddItemReferenceToObject(notes, "history", course->history);
  json_set(notes, "job", cJSON_Duplicate(course->resumption->notes, true));
  json_set_number(notes, "best_iteration", course->best_iteration);
  json_set_number(notes, "best_error", course->best_error);
  TRY(store_model(course->run, course->run->model, "", store, arena));
  if (is_patient(course)) TRY(store_model(course->run, &course->best, "best_", store, arena));
  return course->solver->save ? course->solver->save(course->run, store, arena) : NULL;
}

Status course_step(Course *course) { return checkpoint_step(course->resumption->checkpoint, save, course); }

Status course_recall_model(const Course *course) {
  return recall_model(course->run, course->run->model, "", &course->resumption->checkpoint->source);
}

Status course_recall(Course *course) {
  const Checkpoint *checkpoint = course->resumption->checkpoint;
  const cJSON *history = cJSON_GetObjectItemCaseSensitive(checkpoint->notes, "history");
  for (const cJSON *entry = cJSON_GetArrayItem(history, 0); entry; entry = entry->next, course->iterations++)
    if (!cJSON_AddItemToArray(course->history, cJSON_Duplicate(entry, true)))
      return FAIL("out of host memory");
  double best = json_number(checkpoint->notes, "best_iteration");
  if (!(best >= 1 && best <= course->iterations))
    return source_damaged(&checkpoint->source, "notes", "lacks the history");
  course->best_iteration = (int)best;
  course->best_error = json_number(checkpoint->notes, "best_error");
  if (is_patient(course)) TRY(recall_model(course->run, &course->best, "best_", &checkpoint->source));
  const Solver *solver = course->solver;
  return solver->restore ? solver->restore(course->run, &checkpoint->source, course->iterations) : NULL;
}
