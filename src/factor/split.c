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

static Status make_keys(const Job *job, Arena *arena, const Sparse *matrix, bool by_time, uint64_t **keys) {
  uint64_t *made = *keys = NEW(arena, uint64_t, matrix->count);
  TRY(arena_status(arena));
#pragma omp parallel for schedule(dynamic, ROWS_PER_TASK)
  for (int32_t row = 0; row < matrix->rows; row++)
    for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++)
      made[at] = by_time ? time_key(matrix->times[at])
                         : random_bits(job->options.seed, RANDOM_SPLIT, matrix->first_row + row,
                                       matrix->indices[at]);
  return NULL;
}

// The lowest key to take so that `below` of all ranks' keys are left, found digit by digit. Keys that tie
// at the cut go to the side that brings it nearer, but never so that nothing is taken or left.
static Status find_cut(Comm *comm, const uint64_t *keys, int64_t count, int64_t below, int64_t total,
                       uint64_t *cut) {
  uint64_t prefix = 0, mask = 0;
  int64_t passed = 0, tied = total;
  for (int shift = 64 - DIGIT_BITS; mask != UINT64_MAX && passed < below;
       shift = (int)larger(0, shift - DIGIT_BITS)) {
    int64_t counts[DIGITS] = {0};
#pragma omp parallel for reduction(+ : counts)
    for (int64_t at = 0; at < count; at++)
      if ((keys[at] & mask) == prefix) counts[(keys[at] >> shift) % DIGITS]++;
    TRY(comm_reduce_integers(comm, counts, DIGITS, COMM_SUM));
    uint64_t digit = 0;
    while (digit + 1 < DIGITS && passed + counts[digit] <= below) passed += counts[digit++];
    tied = counts[digit];
    prefix |= digit << shift;
    mask |= (uint64_t)(DIGITS - 1) << shift;
  }
  bool leave_ties = passed < below && (passed == 0 || (2 * (below - passed) > tied && passed + tied < total));
  *cut = below >= total ? UINT64_MAX : prefix + leave_ties;
  return NULL;
}

// Marks the ratings from place `first` to place `end` in the order of their keys.
static Status mark_places(Job *job, const Dataset *ratings, bool by_time, int64_t first, int64_t end,
                          uint8_t *marks) {
  SCOPED Arena scratch = {0};
  const Sparse *matrix = &ratings->matrix;
  uint64_t *keys = NULL, low = 0, high = UINT64_MAX;
  TRY(make_keys(job, &scratch, matrix, by_time, &keys));
  TRY(find_cut(&job->comm, keys, matrix->count, first, ratings->count, &low));
  if (end < ratings->count) TRY(find_cut(&job->comm, keys, matrix->count, end, ratings->count, &high));
#pragma omp parallel for
  for (int64_t at = 0; at < matrix->count; at++) marks[at] = keys[at] >= low && keys[at] < high;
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

Status split_mark_share(Job *job, Arena *arena, const Dataset *ratings, SplitKind kind, double share,
                        uint8_t **marks) {
  *marks = NEW(arena, uint8_t, ratings->matrix.count);
  TRY(arena_status(arena));
  int64_t taken = smaller(ratings->count - 1, larger(1, llround(share * (double)ratings->count)));
  if (kind != SPLIT_USER)
    return mark_places(job, ratings, kind == SPLIT_TIME, ratings->count - taken, ratings->count, *marks);
  mark_per_user(job, &ratings->matrix, share, *marks);
  return NULL;
}

Status split_mark_fold(Job *job, Arena *arena, const Dataset *ratings, int folds, int fold, uint8_t **marks) {
  *marks = NEW(arena, uint8_t, ratings->matrix.count);
  TRY(arena_status(arena));
  return mark_places(job, ratings, false, share_start(ratings->count, folds, fold),
                     share_start(ratings->count, folds, fold + 1), *marks);
}

Status split_mark_pairs(Job *job, Arena *arena, const Dataset *ratings, const Dataset *pairs,
                        uint8_t **marks) {
  SCOPED Arena scratch = {0};
  const Sparse *matrix = &ratings->matrix;
  Sparse listed;
  TRY(dataset_align(&job->comm, &scratch, &pairs->matrix, &pairs->labels, &ratings->labels, UNKNOWNS_DROPPED,
                    &listed));
  uint8_t *made = *marks = NEW(arena, uint8_t, matrix->count);
  TRY(arena_status(arena));
#pragma omp parallel for schedule(dynamic, ROWS_PER_TASK)
  for (int32_t row = 0; row < matrix->rows; row++)
    for (int64_t at = matrix->offsets[row], next = listed.offsets[row]; at < matrix->offsets[row + 1]; at++) {
      while (next < listed.offsets[row + 1] && listed.indices[next] < matrix->indices[at]) next++;
      made[at] = next < listed.offsets[row + 1] && listed.indices[next] == matrix->indices[at];
    }
  return NULL;
}

Status split_apply(Job *job, Arena *arena, const Dataset *ratings, const uint8_t *marks, Dataset *training,
                   Dataset *held_out) {
  Sparse untimed = ratings->matrix;
  untimed.times = NULL;
  *training = *held_out = *ratings;
  TRY(sparse_select(arena, &untimed, marks, 0, &training->matrix));
  TRY(sparse_select(arena, &untimed, marks, 1, &held_out->matrix));
  held_out->count = held_out->matrix.count;
  TRY(comm_reduce_integers(&job->comm, &held_out->count, 1, COMM_SUM));
  training->count -= held_out->count;
  if (training->count > 0 && held_out->count > 0) return NULL;
  return REFUSE("the split leaves no ratings to %s on, out of %lld", training->count ? "test" : "train",
                (long long)ratings->count);
}
