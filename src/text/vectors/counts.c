#include "text/vectors/counts.h"

#include "core/random.h"

// A batch is in up to four buffers on the host and one on a GPU, and has a key for each pair.
enum { BUFFERED_PAIR_BYTES = 64, LEAST_ROOM = 1 << 15, MOST_ROOM = 4 << 20, TASK_PAIRS = 1 << 14 };

static Status reserve_incoming(Counts *counts) {
  return pair_buffer_reserve(&counts->buffers, &counts->incoming, counts->room);
}

Status counts_open(Counts *counts, Comm *comm, int32_t words, int64_t memory_bytes, const char *scratch) {
  Stock stock = {.spool = spool_make(scratch, memory_bytes / 4)};
  *counts = (Counts){.rows.stock = stock,
                     .columns.stock = stock,
                     .room = larger(LEAST_ROOM, smaller(MOST_ROOM, memory_bytes / 4 / BUFFERED_PAIR_BYTES)),
                     .memory_bytes = memory_bytes};
  counts->rows.sums = NEW(&counts->memory, double, words);
  counts->is_met = NEW(&counts->memory, uint8_t, words);
  TRY(owners_make(comm, &counts->memory, words, &counts->owners));
  return reserve_incoming(counts);
}

static void free_buffers(Counts *counts) {
  arena_free(&counts->buffers);
  counts->incoming = counts->sorted = (PairBuffer){0};
  counts->keys = NULL;
}

void counts_close(Counts *counts) {
  stock_clear(&counts->rows.stock);
  stock_clear(&counts->columns.stock);
  free_buffers(counts);
  arena_free(&counts->memory);
}

static Status reserve_sorting(Counts *counts, int64_t count) {
  if (!counts->keys || count > counts->key_room)
    counts->keys = arena_resize(&counts->buffers, counts->keys, 0,
                                counts->key_room = larger(count, counts->incoming.room), sizeof(int32_t));
  TRY(arena_status(&counts->buffers));
  return pair_buffer_reserve(&counts->buffers, &counts->sorted, count);
}

// Replaces the incoming pairs with those that all ranks have for this one.
static Status send_to_owners(Counts *counts, int64_t *count) {
  SCOPED Arena scratch = {0};
  const Owners *owners = &counts->owners;
  const int size = owners->comm->size;
  int64_t *sent = NEW(&scratch, int64_t, size + 1), *received = NEW(&scratch, int64_t, size + 1);
  int64_t *lengths = NEW(&scratch, int64_t, size), *one_each = NEW(&scratch, int64_t, size + 1);
  TRY(arena_status(&scratch));
  TRY(reserve_sorting(counts, *count));
#pragma omp parallel for
  for (int64_t i = 0; i < *count; i++)
    counts->keys[i] = (int32_t)range_of(owners->bounds, size, counts->incoming.pairs[i].row);
  TRY(pairs_sort(counts->incoming.pairs, counts->keys, *count, size, counts->sorted.pairs, sent));
  for (int rank = 0; rank < size; rank++) {
    lengths[rank] = sent[rank + 1] - sent[rank];
    one_each[rank + 1] = rank + 1;
  }
  TRY(comm_deal(owners->comm, (Deal){lengths, one_each}, (Deal){received + 1, one_each}, sizeof *lengths));
  for (int rank = 0; rank < size; rank++) received[rank + 1] += received[rank];
  TRY(pair_buffer_reserve(&counts->buffers, &counts->incoming, *count = received[size]));
  TRY(comm_deal(owners->comm, (Deal){counts->sorted.pairs, sent}, (Deal){counts->incoming.pairs, received},
                sizeof(Pair)));
  for (int64_t i = 0; i < *count; i++) counts->is_met[counts->incoming.pairs[i].column] = true;
  return NULL;
}

static uint64_t mirrored_hash(Pair pair) {
  const uint64_t odd = 0xd6e8feb86659fd93U;
  uint32_t bits = 0;
  memcpy(&bits, &pair.count, sizeof bits);
  uint64_t hash = (uint64_t)(smaller(pair.row, pair.column) << 32 | larger(pair.row, pair.column)) * odd;
  hash = ((hash ^ hash >> 32) + bits) * odd;
  return (hash ^ hash >> 32) * (uint64_t)((pair.row < pair.column) - (pair.row > pair.column));
}

// Adds the pairs to the sums and the hash, and tells whether their rows rise.
static bool survey(const Pair *pairs, int64_t count, double *sums, uint64_t *asymmetry) {
  uint64_t hash = 0;
  bool rising = true;
#pragma omp parallel for reduction(+ : hash) reduction(&& : rising) if (count > TASK_PAIRS)
  for (int64_t start = 0; start < count; start += TASK_PAIRS)
    for (int64_t at = start, end = smaller(count, start + TASK_PAIRS); at < end;) {
      int32_t row = pairs[at].row;
      double sum = 0;
      rising = rising && (at == 0 || pairs[at - 1].row <= row);
      for (; at < end && pairs[at].row == row; at++) {
        sum += pairs[at].count;
        hash += mirrored_hash(pairs[at]);
      }
#pragma omp atomic
      sums[row] += sum;
    }
  *asymmetry += hash;
  return rising;
}

static Status sort_by_row(Counts *counts, int64_t count) {
  SCOPED Arena scratch = {0};
  int64_t *offsets = NEW(&scratch, int64_t, counts->owners.count + 1);
  TRY(arena_status(&scratch));
  TRY(reserve_sorting(counts, count));
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++) counts->keys[i] = counts->incoming.pairs[i].row - counts->owners.first;
  return pairs_sort(counts->incoming.pairs, counts->keys, count, counts->owners.count, counts->sorted.pairs,
                    offsets);
}

static Status add_to_stock(Counts *counts, Orientation *orientation, int64_t count, uint64_t *asymmetry) {
  if (counts->owners.comm->size > 1) TRY(send_to_owners(counts, &count));
  bool rising = survey(counts->incoming.pairs, count, orientation->sums, asymmetry);
  if (!rising) TRY(sort_by_row(counts, count));
  for (int64_t parts = divide_up(count, counts->room), part = 0; part < parts; part++)
    TRY(stock_add(&orientation->stock, rising ? counts->incoming.pairs : counts->sorted.pairs,
                  (int64_t[]){share_start(count, parts, part), share_start(count, parts, part + 1)},
                  orientation->stock.batch_count, 1));
  return reserve_incoming(counts);
}

Status counts_add_incoming(Counts *counts, int64_t count) {
  counts->pairs += count;
  return add_to_stock(counts, &counts->rows, count, &counts->asymmetry);
}

static void fill_pairs(const PairRows *rows, const int32_t *row_numbers, int64_t first, int64_t end,
                       Pair *pairs) {
  const Sparse *pattern = &rows->pattern;
#pragma omp parallel for if (end - first > TASK_PAIRS)
  for (int64_t start = first; start < end; start += TASK_PAIRS) {
    int64_t row = range_of(pattern->offsets, pattern->rows, start);
    for (int64_t at = start; at < smaller(start + TASK_PAIRS, end); at++) {
      while (pattern->offsets[row + 1] <= at) row++;
      pairs[at - first] = (Pair){row_numbers[pattern->first_row + row], row_numbers[pattern->indices[at]],
                                 (float)rows->weights[at]};
    }
  }
}

Status counts_add_rows(void *context, const PairRows *rows) {
  Counts *counts = context;
  int64_t total = rows->pattern.count, rounds = divide_up(total, counts->room);
  TRY(comm_reduce_integers(counts->owners.comm, &rounds, 1, COMM_MAX));
  for (int64_t round = 0; round < rounds; round++) {
    int64_t first = share_start(total, rounds, round), end = share_start(total, rounds, round + 1);
    fill_pairs(rows, counts->owners.rows, first, end, counts->incoming.pairs);
    TRY(counts_add_incoming(counts, end - first));
  }
  return NULL;
}

Status counts_finish(Counts *counts) {
  Comm *comm = counts->owners.comm;
  free_buffers(counts);
  // The hash goes in halves, whose sums cannot overflow.
  int64_t totals[] = {counts->pairs, (int64_t)(counts->asymmetry >> 32), (uint32_t)counts->asymmetry};
  TRY(comm_reduce_integers(comm, totals, LENGTH(totals), COMM_SUM));
  counts->pairs = totals[0];
  counts->asymmetry = ((uint64_t)totals[1] << 32) + (uint64_t)totals[2];
  return comm_share(comm, counts->rows.sums, counts->owners.bounds, sizeof(double));
}

Status counts_transpose(Counts *counts, Orientation **columns) {
  *columns = counts->asymmetry ? &counts->columns : &counts->rows;
  if (!counts->asymmetry) return NULL;
  const Stock *stock = &counts->rows.stock;
  int64_t rounds = stock->batch_count;
  counts->columns.sums = NEW(&counts->memory, double, counts->owners.words);
  TRY(arena_status(&counts->memory));
  TRY(reserve_incoming(counts));
  TRY(comm_reduce_integers(counts->owners.comm, &rounds, 1, COMM_MAX));
  for (int64_t batch = 0; batch < rounds; batch++) {
    int64_t count = batch < stock->batch_count ? stock->batches[batch].count : 0;
    if (count) TRY(stock_read(stock, batch, &counts->buffers, &counts->incoming));
    Pair *pairs = counts->incoming.pairs;
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) pairs[i] = (Pair){pairs[i].column, pairs[i].row, pairs[i].count};
    TRY(add_to_stock(counts, &counts->columns, count, &(uint64_t){0}));
  }
  free_buffers(counts);
  return comm_share(counts->owners.comm, counts->columns.sums, counts->owners.bounds, sizeof(double));
}

Status counts_scatter(Counts *counts, uint64_t seed, Stock *stock, int64_t *groups) {
  SCOPED Arena scratch = {0};
  const Owners *owners = &counts->owners;
  const int size = owners->comm->size;
  Stock *rows = &counts->rows.stock;
  *stock = (Stock){.spool = counts->columns.stock.spool};
  int64_t share = *groups =
      larger(1, divide_up(rows->spool.size / (int64_t)sizeof(Pair) / size, counts->room));
  int64_t *offsets = NEW(&scratch, int64_t, size * share + 1);
  TRY(arena_status(&scratch));
  TRY(reserve_incoming(counts));
  // All batches are there, even if this rank has no pairs.
  TRY(stock_add(stock, counts->incoming.pairs, offsets, 0, size * share));
  for (int64_t batch = 0; batch < rows->batch_count; batch++) {
    int64_t count = rows->batches[batch].count;
    TRY(stock_read(rows, batch, &counts->buffers, &counts->incoming));
    TRY(reserve_sorting(counts, count));
    const Pair *pairs = counts->incoming.pairs;
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
      uint64_t random = share > 1 ? random_bits(seed, RANDOM_ORDER, pairs[i].row, pairs[i].column) >> 32 : 0;
      counts->keys[i] =
          (int32_t)(range_of(owners->bounds, size, pairs[i].column) * share + (random * share >> 32));
    }
    TRY(pairs_sort(pairs, counts->keys, count, (int32_t)(size * share), counts->sorted.pairs, offsets));
    TRY(stock_add(stock, counts->sorted.pairs, offsets, 0, size * share));
    spool_drop(&rows->spool, stock->spool.size);
  }
  stock_clear(rows);
  free_buffers(counts);
  return NULL;
}
