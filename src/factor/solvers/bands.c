#include "factor/solvers/bands.h"

enum {
  LONGEST_SEGMENT = 1024,  // Keeps the tasks even, and single-precision sums accurate.
  LEAST_MEAN_SEGMENT = 16,
  SEGMENT_COST = 32,  // What a segment costs besides its ratings, in ratings.
};

// Returns the number of the row's segments, and writes them and their bands unless `segments` is NULL.
static int32_t cut_row(const Sparse *matrix, int32_t row, int32_t width, Segment *segments, int32_t *bands) {
  int32_t count = 0;
  for (int64_t begin = matrix->offsets[row], end = begin; begin < matrix->offsets[row + 1];
       begin = end, count++) {
    int32_t band = matrix->indices[begin] / width;
    int64_t limit = (band + 1) * (int64_t)width;
    end = smaller(matrix->offsets[row + 1], begin + LONGEST_SEGMENT);
    if (matrix->indices[end - 1] >= limit)
      for (end = begin; matrix->indices[end] < limit;) end++;
    if (segments) segments[count] = (Segment){begin, row, (int32_t)(end - begin)};
    if (segments) bands[count] = band;
  }
  return count;
}

static void share_tasks(const Segment *segments, const Bands *bands, int64_t ratings, int32_t *starts) {
  int64_t total = ratings + (int64_t)SEGMENT_COST * bands->segment_count, done = 0;
  for (int32_t task = 0, i = 0; task <= bands->task_count; task++) {
    while (done < share_start(total, bands->task_count, task)) done += segments[i++].length + SEGMENT_COST;
    starts[task] = i;
  }
}

static void *upload(Arena *arena, const void *host, int64_t count, size_t unit) {
  void *buffer = arena_allocate(arena, count, unit);
  if (buffer) device_upload(arena->device, buffer, 0, host, count * unit);
  return buffer;
}

Status bands_create(Arena *arena, const Sparse *matrix, int32_t columns, int32_t widest, int32_t task_count,
                    Bands *bands) {
  SCOPED Arena scratch = {0};
  int32_t count = (int32_t)divide_up(columns, widest);
  if (matrix->count < (int64_t)LEAST_MEAN_SEGMENT * count * matrix->rows) count = 1;
  *bands = (Bands){.width = (int32_t)divide_up(columns, count), .count = count, .task_count = task_count};
  int32_t *row_slots = NEW(&scratch, int32_t, matrix->rows + 1);
  TRY(arena_status(&scratch));
#pragma omp parallel for schedule(dynamic, 64)
  for (int32_t row = 0; row < matrix->rows; row++)
    row_slots[row + 1] = cut_row(matrix, row, bands->width, NULL, NULL);
  for (int32_t row = 0; row < matrix->rows; row++) row_slots[row + 1] += row_slots[row];

  int32_t total = bands->segment_count = row_slots[matrix->rows];
  Segment *by_row = NEW(&scratch, Segment, total), *by_band = NEW(&scratch, Segment, total);
  int32_t *band_of = NEW(&scratch, int32_t, total), *slots = NEW(&scratch, int32_t, total);
  int32_t *band_starts = NEW(&scratch, int32_t, count + 2),
          *task_starts = NEW(&scratch, int32_t, task_count + 1);
  TRY(arena_status(&scratch));
#pragma omp parallel for schedule(dynamic, 64)
  for (int32_t row = 0; row < matrix->rows; row++)
    cut_row(matrix, row, bands->width, by_row + row_slots[row], band_of + row_slots[row]);
  // Counted two places on, so that filling the bands leaves each one's start in its own place.
  for (int32_t slot = 0; slot < total; slot++) band_starts[band_of[slot] + 2]++;
  for (int32_t band = 0; band < count; band++) band_starts[band + 2] += band_starts[band + 1];
  for (int32_t slot = 0; slot < total; slot++) {
    int32_t at = band_starts[band_of[slot] + 1]++;
    by_band[at] = by_row[slot];
    slots[at] = slot;
  }
  share_tasks(by_band, bands, matrix->count, task_starts);

  bands->segments = upload(arena, by_band, total, sizeof *by_band);
  bands->slots = upload(arena, slots, total, sizeof *slots);
  bands->row_slots = upload(arena, row_slots, matrix->rows + 1, sizeof *row_slots);
  bands->band_starts = upload(arena, band_starts, count + 1, sizeof *band_starts);
  bands->task_starts = upload(arena, task_starts, task_count + 1, sizeof *task_starts);
  return arena_status(arena);
}
