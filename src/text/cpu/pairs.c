// Sums rows of the co-occurrence matrix from the windows around their words.
#include <omp.h>

#include "text/builds.h"
#include "text/collector.h"

// A counting sort. Each part has a cursor for every word, so there are few parts where the tokens are few.
void VARIANT(locate_words)(Device *device, const Occurrences *occurrences) {
  const int32_t *tokens = occurrences->tokens, count = occurrences->count;
  const int64_t words = occurrences->words;
  int parts = (int)larger(1, smaller(omp_get_max_threads(), count / (4 * words + 4096)));
  int32_t *cursors = device_workspace(device, parts * words * sizeof *cursors);
  if (!cursors) return;
#pragma omp parallel for
  for (int part = 0; part < parts; part++) {
    int32_t *own = memset(cursors + part * words, 0, words * sizeof *own);
    for (int64_t i = share_start(count, parts, part), end = share_start(count, parts, part + 1); i < end; i++)
      if (tokens[i] >= 0) own[token_word(tokens[i])]++;
  }
  int32_t total = 0;
  for (int64_t word = 0; word < words; word++) {
    occurrences->starts[word] = total;
    for (int part = 0; part < parts; part++) {
      int32_t found = cursors[part * words + word];
      cursors[part * words + word] = total;
      total += found;
    }
  }
  occurrences->starts[words] = total;
#pragma omp parallel for
  for (int part = 0; part < parts; part++) {
    int32_t *own = cursors + part * words;
    for (int64_t i = share_start(count, parts, part), end = share_start(count, parts, part + 1); i < end; i++)
      if (tokens[i] >= 0) occurrences->positions[own[token_word(tokens[i])]++] = (int32_t)i;
  }
}

typedef struct {
  const Occurrences *occurrences;
  const int32_t *starts;
  int32_t end;
} Piece;

static void add_windows(Accumulator accumulator, int32_t index, const void *context) {
  enum { AHEAD = 8, LINE_TOKENS = 16 };
  const Piece *piece = context;
  const Occurrences local = *piece->occurrences;
  for (int32_t i = piece->starts[index], end = piece->starts[index + 1]; i < end; i++) {
    int32_t later = local.positions[smaller(i + AHEAD, piece->end - 1)], position = local.positions[i];
    __builtin_prefetch(&local.tokens[larger(0, later - smaller(local.left, LINE_TOKENS))]);
    __builtin_prefetch(&local.tokens[later]);
    __builtin_prefetch(&local.tokens[smaller(local.count, later + smaller(local.right, LINE_TOKENS))]);
    FOR_EACH_CONTEXT(&local, position, word, distance)
    accumulate(&accumulator, word, local.weights[distance]);
  }
}

void VARIANT(sum_rows)(Device *device, const Occurrences *occurrences, int32_t begin, int32_t end,
                       const RowSums *rows) {
  Piece piece = {occurrences, occurrences->starts + rows->first, end};
  int64_t reach = occurrences->left + occurrences->right;
  for (int32_t i = 0; i < rows->rows; i++)
    rows->offsets[i + 1] = smaller(occurrences->words, reach * (piece.starts[i + 1] - piece.starts[i]));
  collector_run(occurrences->collector, rows, add_windows, &piece);
}
