#include "io/depot/shelf.h"

// A row's offset, its place in a schedule and the filling of its last group weigh as much as some entries.
enum { ROW_ENTRIES = 4 };

int32_t window_end(const Sparse *matrix, int32_t row, int64_t most) {
  int32_t low = (int32_t)smaller(row + 1, matrix->rows), high = matrix->rows;
  while (low < high) {
    int32_t middle = high - (high - low) / 2;
    if (matrix->offsets[middle] - matrix->offsets[row] + ROW_ENTRIES * (int64_t)(middle - row) <= most)
      low = middle;
    else
      high = middle - 1;
  }
  return low;
}

static Status slice(Windows *windows, const Sparse *matrix, int32_t first, int32_t end, Sparse *part) {
  *part = *matrix;
  if (!matrix->rack && first == 0 && end >= matrix->rows) return NULL;
  first = (int32_t)smaller(first, matrix->rows);
  end = (int32_t)smaller(end, matrix->rows);
  int64_t at = matrix->offsets[first];
  *part = (Sparse){matrix->first_row + first, end - first, matrix->offsets[end] - at,
                   .offsets = NEW(&windows->memory, int64_t, end - first + 1)};
  TRY(arena_status(&windows->memory));
  for (int32_t row = first; row <= end; row++) part->offsets[row - first] = matrix->offsets[row] - at;
  Entries entries = {.columns = matrix->indices ? matrix->indices + at : NULL,
                     .values = matrix->values ? matrix->values + at : NULL,
                     .times = matrix->times ? matrix->times + at : NULL};
  if (matrix->rack && !windows->only_offsets)
    TRY(rack_read(matrix->rack, at, part->count, &windows->memory, &entries));
  part->indices = entries.columns;
  part->values = entries.values;
  part->times = entries.times;
  return NULL;
}

bool windows_next(Windows *windows) {
  const Sparse *matrix = windows->matrix, *beside = windows->beside;
  int32_t first = windows->has_begun ? windows->part.first_row + windows->part.rows - matrix->first_row : 0;
  if (windows->status || (windows->has_begun && first == matrix->rows)) return false;
  windows->has_begun = true;
  arena_free(&windows->memory);
  const Depot *depot = matrix->rack ? shelf_depot(matrix) : beside ? shelf_depot(beside) : NULL;
  int64_t most = windows->most ? windows->most : depot ? window_entries(depot) : INT64_MAX;
  int32_t end = window_end(matrix, first, most);
  if (beside && first < beside->rows && window_end(beside, first, most) < beside->rows)
    end = (int32_t)smaller(end, window_end(beside, first, most));
  windows->at = matrix->offsets[first];
  windows->status = slice(windows, matrix, first, end, &windows->part);
  if (beside && !windows->status) windows->status = slice(windows, beside, first, end, &windows->other);
  return !windows->status;
}

Status windows_status(Windows *windows) {
  Status status = windows->status;
  windows->status = NULL;
  return status;
}

void windows_close(Windows *windows) {
  status_free(windows_status(windows));
  arena_free(&windows->memory);
}

Status windows_keep_values(const Windows *windows) {
  const Rack *rack = windows->matrix->rack;
  return rack ? rack_write(rack, windows->at, &(Entries){.values = windows->part.values}, 0,
                           windows->part.count)
              : NULL;
}

Status shelver_add(Shelver *shelver, const Sparse *part) {
  Sparse *whole = &shelver->whole;
  Entries entries = {part->count, NULL, part->indices, part->values, part->times};
  if (!shelver->depot) {
    *whole = *part;
    return NULL;
  }
  if (!whole->rack) {
    *whole = (Sparse){part->first_row, .offsets = NEW(shelver->arena, int64_t, shelver->rows + 1),
                      .rack = NEW(shelver->arena, Rack, 1)};
    TRY(arena_status(shelver->arena));
    *whole->rack = rack_make(shelver->depot, shelver->capacity, &entries);
  }
  TRY(rack_write(whole->rack, whole->count, &entries, 0, part->count));
  for (int32_t row = 1; row <= part->rows; row++)
    whole->offsets[whole->rows + row] = whole->count + part->offsets[row];
  whole->rows += part->rows;
  whole->count += part->count;
  return NULL;
}

void shelf_release(Arena *arena, Sparse *matrix) {
  if (matrix->rack) rack_release(matrix->rack);
  sparse_release(arena, matrix);
}

Status shelf_unite(Arena *arena, const Sparse *first, const Sparse *second, Sparse *both) {
  Shelver shelver = shelver_like(arena, first->rack ? first : second);
  shelver.capacity = first->count + second->count;
  SCOPED_WINDOWS Windows windows = {first, .beside = second};
  while (windows_next(&windows)) {
    Sparse part;
    TRY(sparse_unite(shelver_arena(&shelver, &windows), &windows.part, &windows.other, &part));
    TRY(shelver_add(&shelver, &part));
  }
  *both = shelver.whole;
  return windows_status(&windows);
}
