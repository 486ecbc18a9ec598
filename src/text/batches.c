#include "text/batches.h"

#include <omp.h>

enum { THREAD_CHUNK_TOKENS = 256 << 10, MOST_CHUNK_TOKENS = 4 << 20, LEAST_PART_TOKENS = 16 << 10 };

static void go_to_task(Batches *batches, int64_t task) {
  batches->next.task = task;
  batches->next.offset = task < batches->tasks.count ? batches->tasks.all[task].tokens.offset : 0;
}

Status batches_open(Batches *batches, Job *job, KeptTokens *kept, Occurrences shape, int64_t batch_tokens,
                    int64_t piece_room) {
  int width = (int)larger(shape.left, shape.right);
  *batches = (Batches){job, shape, .next_row = shape.words, .piece_room = piece_room,
                       .device = {.device = &job->device}};
  const Tasks *tasks = &batches->tasks;
  TRY(tasks_open(&batches->tasks, &job->comm, kept, width));
  for (int64_t i = 0; i < tasks->count && shape.words; i++) batches->total += task_tokens(&tasks->all[i]);
  go_to_task(batches, 0);
  // Each task starts with its echoes, and a batch has to hold more than those.
  int64_t needed = batches->total + (tasks->count + 2) * (width + 1) + 1;
  int64_t chunk = smaller(MOST_CHUNK_TOKENS, (int64_t)omp_get_max_threads() * THREAD_CHUNK_TOKENS);
  batches->room = larger(smaller(batch_tokens, needed), 4 * (width + 1));
  batches->chunk = larger(width + 1, smaller(batch_tokens / 8, smaller(batches->room, chunk)));
  Arena *host = &batches->host, *device = &batches->device;
  Occurrences *occurrences = &batches->occurrences;
  occurrences->tokens = NEW(device, int32_t, batches->room);
  occurrences->positions = NEW(device, int32_t, batches->room);
  occurrences->starts = NEW(device, int32_t, shape.words + 1);
  occurrences->weights = device_view(device, shape.weights, width + 1, sizeof *shape.weights);
  if (device_is_gpu(&job->device)) row_sums_allocate(device, shape.words, piece_room, &batches->piece);
  batches->starts = NEW(host, int32_t, shape.words + 1);
  batches->recent = NEW(host, int32_t, width);
  batches->raw = NEW(host, int32_t, batches->chunk);
  batches->filtered = NEW(host, int32_t, batches->chunk);
  batches->part_starts = NEW(host, int64_t, omp_get_max_threads() + 1);
  TRY(arena_status(host));
  return arena_status(device);
}

void batches_close(Batches *batches) {
  tasks_close(&batches->tasks);
  arena_free(&batches->host);
  arena_free(&batches->device);
}

static void append(Batches *batches, const int32_t *tokens, int64_t count) {
  Occurrences *occurrences = &batches->occurrences;
  device_upload(&batches->job->device, occurrences->tokens, occurrences->count * sizeof *tokens, tokens,
                count * sizeof *tokens);
  occurrences->count += (int32_t)count;
}

static void append_echoes(Batches *batches) {
  batches->filtered[0] = DOCUMENT_END;
  // DOCUMENT_END has every bit set already.
  for (int i = 0; i < batches->tasks.width; i++) batches->filtered[i + 1] = batches->recent[i] | ECHO;
  append(batches, batches->filtered, batches->tasks.width + 1);
}

static Status append_chunk(Batches *batches, int64_t shelf, int64_t count) {
  Tasks *tasks = &batches->tasks;
  Shelves *shelves = &tasks->kept->shelves;
  int parts = (int)smaller(omp_get_max_threads(), divide_up(count, LEAST_PART_TOKENS));
  int64_t *starts = batches->part_starts;
  TRY(tasks_read(tasks, shelf, batches->next.offset, count, batches->raw));
#pragma omp parallel if (parts > 1)
  {
#pragma omp for
    for (int part = 0; part < parts; part++) {
      int64_t first = share_start(count, parts, part);
      starts[part + 1] =
          tokens_to_words(tasks->places, batches->raw + first, share_start(count, parts, part + 1) - first);
    }
#pragma omp single
    for (int part = 0; part < parts; part++) starts[part + 1] += starts[part];
#pragma omp for
    for (int part = 0; part < parts; part++)
      memcpy(batches->filtered + starts[part], batches->raw + share_start(count, parts, part),
             (starts[part + 1] - starts[part]) * sizeof *batches->raw);
  }
  append(batches, batches->filtered, starts[parts]);
  int64_t fresh = smaller(starts[parts], tasks->width), old = tasks->width - fresh;
  memmove(batches->recent, batches->recent + fresh, old * sizeof *batches->recent);
  memcpy(batches->recent + old, batches->filtered + starts[parts] - fresh, fresh * sizeof *batches->recent);
  batches->read += count;
  batches->next.offset += count * (int64_t)sizeof(int32_t);
  if (!shelves->checkpoint) spool_drop(&shelves->spools[SHELF_TOKENS], batches->next.offset);
  return NULL;
}

Status batches_load(Batches *batches) {
  Device *device = &batches->job->device;
  Occurrences *occurrences = &batches->occurrences;
  Tasks *tasks = &batches->tasks;
  batches->first = batches->next;
  batches->next_row = (int32_t)tasks->all[batches->next.task].first_row;
  occurrences->count = 0;
  while (batches->next.task < tasks->count && batches->room - occurrences->count > tasks->width + 2) {
    const Task *task = &tasks->all[batches->next.task];
    bool is_new = batches->next.offset == task->tokens.offset;
    if (task->first_row != batches->next_row) break;
    if (is_new) TRY(tasks_recall(tasks, task, batches->recent));
    if (is_new || occurrences->count == 0) append_echoes(batches);
    int64_t left = (task->tokens.end - batches->next.offset) / (int64_t)sizeof(int32_t);
    int64_t count = smaller(smaller(left, batches->chunk), batches->room - occurrences->count - 1);
    TRY(append_chunk(batches, task->tokens.shelf, count));
    if (count == left) go_to_task(batches, batches->next.task + 1);
  }
  if (batches->read == batches->total) shelves_clear(&tasks->kept->shelves, SHELF_TOKENS);
  append(batches, &(int32_t){DOCUMENT_END}, 1);
  text_kernels(device)->locate(device, occurrences);
  return device_download(device, batches->starts, occurrences->starts, 0,
                         (occurrences->words + 1) * sizeof *batches->starts);
}

// As many rows as have either their cells or the places in their windows fit the piece.
static int32_t piece_end(const Batches *batches, int32_t end_row) {
  const Occurrences *occurrences = &batches->occurrences;
  int32_t first = batches->next_row, last = (int32_t)smaller(end_row, first + PIECE_ROWS_LIMIT);
  int64_t most = batches->starts[first] + batches->piece_room / (occurrences->left + occurrences->right);
  int32_t end = (int32_t)smaller(last, first + batches->piece_room / occurrences->words);
  while (end < last && batches->starts[end + 1] <= most) end++;
  return end;
}

Status batches_sum(Batches *batches, int32_t end_row, RowSums *rows) {
  Device *device = &batches->job->device;
  RowSums *piece = device_is_gpu(device) ? &batches->piece : rows;
  int32_t first = batches->next_row, end = piece_end(batches, end_row);
  rows->first = piece->first = first;
  rows->rows = piece->rows = end - first;
  batches->next_row = end;
  text_kernels(device)->sum_rows(device, &batches->occurrences, batches->starts[first], batches->starts[end],
                                 piece);
  if (piece == rows) return NULL;
  TRY(device_download(device, rows->offsets, piece->offsets, 0, (rows->rows + 1) * sizeof *rows->offsets));
  int64_t count = rows->offsets[rows->rows];
  TRY(device_download(device, rows->columns, piece->columns, 0, count * sizeof *rows->columns));
  return device_download(device, rows->sums, piece->sums, 0, count * sizeof *rows->sums);
}

Status batches_left(const Batches *batches, Arena *arena, Task **left, int64_t *count) {
  const Tasks *tasks = &batches->tasks;
  Task *end = *left = NEW(arena, Task, tasks->count + 1);
  TRY(arena_status(arena));
  bool is_summed = batches->next_row == batches->occurrences.words;
  for (int64_t i = batches->first.task; !is_summed && i <= batches->next.task && i < tasks->count;
       i++, end++) {
    *end = tasks->all[i];
    end->first_row = batches->next_row;
    if (i == batches->first.task) end->tokens.offset = batches->first.offset;
    if (i == batches->next.task) end->tokens.end = batches->next.offset;
  }
  for (int64_t i = batches->next.task; i < tasks->count; i++, end++) {
    *end = tasks->all[i];
    if (i == batches->next.task) end->tokens.offset = batches->next.offset;
  }
  *count = end - *left;
  return NULL;
}
