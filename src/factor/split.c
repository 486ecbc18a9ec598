#include "factor/split.h"

#include <math.h>

#include "core/random.h"

enum { ROWS_PER_TASK = 256, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

// Unsigned keys in the order of the times.
static uint64_t time_key(double time) {
  uint64_t bits = 0;
  time += 0.0;
  memcpy(&bits, &time, sizeof bits);
  return bits >> 63 ? ~bits : bits | 1ULL << 63;
}

// Which ratings are held out: those listed, a share of each user's, or those with keys from `low` to `high`.
typedef struct {
  Job *job;
  const Dataset *ratings;
  SplitKind kind;
  const Sparse *listed;
  double share;
  uint64_t low, high;
  uint64_t *keys;  // Of the present window.
  Arena memory;
} Cut;

static void cut_free(Cut *cut) { arena_free(&cut->memory); }
#define SCOPED_CUT __attribute__((cleanup(cut_free)))

// A matrix in memory keeps its keys from one pass to the next.
static Status make_keys(Cut *cut, const Sparse *part) {
  if (cut->keys && !cut->ratings->matrix.rack) return NULL;
  arena_free(&cut->memory);
  uint64_t *keys = cut->keys = NEW(&cut->memory, uint64_t, part->count);
  TRY(arena_status(&cut->memory));
#pragma omp parallel for schedule(dynamic, ROWS_PER_TASK)
  for (int32_t row = 0; row < part->rows; row++)
    for (int64_t at = part->offsets[row]; at < part->offsets[row + 1]; at++)
      keys[at] = cut->kind == SPLIT_TIME ? time_key(part->times[at])
                                         : random_bits(cut->job->options.seed, RANDOM_SPLIT,
                                                       part->first_row + row, part->indices[at]);
  return NULL;
}

static Status count_digits(Cut *cut, uint64_t prefix, uint64_t mask, int shift, int64_t counts[DIGITS]) {
  SCOPED_WINDOWS Windows windows = {.matrix = &cut->ratings->matrix};
  while (windows_next(&windows)) {
    TRY(make_keys(cut, &windows.part));
    const uint64_t *keys = cut->keys;
    const int64_t count = windows.part.count;
#pragma omp parallel for reduction(+ : counts[:DIGITS])
    for (int64_t at = 0; at < count; at++)
      if ((keys[at] & mask) == prefix) counts[(keys[at] >> shift) % DIGITS]++;
  }
  TRY(windows_status(&windows));
  return comm_reduce_integers(&cut->job->comm, counts, DIGITS, COMM_SUM);
}

// The lowest key to take so that `below` of all ranks' keys are left, found digit by digit. Keys that tie
// at the cut go to the side that brings it nearer, but never so that nothing is taken or left.
static Status find_key(Cut *cut, int64_t below, uint64_t *key) {
  const int64_t total = cut->ratings->count;
  uint64_t prefix = 0, mask = 0;
  int64_t passed = 0, tied = total;
  for (int shift = 64 - DIGIT_BITS; mask != UINT64_MAX && passed < below;
       shift = (int)larger(0, shift - DIGIT_BITS)) {
    int64_t counts[DIGITS] = {0};
    TRY(count_digits(cut, prefix, mask, shift, counts));
    uint64_t digit = 0;
    while (digit + 1 < DIGITS && passed + counts[digit] <= below) passed += counts[digit++];
    tied = counts[digit];
    prefix |= digit << shift;
    mask |= (uint64_t)(DIGITS - 1) << shift;
  }
  bool leave_ties = passed < below && (passed == 0 || (2 * (below - passed) > tied && passed + tied < total));
  *key = below >= total ? UINT64_MAX : prefix + leave_ties;
  return NULL;
}

// Rounds each user's share up or down at random, so that the whole comes out right, and leaves every user
// a rating to train on. Taking each rating with the chance wanted / left takes exactly that many.
static void mark_per_user(const Job *job, const Sparse *matrix, double share, uint8_t *marks) {
#pragma omp parallel for schedule(dynamic, ROWS_PER_TASK)
  for (int32_t row = 0; row < matrix->rows; row++) {
    uint32_t user = matrix->first_row + row;
    int64_t left = matrix->offsets[row + 1] - matrix->offsets[row];
    double rounding = random_uniform(job->options.seed, RANDOM_SPLIT, user, UINT32_MAX);
    int64_t wanted = smaller(left - 1, (int64_t)(share * (double)left + rounding));
    for (int64_t at = matrix->offsets[row]; wanted > 0; at++, left--) {
      marks[at] = random_uniform(job->options.seed, RANDOM_SPLIT, user, matrix->indices[at]) * (double)left <
                  (double)wanted;
      wanted -= marks[at];
    }
  }
}

static void mark_listed(const Sparse *matrix, const Sparse *listed, uint8_t *marks) {
#pragma omp parallel for schedule(dynamic, ROWS_PER_TASK)
  for (int32_t row = 0; row < matrix->rows; row++)
    for (int64_t at = matrix->offsets[row], next = listed->offsets[row]; at < matrix->offsets[row + 1];
         at++) {
      while (next < listed->offsets[row + 1] && listed->indices[next] < matrix->indices[at]) next++;
      marks[at] = next < listed->offsets[row + 1] && listed->indices[next] == matrix->indices[at];
    }
}

static Status mark_keys(Cut *cut, const Sparse *matrix, uint8_t *marks) {
  TRY(make_keys(cut, matrix));
  const uint64_t *keys = cut->keys, low = cut->low, high = cut->high;
  const int64_t count = matrix->count;
#pragma omp parallel for
  for (int64_t at = 0; at < count; at++) marks[at] = keys[at] >= low && keys[at] < high;
  cut_free(cut);
  return NULL;
}

static Status separate(Cut *cut, Windows *windows, Shelver shelvers[2]) {
  Sparse matrix = windows->part, part;
  uint8_t *is_held_out = NEW(&windows->memory, uint8_t, matrix.count);
  TRY(arena_status(&windows->memory));
  if (cut->listed)
    mark_listed(&matrix, &windows->other, is_held_out);
  else if (cut->kind == SPLIT_USER)
    mark_per_user(cut->job, &matrix, cut->share, is_held_out);
  else
    TRY(mark_keys(cut, &matrix, is_held_out));
  matrix.times = NULL;
  for (uint8_t mark = 0; mark < 2; mark++) {
    TRY(sparse_select(shelver_arena(&shelvers[mark], windows), &matrix, is_held_out, mark, &part));
    TRY(shelver_add(&shelvers[mark], &part));
  }
  return NULL;
}

static Status apply(Cut *cut, Arena *arena, Parts *parts) {
  const Dataset *ratings = cut->ratings;
  Shelver shelver = shelver_like(arena, &ratings->matrix);
  if (cut->listed && cut->listed->rack) shelver.depot = shelf_depot(cut->listed);
  Shelver shelvers[] = {shelver, shelver};
  SCOPED_WINDOWS Windows windows = {&ratings->matrix, .beside = cut->listed};
  while (windows_next(&windows)) TRY(separate(cut, &windows, shelvers));
  TRY(windows_status(&windows));
  *parts = (Parts){*ratings, *ratings};
  parts->training.matrix = shelvers[0].whole;
  parts->held_out.matrix = shelvers[1].whole;
  parts->held_out.count = parts->held_out.matrix.count;
  TRY(comm_reduce_integers(&cut->job->comm, &parts->held_out.count, 1, COMM_SUM));
  parts->training.count -= parts->held_out.count;
  if (parts->training.count > 0 && parts->held_out.count > 0) return NULL;
  return REFUSE("the split leaves no ratings to %s on, out of %lld", parts->training.count ? "test" : "train",
                (long long)ratings->count);
}

// Holds out the ratings from place `first` to place `end` in the order of their keys.
static Status split_places(Cut *cut, Arena *arena, int64_t first, int64_t end, Parts *parts) {
  TRY(find_key(cut, first, &cut->low));
  cut->high = UINT64_MAX;
  if (end < cut->ratings->count) TRY(find_key(cut, end, &cut->high));
  return apply(cut, arena, parts);
}

Status split_share(Job *job, Arena *arena, const Dataset *ratings, SplitKind kind, double share,
                   Parts *parts) {
  SCOPED_CUT Cut cut = {job, ratings, kind, .share = share};
  int64_t taken = smaller(ratings->count - 1, larger(1, llround(share * (double)ratings->count)));
  return kind == SPLIT_USER ? apply(&cut, arena, parts)
                            : split_places(&cut, arena, ratings->count - taken, ratings->count, parts);
}

Status split_fold(Job *job, Arena *arena, const Dataset *ratings, int folds, int fold, Parts *parts) {
  SCOPED_CUT Cut cut = {job, ratings, .kind = SPLIT_RANDOM};
  return split_places(&cut, arena, share_start(ratings->count, folds, fold),
                      share_start(ratings->count, folds, fold + 1), parts);
}

Status split_pairs(Job *job, Arena *arena, const Dataset *ratings, const Dataset *pairs, Parts *parts) {
  Sparse listed;
  SCOPED_CUT Cut cut = {job, ratings, .listed = &listed};
  TRY(dataset_align(&job->comm, &cut.memory, &pairs->matrix, &pairs->labels, &ratings->labels,
                    UNKNOWNS_DROPPED, &listed));
  return apply(&cut, arena, parts);
}
