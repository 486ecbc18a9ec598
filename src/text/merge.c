#include "text/merge.h"

enum { USUAL_ENTRY_BYTES = 4 };

Status merge_open(Merge *merge) {
  merge->sources = merge->run_count + (merge->batch != NULL);
  return comm_reduce_integers(merge->comm, &merge->sources, 1, COMM_SUM);
}

void merge_close(Merge *merge) {
  buffer_free(&merge->fresh);
  buffer_free(&merge->sent);
  buffer_free(&merge->received);
  buffer_free(&merge->links);
}

// Of a row's entries in so many sources together.
static int64_t most_entries(const Merge *merge, int32_t row, int64_t sources) {
  int64_t cells = sources * merge->collector->words;
  return merge->counts[row] > cells ? cells : smaller(cells, merge->reach * merge->counts[row]);
}

// A rank's records take no more room than its sums will.
static int32_t range_end(const Merge *merge, int32_t first, int32_t most_rows) {
  const int64_t entries_per_sum = 2;
  int32_t end = first, last = (int32_t)smaller(merge->collector->words, first + most_rows);
  for (int64_t sums = 0, entries = 0; end < last; end++) {
    sums += most_entries(merge, end, 1);
    entries += most_entries(merge, end, merge->sources);
    if (end > first && (sums > merge->room || entries > entries_per_sum * merge->room)) break;
  }
  return end;
}

// `rows` is only room to work in.
static Status sum_batch(Merge *merge, RowSums *rows) {
  merge->fresh.length = 0;
  // Room that is not used costs nothing, and growing would hold the records twice.
  TRY(buffer_reserve(&merge->fresh,
                     merge->batch ? merge->room * merge->comm->local_size * USUAL_ENTRY_BYTES : 0));
  while (merge->batch && merge->batch->next_row < merge->next_row) {
    TRY(batches_sum(merge->batch, merge->next_row, rows));
    TRY(records_append(&merge->fresh, rows));
  }
  return NULL;
}

// Lays out this rank's records by the rank whose rows they are of. Those of the batch alone already are.
static Status sort_records(Merge *merge, const int32_t *bounds, int64_t *lengths, const Buffer **sorted) {
  Buffer *sent = &merge->sent;
  const Buffer *fresh = &merge->fresh;
  *sorted = merge->run_count ? sent : fresh;
  sent->length = 0;
  for (int64_t rank = 0, at = 0; rank < merge->comm->size; rank++) {
    int64_t start = sent->length, first = at;
    while (at < fresh->length && record_header(fresh->bytes + at).row < bounds[rank + 1])
      at += record_length(fresh->bytes + at);
    lengths[rank] = at - first;
    if (!merge->run_count) continue;
    TRY(buffer_reserve(sent, at - first));
    memcpy(sent->bytes + start, fresh->bytes + first, at - first);
    sent->length += at - first;
    for (Run *run = merge->runs; run < merge->runs + merge->run_count; run++)
      TRY(run_take(merge->shelves, run, bounds[rank + 1], sent));
    lengths[rank] = sent->length - start;
  }
  return NULL;
}

// Gives every rank the records of its rows, bounds[rank] to bounds[rank + 1].
static Status route_records(Merge *merge, const int32_t *bounds, const Buffer **records) {
  SCOPED Arena scratch = {0};
  int ranks = merge->comm->size;
  Message *sends = NEW(&scratch, Message, ranks), *receives = NEW(&scratch, Message, ranks);
  int64_t *out = NEW(&scratch, int64_t, ranks), *in = NEW(&scratch, int64_t, ranks), total = 0;
  TRY(arena_status(&scratch));
  TRY(sort_records(merge, bounds, out, records));
  if (ranks == 1) return NULL;
  for (int rank = 0; rank < ranks; rank++) {
    sends[rank] = (Message){rank, &out[rank], sizeof *out};
    receives[rank] = (Message){rank, &in[rank], sizeof *in};
  }
  TRY(comm_exchange(merge->comm, sends, ranks, receives, ranks));
  for (int rank = 0; rank < ranks; rank++) total += in[rank];
  merge->received.length = 0;
  TRY(buffer_reserve(&merge->received, total));
  merge->received.length = total;
  char *from = (*records)->bytes, *to = merge->received.bytes;
  *records = &merge->received;
  for (int rank = 0; rank < ranks; from += out[rank], to += in[rank], rank++) {
    sends[rank] = (Message){rank, from, out[rank]};
    receives[rank] = (Message){rank, to, in[rank]};
  }
  return comm_exchange(merge->comm, sends, ranks, receives, ranks);
}

// The first links, one for each row, have no record, and start the chains of those that do.
typedef struct Chain {
  const struct Chain *next;
  const char *record;
} Chain;

static void add_records(Accumulator accumulator, int32_t index, const void *context) {
  for (const Chain *link = ((const Chain *)context)[index].next; link; link = link->next)
    record_add(accumulator, link->record);
}

static Status add_up(Merge *merge, const Buffer *records, RowSums *rows) {
  const char *end = records->bytes + records->length;
  int64_t links = rows->rows;
  for (const char *at = records->bytes; at < end; at += record_length(at)) links++;
  TRY(buffer_reserve(&merge->links, links * (int64_t)sizeof(Chain)));
  Chain *chains = memset(merge->links.bytes, 0, rows->rows * sizeof *chains), *link = chains + rows->rows;
  for (const char *at = records->bytes; at < end; at += record_length(at), link++) {
    Chain *start = &chains[record_header(at).row - rows->first];
    *link = (Chain){start->next, at};
    start->next = link;
  }
  for (int32_t i = 0; i < rows->rows; i++)
    rows->offsets[i + 1] = chains[i].next ? most_entries(merge, rows->first + i, 1) : 0;
  collector_run(merge->collector, rows, add_records, chains);
  return NULL;
}

static void enter(const Merge *merge, const char *phase) {
  if (merge->job) job_phase(merge->job, phase);
}

Status merge_step(Merge *merge, RowSums *rows) {
  SCOPED Arena scratch = {0};
  const Comm *comm = merge->comm;
  int32_t words = merge->collector->words;
  if (comm->size == 1 && merge->batch && merge->sources == 1 && merge->batch->next_row == merge->next_row) {
    TRY(batches_sum(merge->batch, words, rows));
    merge->next_row = merge->batch->next_row;
    return NULL;
  }
  int32_t *bounds = NEW(&scratch, int32_t, comm->size + 1);
  // The last ranges are shorter, so that no rank is idle.
  int32_t most_rows = (int32_t)smaller(PIECE_ROWS_LIMIT, divide_up(words - merge->next_row, comm->size));
  TRY(arena_status(&scratch));
  bounds[0] = merge->next_row;
  for (int rank = 0; rank < comm->size; rank++)
    merge->next_row = bounds[rank + 1] = range_end(merge, bounds[rank], most_rows);
  const Buffer *records = NULL;
  enter(merge, "pairs");
  TRY(sum_batch(merge, rows));
  enter(merge, "exchange");
  TRY(route_records(merge, bounds, &records));
  enter(merge, "merge");
  rows->first = bounds[comm->rank];
  rows->rows = bounds[comm->rank + 1] - rows->first;
  return add_up(merge, records, rows);
}
