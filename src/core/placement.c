#include "core/placement.h"

// Padding and scaling go through a buffer of this size, so that they need no second copy of the vectors.
enum { STAGE_BYTES = 16 << 20 };

// Rows are ordered by their length's first three bits: near enough, and neighbours stay together.
enum { FINE_BITS = 2, FINE_CLASSES = LENGTH_CLASSES << FINE_BITS };

Status matrix_place(Arena *arena, const Sparse *host, Matrix *matrix) {
  *matrix = (Matrix){.first_row = host->first_row,
                     .rows = host->rows,
                     .count = host->count,
                     .offsets = device_view(arena, host->offsets, host->rows + 1, sizeof(int64_t)),
                     .indices = device_view(arena, host->indices, host->count, sizeof(int32_t)),
                     .values = device_view(arena, host->values, host->count, sizeof(float))};
  return arena_status(arena);
}

static int fine_class(int64_t length) {
  int power = 63 - __builtin_clzll(length);
  return power << FINE_BITS | (int)((length << FINE_BITS >> power) & ((1 << FINE_BITS) - 1));
}

Status matrix_schedule(Arena *arena, const Sparse *host, int64_t limit, Matrix *matrix) {
  Schedule schedule = {.limit = (int32_t)smaller(limit, 1 << 30)};
  int32_t next[FINE_CLASSES] = {0};
  for (int32_t row = 0; row < host->rows; row++) {
    int64_t length = host->offsets[row + 1] - host->offsets[row];
    if (length > schedule.limit)
      schedule.pieces += (int32_t)divide_up(length, schedule.limit);
    else if (length > 0)
      next[fine_class(length)]++;
  }
  schedule.count = schedule.pieces;
  for (int class = FINE_CLASSES - 1; class >= 0; class --) {
    int32_t size = next[class];
    next[class] = schedule.count;
    schedule.at_least[class >> FINE_BITS] = schedule.count += size;
  }

  SCOPED Arena scratch = {0};
  Segment *segments = NEW(&scratch, Segment, schedule.count);
  arena_release(arena, matrix->schedule.segments);
  Segment *placed = NEW(arena, Segment, schedule.count);
  TRY(status_first(arena_status(&scratch), arena_status(arena)));
  for (int32_t row = 0, piece = 0; row < host->rows; row++) {
    int64_t begin = host->offsets[row], end = host->offsets[row + 1];
    if (end - begin > schedule.limit)
      for (; begin < end; begin += schedule.limit)
        segments[piece++] = (Segment){begin, row, (int32_t)smaller(schedule.limit, end - begin)};
    else if (end > begin)
      segments[next[fine_class(end - begin)]++] = (Segment){begin, row, (int32_t)(end - begin)};
  }
  device_upload(arena->device, placed, 0, segments, schedule.count * sizeof(Segment));
  schedule.segments = placed;
  matrix->schedule = schedule;
  return NULL;
}

Status vectors_allocate(Arena *arena, Precision precision, int32_t count, int width, Vectors *vectors) {
  int stride = (int)round_up(width, ROW_ALIGNMENT);
  *vectors =
      (Vectors){count, width, stride, arena_allocate(arena, (int64_t)count * stride, real_bytes(precision)),
                arena_allocate(arena, count, real_bytes(precision))};
  return arena_status(arena);
}

void vectors_copy(Device *device, Precision precision, const Vectors *to, const Vectors *from) {
  device_copy(device, to->values, from->values, (size_t)from->count * from->stride * real_bytes(precision));
  device_copy(device, to->biases, from->biases, from->count * real_bytes(precision));
}

typedef struct {
  char *start;
  int64_t stride;
} Rows;

static void scale_rows(Precision precision, Rows to, Rows from, int64_t count, int width, double scale) {
#pragma omp parallel for if (count * width > 1 << 16)
  for (int64_t row = 0; row < count; row++)
    for (int k = 0; k < width; k++)
      real_set(precision, to.start, row * to.stride + k,
               scale * real_get(precision, from.start, row * from.stride + k));
}

static Status transfer(Device *device, Precision precision, Rows buffer, Rows host, const HostVectors *range,
                       double scale, bool upward) {
  SCOPED Arena scratch = {0};
  size_t row_bytes = buffer.stride * real_bytes(precision);
  int64_t batch = smaller(range->count, STAGE_BYTES / (int64_t)row_bytes);
  Rows stage = {arena_allocate(&scratch, batch, row_bytes), buffer.stride};
  TRY(arena_status(&scratch));
  for (int64_t done = 0; done < range->count; done += batch) {
    int64_t count = smaller(batch, range->count - done);
    size_t offset = (range->first + done) * row_bytes;
    Rows part = {host.start + done * host.stride * real_bytes(precision), host.stride};
    if (upward) {
      scale_rows(precision, stage, part, count, (int)host.stride, 1 / scale);
      device_upload(device, buffer.start, offset, stage.start, count * row_bytes);
    } else {
      TRY(device_download(device, stage.start, buffer.start, offset, count * row_bytes));
      scale_rows(precision, part, stage, count, (int)host.stride, scale);
    }
  }
  return NULL;
}

static Status transfer_vectors(Device *device, Precision precision, const Vectors *vectors,
                               const HostVectors *host, bool upward) {
  TRY(transfer(device, precision, (Rows){vectors->values, vectors->stride},
               (Rows){host->values, vectors->width}, host, host->scale, upward));
  return transfer(device, precision, (Rows){vectors->biases, 1}, (Rows){host->biases, 1}, host,
                  host->scale * host->scale, upward);
}

Status vectors_upload(Device *device, Precision precision, const Vectors *vectors, const HostVectors *host) {
  return transfer_vectors(device, precision, vectors, host, true);
}

Status vectors_download(Device *device, Precision precision, const Vectors *vectors,
                        const HostVectors *host) {
  return transfer_vectors(device, precision, vectors, host, false);
}
