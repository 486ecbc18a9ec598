#include "text/runs.h"

typedef struct {
  int32_t row;
  uint32_t bytes;  // Of the entries that follow.
} Header;

enum { HEADER_BYTES = sizeof(Header), LEAST_ENTRY_BYTES = 2 };

static Status reserve(Scratch *scratch, int64_t bytes) {
  if (bytes >= scratch->room)
    scratch->bytes =
        arena_resize(&scratch->memory, scratch->bytes, 0, scratch->room = bytes + bytes / 4 + 1, 1);
  return arena_status(&scratch->memory);
}

static void scratch_free(Scratch *scratch) {
  arena_free(&scratch->memory);
  *scratch = (Scratch){0};
}

static Header header_at(const char *record) {
  Header header;
  memcpy(&header, record, sizeof header);
  return header;
}

static int number_bytes(uint64_t number) { return (70 - __builtin_clzll(number | 1)) / 7; }

static uint8_t *put_number(uint8_t *to, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *to++ = (uint8_t)(number | 0x80);
  *to = (uint8_t)number;
  return to + 1;
}

static uint64_t get_number(const uint8_t **from) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    uint8_t byte = *(*from)++;
    number |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return number;
  }
}

Level level_make(const char *folder, int64_t memory_bytes, int32_t words) {
  return (Level){.spool = spool_make(folder, memory_bytes), .words = words};
}

void level_clear(Level *level) {
  spool_clear(&level->spool);
  scratch_free(&level->places);
  scratch_free(&level->records);
  arena_free(&level->memory);
  *level = (Level){.spool = level->spool, .words = level->words};
}

static int64_t record_bytes(const RowSums *rows, int32_t index) {
  int64_t bytes = 0;
  int32_t column = 0;
  for (int64_t at = rows->offsets[index]; at < rows->offsets[index + 1]; column = rows->columns[at++])
    bytes += number_bytes(rows->columns[at] - column) + number_bytes(rows->sums[at]);
  return bytes ? HEADER_BYTES + bytes : 0;
}

static void put_record(const RowSums *rows, int32_t index, char *record, int64_t bytes) {
  uint8_t *to =
      mempcpy(record, &(Header){rows->first + index, (uint32_t)(bytes - HEADER_BYTES)}, HEADER_BYTES);
  const int32_t *columns = rows->columns;
  const uint64_t *sums = rows->sums;
  int32_t column = 0;
  for (int64_t at = rows->offsets[index], end = rows->offsets[index + 1]; at < end; column = columns[at++])
    to = put_number(put_number(to, columns[at] - column), sums[at]);
}

Status level_append(Level *level, const RowSums *rows) {
  enum { PARALLEL_ENTRIES = 1 << 16 };
  if (!level->row_bytes) level->row_bytes = NEW(&level->memory, int64_t, level->words);
  TRY(arena_status(&level->memory));
  TRY(reserve(&level->places, (rows->rows + 1) * (int64_t)sizeof(int64_t)));
  int64_t *places = (int64_t *)level->places.bytes, count = rows->offsets[rows->rows];
#pragma omp parallel for schedule(dynamic, rows_per_task(rows)) if (count > PARALLEL_ENTRIES)
  for (int32_t i = 0; i < rows->rows; i++)
    level->row_bytes[rows->first + i] += places[i + 1] = record_bytes(rows, i);
  for (int32_t i = 0; i < rows->rows; i++) places[i + 1] += places[i];
  TRY(reserve(&level->records, places[rows->rows]));
#pragma omp parallel for schedule(dynamic, rows_per_task(rows)) if (count > PARALLEL_ENTRIES)
  for (int32_t i = 0; i < rows->rows; i++)
    if (places[i + 1] > places[i])
      put_record(rows, i, level->records.bytes + places[i], places[i + 1] - places[i]);
  return spool_append(&level->spool, level->records.bytes, places[rows->rows]);
}

void level_end_run(Level *level) {
  level->runs[level->count] =
      (Run){.offset = level->count ? level->runs[level->count - 1].end : 0, .end = level->spool.size};
  level->count++;
}

static int64_t most_entries(const Merge *merge, int32_t row) {
  return smaller(merge->collector->words, merge->row_bytes[row] / LEAST_ENTRY_BYTES);
}

static int64_t own_bytes(const Merge *merge, int32_t first, int32_t end) {
  int64_t bytes = 0;
  for (const Level *level = merge->levels; level < merge->levels + merge->level_count; level++)
    for (int32_t row = first; level->row_bytes && row < end; row++) bytes += level->row_bytes[row];
  return bytes;
}

Status merge_open(Merge *merge, Comm *comm, Level *levels, int level_count, const Collector *collector,
                  int64_t room) {
  int32_t words = collector->words;
  *merge = (Merge){comm, levels, level_count, collector, .room = room};
  merge->row_bytes = NEW(&merge->memory, int64_t, words);
  TRY(arena_status(&merge->memory));
  for (int i = 0; i < level_count; i++) scratch_free(&levels[i].records);
  for (int32_t row = 0; row < words; row++) merge->row_bytes[row] = own_bytes(merge, row, row + 1);
  TRY(comm_reduce_integers(comm, merge->row_bytes, words, COMM_SUM));
  for (int32_t row = 0; row < words; row++) merge->share += merge->row_bytes[row];
  // A rank takes no more than its share, nor more bytes at a time than its sums will have.
  merge->share = smaller(merge->share / comm->size + 1, room * (int64_t)sizeof(uint64_t));
  return NULL;
}

void merge_close(Merge *merge) {
  scratch_free(&merge->sent);
  scratch_free(&merge->received);
  scratch_free(&merge->links);
  arena_free(&merge->memory);
}

static int32_t range_end(const Merge *merge, int32_t first) {
  int32_t end = first, last = (int32_t)smaller(merge->collector->words, first + PIECE_ROWS_LIMIT);
  for (int64_t entries = 0, bytes = 0; end < last; end++) {
    entries += most_entries(merge, end);
    bytes += merge->row_bytes[end];
    if (end > first && (entries > merge->room || bytes > merge->share)) break;
  }
  return end;
}

// Moves the run's records of rows before `end_row` to *to. Their length is not known, so it reads in
// growing steps, which may scribble up to `limit`.
static Status take_records(const Spool *spool, Run *run, int32_t end_row, char **to, const char *limit) {
  enum { FIRST_STEP = 1 << 10, LAST_STEP = 2 << 20 };
  int64_t whole = 0, read = 0, most = smaller(run->end - run->offset, limit - *to);
  for (int64_t step = FIRST_STEP; run->next_row < end_row && read < most;
       step = smaller(2 * step, LAST_STEP)) {
    int64_t count = smaller(most, larger(read, whole) + step) - read;
    TRY(spool_read(spool, *to + read, run->offset + read, count));
    read += count;
    while (whole + HEADER_BYTES <= read && (run->next_row = header_at(*to + whole).row) < end_row)
      whole += HEADER_BYTES + header_at(*to + whole).bytes;
  }
  run->offset += whole;
  *to += whole;
  return NULL;
}

// Gives every rank the records of its rows, bounds[rank] to bounds[rank + 1], from all runs of all ranks.
static Status route_records(Merge *merge, const int32_t *bounds, Span *records) {
  SCOPED Arena scratch = {0};
  int ranks = merge->comm->size;
  Message *sends = NEW(&scratch, Message, ranks), *receives = NEW(&scratch, Message, ranks);
  int64_t *out = NEW(&scratch, int64_t, ranks), *in = NEW(&scratch, int64_t, ranks), total = 0;
  TRY(arena_status(&scratch));
  for (int rank = 0; rank < ranks; rank++) {
    total += out[rank] = own_bytes(merge, bounds[rank], bounds[rank + 1]);
    sends[rank] = (Message){rank, &out[rank], sizeof *out};
    receives[rank] = (Message){rank, &in[rank], sizeof *in};
  }
  TRY(comm_exchange(merge->comm, sends, ranks, receives, ranks));
  TRY(reserve(&merge->sent, total));
  char *to = merge->sent.bytes;
  for (int rank = 0; rank < ranks; rank++) {
    sends[rank] = (Message){rank, to, out[rank]};
    for (Level *level = merge->levels; level < merge->levels + merge->level_count; level++)
      for (Run *run = level->runs; run < level->runs + level->count; run++)
        TRY(take_records(&level->spool, run, bounds[rank + 1], &to, (char *)sends[rank].bytes + out[rank]));
  }
  *records = (Span){merge->sent.bytes, (size_t)total};
  if (ranks == 1) return NULL;
  total = 0;
  for (int rank = 0; rank < ranks; rank++) total += in[rank];
  TRY(reserve(&merge->received, total));
  to = merge->received.bytes;
  for (int rank = 0; rank < ranks; to += in[rank++]) receives[rank] = (Message){rank, to, in[rank]};
  *records = (Span){merge->received.bytes, (size_t)total};
  return comm_exchange(merge->comm, sends, ranks, receives, ranks);
}

// The first links, one for each row, have no record, and start the chains of those that do.
typedef struct Chain {
  const struct Chain *next;
  const char *record;
} Chain;

static void add_records(Accumulator accumulator, int32_t index, const void *context) {
  for (const Chain *link = ((const Chain *)context)[index].next; link; link = link->next) {
    const uint8_t *at = (const uint8_t *)link->record + HEADER_BYTES,
                  *end = at + header_at(link->record).bytes;
    for (uint32_t column = 0; at < end;) {
      column += (uint32_t)get_number(&at);
      accumulate(&accumulator, column, get_number(&at));
    }
  }
}

Status merge_step(Merge *merge, RowSums *rows) {
  SCOPED Arena scratch = {0};
  const Comm *comm = merge->comm;
  int32_t *bounds = NEW(&scratch, int32_t, comm->size + 1);
  TRY(arena_status(&scratch));
  bounds[0] = merge->next_row;
  for (int rank = 0; rank < comm->size; rank++)
    merge->next_row = bounds[rank + 1] = range_end(merge, bounds[rank]);
  rows->first = bounds[comm->rank];
  rows->rows = bounds[comm->rank + 1] - rows->first;
  Span records;
  TRY(route_records(merge, bounds, &records));
  const char *end = records.bytes + records.length;
  int64_t links = rows->rows;
  for (const char *at = records.bytes; at < end; at += HEADER_BYTES + header_at(at).bytes) links++;
  TRY(reserve(&merge->links, links * (int64_t)sizeof(Chain)));
  Chain *chains = memset(merge->links.bytes, 0, rows->rows * sizeof *chains), *link = chains + rows->rows;
  for (const char *at = records.bytes; at < end; at += HEADER_BYTES + header_at(at).bytes, link++) {
    Chain *start = &chains[header_at(at).row - rows->first];
    *link = (Chain){start->next, at};
    start->next = link;
  }
  for (int32_t i = 0; i < rows->rows; i++) rows->offsets[i + 1] = most_entries(merge, rows->first + i);
  collector_run(merge->collector, rows, add_records, chains);
  return NULL;
}
