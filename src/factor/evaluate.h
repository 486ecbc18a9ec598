// Measures a model on ratings that are aligned to its labels, with the unknown names kept. All is collective.
#pragma once

#include "factor/blocks.h"
#include "factor/model.h"

typedef struct {
  double loss;  // The objective's share.
  double mse, rmse, mae, nmae;
} Errors;

// `count` is the number of ratings on all ranks.
Status evaluate_errors(Job *job, const Model *model, const Blocks *ratings, int64_t count, Errors *errors);

// Means over the users that have ratings, when each is shown the best `top` items that the model was not
// trained on for them. A user or an item that the model does not know is a miss.
typedef struct {
  double precision, recall, map, ndcg;
} Ranking;

Status evaluate_ranking(Job *job, const Model *model, const Sparse *ratings, int top, Ranking *ranking);

// Both add members to a report, with `prefix` before their names.
void errors_record(const Errors *errors, const char *prefix, cJSON *object);
void ranking_record(const Ranking *ranking, const char *prefix, cJSON *object);

// Not collective. Clipped predictions, on the user's scale, for pairs in the model's numbers.
Status predict_pairs(Job *job, const Model *model, const Entries *pairs, double *predictions);

// An estimate for job_choose_device, of ranking every item for `users` users.
double ranking_core_seconds(const Model *model, int64_t users);
