// Lists of the best items for users, and of the items most like an item.
#pragma once

#include "core/kernels.h"
#include "factor/model_file.h"

// A search for users' best items by unclipped score, on the device of `memory`. `seen` may be NULL to
// leave nothing out. `allowed`, unless NULL, says which items may be shown.
Status recommend_search(Arena *arena, Arena *memory, const Model *model, const Sparse *seen,
                        const int64_t *allowed, int64_t top, Search *search);

// Collective. Makes `model` the file's, with the users of `ratings` added and fitted to those ratings.
// Only a user's owner has the fitted factors.
Status recommend_fold_in(Job *job, Arena *arena, Arena *memory, const ModelFile *file, const Dataset *ratings,
                         Model *model);

typedef struct {
  Side side;               // Whose lists: users', or for similar items the items'.
  const int32_t *numbers;  // In the order wanted.
  int64_t count, top;
  bool include_seen;
  const int64_t *allowed;
  const Names *titles;  // Of the items; may be NULL.
} Request;

// Collective. Writes the lists as a table, and reports scoring_seconds.
Status recommend_write(Job *job, const Model *model, const Request *request, const Output *output);
