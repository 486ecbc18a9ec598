#include "text/batches.h"

#include <omp.h>

enum { MOST_CHUNK_TOKENS = 4 << 20, LEAST_PART_TOKENS = 16 << 10 };

static Status read_tokens(const KeptTokens *kept, int32_t *tokens, int64_t first, int64_t count) {
  return spool_read(&kept->spool, tokens, first * (int64_t)sizeof *tokens, count * (int64_t)sizeof *tokens);
}

// Turns spellings into words, and closes up the gaps. Returns how many are left.
static int64_t filter(const int32_t *words, int32_t *tokens, int64_t count) {
  int64_t left = 0;
  for (int64_t i = 0; i < count; i++) {
    int32_t word = tokens[i] >= 0 ? words[tokens[i]] : tokens[i];
    tokens[left] = word;
    left += word != NO_WORD;
  }
  return left;
}

// Fills `tail` from its end with a round's last tokens. NO_WORD stands for those that the round lacks.
static Status find_tail(const Batches *batches, int64_t round, int32_t *tail) {
  const KeptTokens *kept = batches->kept;
  int64_t first = round ? kept->round_ends[round - 1] : 0, missing = batches->width;
  for (int64_t end = kept->round_ends[round], count = 0; end > first && missing; end -= count) {
    count = smaller(end - first, smaller(batches->chunk, LEAST_PART_TOKENS));
    TRY(read_tokens(kept, batches->raw, end - count, count));
    for (int64_t left = filter(kept->words, batches->raw, count); left && missing;)
      tail[--missing] = batches->raw[--left];
  }
  while (missing) tail[--missing] = NO_WORD;
  return NULL;
}

static Status share_tails(Batches *batches) {
  SCOPED Arena scratch = {0};
  int64_t count = batches->kept->rounds * batches->width;
  int32_t *own = NEW(&scratch, int32_t, count);
  TRY(arena_status(&scratch));
  for (int64_t round = 0; round < batches->kept->rounds; round++)
    TRY(find_tail(batches, round, own + round * batches->width));
  return comm_gather(&batches->job->comm, &batches->host, own, count * sizeof *own, (void **)&batches->tails);
}

// Sets `recent` to what comes before this rank's part of the round in the corpus.
static void recall(Batches *batches, int64_t round) {
  const Comm *comm = &batches->job->comm;
  int missing = batches->width;
  for (int64_t part = round * comm->size + comm->rank - 1; part >= 0 && missing; part--) {
    const int32_t *tail =
        batches->tails + (part % comm->size * batches->kept->rounds + part / comm->size) * batches->width;
    for (int i = batches->width - 1; i >= 0 && missing && tail[i] != NO_WORD; i--)
      batches->recent[--missing] = tail[i];
  }
  while (missing) batches->recent[--missing] = DOCUMENT_END;
}

Status batches_open(Batches *batches, Job *job, KeptTokens *kept, Occurrences shape, int64_t batch_tokens,
                    int64_t piece_room) {
  int width = (int)larger(shape.left, shape.right);
  *batches = (Batches){job,
                       kept,
                       shape,
                       .total = kept->round_ends[kept->rounds - 1],
                       .width = width,
                       .piece_room = piece_room,
                       .device = {.device = &job->device}};
  // Each round starts with its echoes, and a batch has to hold more than those.
  int64_t needed = batches->total + (kept->rounds + 2) * (width + 1) + 1;
  batches->room = larger(smaller(batch_tokens, needed), 4 * (width + 1));
  batches->chunk = larger(width + 1, smaller(batch_tokens / 8, smaller(batches->room, MOST_CHUNK_TOKENS)));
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
  TRY(arena_status(device));
  return share_tails(batches);
}

void batches_close(Batches *batches) {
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
  for (int i = 0; i < batches->width; i++) batches->filtered[i + 1] = batches->recent[i] | ECHO;
  append(batches, batches->filtered, batches->width + 1);
}

static Status append_chunk(Batches *batches, int64_t count) {
  int parts = (int)smaller(omp_get_max_threads(), divide_up(count, LEAST_PART_TOKENS));
  int64_t *starts = batches->part_starts;
  TRY(read_tokens(batches->kept, batches->raw, batches->read, count));
#pragma omp parallel if (parts > 1)
  {
#pragma omp for
    for (int part = 0; part < parts; part++) {
      int64_t first = share_start(count, parts, part);
      starts[part + 1] =
          filter(batches->kept->words, batches->raw + first, share_start(count, parts, part + 1) - first);
    }
#pragma omp single
    for (int part = 0; part < parts; part++) starts[part + 1] += starts[part];
#pragma omp for
    for (int part = 0; part < parts; part++)
      memcpy(batches->filtered + starts[part], batches->raw + share_start(count, parts, part),
             (starts[part + 1] - starts[part]) * sizeof *batches->raw);
  }
  append(batches, batches->filtered, starts[parts]);
  int64_t fresh = smaller(starts[parts], batches->width), old = batches->width - fresh;
  memmove(batches->recent, batches->recent + fresh, old * sizeof *batches->recent);
  memcpy(batches->recent + old, batches->filtered + starts[parts] - fresh, fresh * sizeof *batches->recent);
  batches->read += count;
  spool_drop(&batches->kept->spool, batches->read * (int64_t)sizeof(int32_t));
  return NULL;
}

Status batches_load(Batches *batches) {
  Device *device = &batches->job->device;
  Occurrences *occurrences = &batches->occurrences;
  const int64_t *ends = batches->kept->round_ends;
  occurrences->count = batches->next_row = 0;
  append_echoes(batches);
  while (batches->read < batches->total && batches->room - occurrences->count > batches->width + 2) {
    if (batches->round == 0 || batches->read == ends[batches->round - 1]) {
      recall(batches, batches->round++);
      append_echoes(batches);
    }
    int64_t count = smaller(ends[batches->round - 1] - batches->read, batches->room - occurrences->count - 1);
    if (count) TRY(append_chunk(batches, smaller(count, batches->chunk)));
  }
  append(batches, &(int32_t){DOCUMENT_END}, 1);
  text_kernels(device)->locate(device, occurrences);
  return device_download(device, batches->starts, occurrences->starts, 0,
                         (occurrences->words + 1) * sizeof *batches->starts);
}

// As many rows as have either their cells or the places in their windows fit the piece.
static int32_t piece_end(const Batches *batches) {
  const Occurrences *occurrences = &batches->occurrences;
  int32_t first = batches->next_row, last = (int32_t)smaller(occurrences->words, first + PIECE_ROWS_LIMIT);
  int64_t most = batches->starts[first] + batches->piece_room / (occurrences->left + occurrences->right);
  int32_t end = (int32_t)smaller(last, first + batches->piece_room / occurrences->words);
  while (end < last && batches->starts[end + 1] <= most) end++;
  return end;
}

Status batches_sum(Batches *batches, RowSums *rows) {
  Device *device = &batches->job->device;
  RowSums *piece = device_is_gpu(device) ? &batches->piece : rows;
  int32_t first = batches->next_row, end = piece_end(batches);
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
