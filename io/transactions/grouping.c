#include "io/transactions/grouping.h"

#include "core/words.h"

enum { BUNDLE_WORDS = 1 << 15 };

// The first row that starts at or after `word`, with its end counted as a word.
static int32_t row_from(const Sparse *matrix, int64_t word) {
  int32_t low = 0;
  for (int32_t high = matrix->rows; low < high;) {
    int32_t middle = low + (high - low) / 2;
    if (matrix->offsets[middle] + middle < word)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static Status put_rows(Bundles *bundles, const Sparse *matrix, int64_t place, Words *room) {
  int32_t first = row_from(matrix, place * BUNDLE_WORDS), end = row_from(matrix, (place + 1) * BUNDLE_WORDS);
  room->length = 0;
  for (int32_t row = first; row < end; row++) {
    words_append(room, matrix->indices + matrix->offsets[row],
                 matrix->offsets[row + 1] - matrix->offsets[row]);
    words_append(room, &(int32_t){BASKET_END}, 1);
  }
  TRY(arena_status(&room->memory));
  return bundles_put(bundles, place, room->at, room->length, end - first);
}

Status grouping_add_rows(Transactions *transactions, const Sparse *matrix) {
  int64_t count = divide_up(matrix->count + matrix->rows, BUNDLE_WORDS);
  TRY(bundles_extend(&transactions->bundles, count));
  Status status = NULL;
#pragma omp parallel
  {
    SCOPED_WORDS Words room = {0};
    Status own = NULL;
#pragma omp for
    for (int64_t place = 0; place < count; place++)
      if (!own) own = put_rows(&transactions->bundles, matrix, place, &room);
#pragma omp critical
    status = status_first(status, own);
  }
  return status;
}

// The bundles from `first` on, on their way to one batch.
typedef struct {
  const int32_t *ids_by_code, *items_by_code;
  int64_t *starts, first;
  Entries entries;
} Gathering;

static Status gather_pairs(void *context, int64_t index, const int32_t *words, int64_t length) {
  const Gathering *gathering = context;
  int64_t start = gathering->starts[index] - gathering->starts[gathering->first];
  for (int64_t i = 0; i < length / 2; i++) {
    gathering->entries.rows[start + i] = gathering->ids_by_code[words[2 * i]];
    gathering->entries.columns[start + i] = gathering->items_by_code[words[2 * i + 1]];
  }
  return NULL;
}

Status grouping_pile_pairs(const Bundles *pairs, const int32_t *ids_by_code, const int32_t *items_by_code,
                           Pile *pile) {
  SCOPED Arena scratch = {0};
  int64_t *starts = NEW(&scratch, int64_t, pairs->count + 1), end = 0;
  TRY(arena_status(&scratch));
  for (int64_t i = 0; i < pairs->count; i++) starts[i + 1] = starts[i] + pairs->at[i].rows;
  do {
    SCOPED Arena passing = {0};
    Arena *arena = pile_arena(pile, &passing);
    int64_t first = end;
    end = bundles_span(pairs, first, pile->depot ? 2 * window_entries(pile->depot) : INT64_MAX);
    int64_t count = starts[end] - starts[first];
    Gathering gathering = {ids_by_code,
                           items_by_code,
                           starts,
                           first,
                           {count, NEW(arena, int32_t, count), NEW(arena, int32_t, count), NULL, NULL}};
    TRY(arena_status(arena));
    TRY(bundles_visit(pairs, first, end, NULL, (Tour){gather_pairs, &gathering, 0}));
    TRY(pile_add(pile, &gathering.entries));
  } while (end < pairs->count);
  return NULL;
}

Status grouping_add_pile(Comm *comm, Pile *pile, Transactions *transactions) {
  int64_t *bounds = NULL;
  Sparse matrix;
  TRY(pile_balance(comm, pile, transactions->ids.count, &bounds));
  TRY(pile_sort(comm, pile, bounds, &matrix));
  SCOPED_WINDOWS Windows windows = {.matrix = &matrix};
  while (windows_next(&windows)) TRY(grouping_add_rows(transactions, &windows.part));
  shelf_release(pile->arena, &matrix);
  return windows_status(&windows);
}
