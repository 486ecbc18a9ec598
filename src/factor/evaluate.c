#include "factor/evaluate.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/integers.h"
#include "core/search.h"
#include "factor/recommend.h"

// A block's sums are fetched only once the next block has been brought, so that the two overlap.
static Status add_errors(Job *job, const Model *model, const Blocks *ratings,
                         double totals[COMPARISON_SUMS]) {
  TRY(blocks_bring(ratings, 0));
  for (int i = 0; i < ratings->count; i++) {
    double sums[COMPARISON_SUMS];
    View view = model_view(model, USERS, &ratings->blocks[i].matrix);
    factor_kernels(&job->device, model->design.precision)->compare(&job->device, &view, NULL, model->sums);
    if (i + 1 < ratings->count) TRY(blocks_bring(ratings, i + 1));
    TRY(device_download(&job->device, sums, model->sums, 0, sizeof sums));
    for (int k = 0; k < COMPARISON_SUMS; k++) totals[k] += sums[k];
  }
  return NULL;
}

Status evaluate_errors(Job *job, const Model *model, const Blocks *ratings, int64_t count, Errors *errors) {
  double sums[COMPARISON_SUMS] = {0}, unit = model->scale.unit,
         range = model->scale.highest - model->scale.lowest;
  TRY(add_errors(job, model, ratings, sums));
  TRY(comm_reduce_doubles(&job->comm, sums, COMPARISON_SUMS, COMM_SUM));
  double mse = sums[SUM_SQUARED_ERROR] / (double)count * unit * unit,
         mae = sums[SUM_ABSOLUTE_ERROR] / (double)count * unit;
  *errors = (Errors){sums[SUM_LOSS] * unit * unit, mse, sqrt(mse), mae, range > 0 ? mae / range : mae};
  return NULL;
}

static Ranking rank_user(const Ranked *shown, int32_t shown_count, int top, const int32_t *wanted,
                         int64_t wanted_count) {
  double hits = 0, precisions = 0, gain = 0, best_gain = 0, most = (double)smaller(top, wanted_count);
  for (int32_t place = 0; place < shown_count; place++) {
    if (!bsearch(&shown[place].index, wanted, wanted_count, sizeof *wanted, compare_numbers)) continue;
    precisions += ++hits / (place + 1);
    gain += 1 / log2(place + 2);
  }
  for (int place = 0; place < most; place++) best_gain += 1 / log2(place + 2);
  return (Ranking){hits / top, hits / (double)wanted_count, precisions / most, gain / best_gain};
}

static Status rank_batch(Job *job, const Search *search, const int32_t *users, int64_t count,
                         const Sparse *ratings, int top, double sums[4]) {
  SCOPED Arena scratch = {0};
  Ranked *shown = NULL;
  TRY(search_run(&job->device, &scratch, *search, users, count, &shown, &(double){0}));
#pragma omp parallel for schedule(dynamic, 256) reduction(+ : sums[:4])
  for (int64_t i = 0; i < count; i++) {
    const int64_t *offsets = ratings->offsets + (users[i] - ratings->first_row);
    Ranking user = rank_user(shown + i * search->top, search->top, top, ratings->indices + offsets[0],
                             offsets[1] - offsets[0]);
    sums[0] += user.precision;
    sums[1] += user.recall;
    sums[2] += user.map;
    sums[3] += user.ndcg;
  }
  return NULL;
}

enum { USER_COUNT = 4 };

static Status rank_window(Job *job, const Model *model, const Sparse *ratings, const Sparse *trained, int top,
                          double sums[USER_COUNT + 1]) {
  SCOPED Arena scratch = {0};
  SCOPED Arena memory = {.device = &job->device};
  Search search;
  TRY(recommend_search(&scratch, &memory, model, trained, NULL, top, &search));
  int32_t *users = NEW(&scratch, int32_t, ratings->rows);
  TRY(arena_status(&scratch));
  int64_t known = 0, batch = search_batch(&search);
  for (int32_t row = 0; row < ratings->rows; row++) {
    if (ratings->offsets[row] == ratings->offsets[row + 1]) continue;
    sums[USER_COUNT]++;
    if (ratings->first_row + row < search.queries.count) users[known++] = ratings->first_row + row;
  }
  for (int64_t first = 0; first < known; first += batch)
    TRY(rank_batch(job, &search, users + first, smaller(batch, known - first), ratings, top, sums));
  return NULL;
}

Status evaluate_ranking(Job *job, const Model *model, const Sparse *ratings, int top, Ranking *ranking) {
  double sums[USER_COUNT + 1] = {0};
  SCOPED_WINDOWS Windows windows = {ratings, .beside = &model->trained};
  while (windows_next(&windows)) TRY(rank_window(job, model, &windows.part, &windows.other, top, sums));
  TRY(windows_status(&windows));
  TRY(comm_reduce_doubles(&job->comm, sums, LENGTH(sums), COMM_SUM));
  double count = fmax(1, sums[USER_COUNT]);
  *ranking = (Ranking){sums[0] / count, sums[1] / count, sums[2] / count, sums[3] / count};
  return NULL;
}

static void record(cJSON *object, const char *prefix, const char *name, double value) {
  char key[32];
  snprintf(key, sizeof key, "%s%s", prefix, name);
  json_set_number(object, key, value);
}

void errors_record(const Errors *errors, const char *prefix, cJSON *object) {
  record(object, prefix, "rmse", errors->rmse);
  record(object, prefix, "mse", errors->mse);
  record(object, prefix, "mae", errors->mae);
  record(object, prefix, "nmae", errors->nmae);
}

void ranking_record(const Ranking *ranking, const char *prefix, cJSON *object) {
  record(object, prefix, "precision", ranking->precision);
  record(object, prefix, "recall", ranking->recall);
  record(object, prefix, "map", ranking->map);
  record(object, prefix, "ndcg", ranking->ndcg);
}

// Each pair is a row of its own without a value, so its residual is minus its prediction.
Status predict_pairs(Job *job, const Model *model, const Entries *pairs, double *predictions) {
  SCOPED Arena scratch = {0};
  SCOPED Arena memory = {.device = &job->device};
  Precision precision = model->design.precision;
  Sparse singles = {.rows = (int32_t)pairs->count,
                    .count = pairs->count,
                    .offsets = NEW(&scratch, int64_t, pairs->count + 1),
                    .indices = pairs->columns};
  void *downloaded = arena_allocate(&scratch, pairs->count, real_bytes(precision));
  TRY(arena_status(&scratch));
  for (int64_t i = 0; i <= pairs->count; i++) singles.offsets[i] = i;
  const int32_t *users = device_view(&memory, pairs->rows, pairs->count, sizeof(int32_t));
  void *residuals = arena_allocate(&memory, pairs->count, real_bytes(precision));
  Matrix placed;
  TRY(matrix_place(&memory, &singles, &placed));
  placed.row_numbers = users;
  View view = model_view(model, USERS, &placed);
  factor_kernels(&job->device, precision)->compare(&job->device, &view, residuals, model->sums);
  TRY(device_download(&job->device, downloaded, residuals, 0, pairs->count * real_bytes(precision)));
#pragma omp parallel for
  for (int64_t i = 0; i < pairs->count; i++) {
    double prediction = view.objective.mean - view.objective.unit * real_get(precision, downloaded, i);
    predictions[i] = fmax(model->scale.lowest, fmin(model->scale.highest, prediction));
  }
  return NULL;
}

double ranking_core_seconds(const Model *model, int64_t users) {
  const double seconds_per_product = 4e-11, overhead_in_factors = 16;
  return seconds_per_product * (double)users * model->labels.column_names.count *
         (model->design.factors + overhead_in_factors);
}
