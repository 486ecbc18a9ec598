// The leading singular vectors of the positive PMI, by randomised subspace iteration (Halko, Martinsson and
// Tropp). A step makes the present columns orthonormal, and multiplies them by the matrix or its transpose.
#include <math.h>

#include "comm/route.h"
#include "text/vectors/eigen.h"
#include "text/vectors/method.h"

enum { OVERSAMPLING = 10 };
// A direction with less than this share of the strongest one's squared length is single precision's rounding.
static const double NEGLIGIBLE = 1e-12;

typedef struct {
  Orientation *columns;
  WeightedPairs weights;
  Route route;
  Vectors basis, own_basis;  // The first has all words.
  double *products, *axes, *squares;
  float *matrix, *host_matrix;
} Subspace;

static Status start(Embedding *embedding) {
  Subspace *space = embedding->own = NEW(&embedding->memory, Subspace, 1);
  TRY(arena_status(&embedding->memory));
  const Owners *owners = embedding->owners;
  int width = embedding->settings->dimensions + OVERSAMPLING;
  embedding->steps = 2 * embedding->settings->iterations + 1;
  embedding->step_unit = "products";
  embedding->state_count = 1;
  space->weights.first_row = owners->first;
  TRY(embedding_weigh(embedding, &space->columns, &space->weights));
  TRY(embedding_allocate(embedding, owners->words, width, &space->basis));
  TRY(embedding_allocate(embedding, owners->count, width, embedding->state));
  space->own_basis = embedding_own_rows(embedding, &space->basis);
  TRY(route_plan(&embedding->job->link, &embedding->memory, &embedding->device_memory, owners->bounds,
                 embedding->counts->is_met, space->basis.stride * sizeof(float), &space->route));
  int64_t cells = (int64_t)space->basis.stride * space->basis.stride;
  space->products = NEW(&embedding->device_memory, double, cells);
  space->matrix = NEW(&embedding->device_memory, float, cells);
  space->axes = NEW(&embedding->memory, double, cells);
  space->squares = NEW(&embedding->memory, double, width);
  space->host_matrix = NEW(&embedding->memory, float, cells);
  TRY(arena_status(&embedding->memory));
  TRY(arena_status(&embedding->device_memory));
  return embedding_randomize(embedding, embedding->state, width, 1, RANDOM_WORD_VECTORS);
}

// Sets the space's matrix to the principal axes of all ranks' `own`, strongest first, each times its
// singular value to the `power`. Rank 0 finds them, as processors of different kinds might disagree.
static Status find_axes(Embedding *embedding, const Vectors *own, double power) {
  Subspace *space = embedding->own;
  Job *job = embedding->job;
  const int64_t width = own->width, stride = own->stride, cells = stride * stride;
  embedding->kernels->gram(&job->device, own, space->products);
  TRY(device_download(&job->device, space->axes, space->products, 0, cells * sizeof(double)));
  TRY(comm_reduce_doubles(&job->comm, space->axes, cells, COMM_SUM));
  if (job->comm.rank == 0) TRY(eigen_solve(space->axes, (int)width, (int)stride, space->squares));
  for (int64_t column = 0; column < width && job->comm.rank == 0; column++) {
    int64_t axis = width - 1 - column;
    double square = space->squares[axis];
    double scale = square > NEGLIGIBLE * space->squares[width - 1] ? pow(square, power / 2) : 0;
    for (int64_t k = 0; k < width; k++)
      space->host_matrix[k * stride + column] = (float)(scale * space->axes[axis * stride + k]);
  }
  TRY(comm_broadcast(&job->comm, space->host_matrix, cells * (int64_t)sizeof(float)));
  device_upload(&job->device, space->matrix, 0, space->host_matrix, cells * sizeof(float));
  return NULL;
}

static Status orthonormalize(Embedding *embedding, const Vectors *from, const Vectors *to) {
  const Subspace *space = embedding->own;
  TRY(find_axes(embedding, from, -1));
  embedding->kernels->transform(&embedding->job->device, from, space->matrix, to);
  return NULL;
}

// state = matrix × basis, or transpose × basis.
static Status multiply(Embedding *embedding, bool transposed) {
  const Subspace *space = embedding->own;
  Device *device = &embedding->job->device;
  Stock *stock = transposed ? &space->columns->stock : &embedding->counts->rows.stock;
  WeightedPairs pairs = space->weights;
  if (transposed) {
    pairs.row_scales = space->weights.column_scales;
    pairs.column_scales = space->weights.row_scales;
  }
  TRY(route_share(&space->route, space->basis.values, space->basis.stride * sizeof(float)));
  embedding->kernels->clear(device, embedding->state);
  for (int64_t batch = 0; batch < stock->batch_count; batch++) {
    TRY(loader_fetch(&embedding->loader, stock, batch, &pairs.pairs));
    pairs.count = stock->batches[batch].count;
    embedding->kernels->multiply(device, &pairs, &space->basis, embedding->state);
  }
  return NULL;
}

static Status step(Embedding *embedding, int number) {
  const Subspace *space = embedding->own;
  TRY(orthonormalize(embedding, embedding->state, &space->own_basis));
  return multiply(embedding, number % 2);
}

// A singular vector's sign is arbitrary, and rounding could choose it. So the sum of its cubes is made
// positive.
static Status settle_signs(Embedding *embedding, float *ordered) {
  const int64_t width = embedding->settings->dimensions, rows = embedding_ordered_rows(embedding);
  double cubes[DIMENSION_LIMIT] = {0};
  float signs[DIMENSION_LIMIT];
#pragma omp parallel for reduction(+ : cubes)
  for (int64_t row = 0; row < rows; row++)
    for (int k = 0; k < width; k++) {
      double value = ordered[row * width + k];
      cubes[k] += value * value * value;
    }
  TRY(comm_reduce_doubles(&embedding->job->comm, cubes, width, COMM_SUM));
  for (int k = 0; k < width; k++) signs[k] = cubes[k] < 0 ? -1 : 1;
#pragma omp parallel for
  for (int64_t row = 0; row < rows; row++)
    for (int k = 0; k < width; k++) ordered[row * width + k] *= signs[k];
  return NULL;
}

// With the basis Q, the axes of transpose × Q turn Q into the left singular vectors U. The result is U √S.
static Status finish(Embedding *embedding, float *ordered) {
  const Subspace *space = embedding->own;
  Device *device = &embedding->job->device;
  Vectors *own = embedding->state;
  // The second time removes what rounding left of the first.
  TRY(orthonormalize(embedding, own, &space->own_basis));
  device_copy(device, own->values, space->own_basis.values, (size_t)own->count * own->stride * sizeof(float));
  TRY(orthonormalize(embedding, own, &space->own_basis));
  TRY(multiply(embedding, true));
  TRY(find_axes(embedding, own, 0.5));
  cJSON *result = embedding->job->report.result;
  json_set_number(result, "first_singular_value", sqrt(space->squares[own->width - 1]));
  json_set_number(result, "last_singular_value", sqrt(fmax(0, space->squares[OVERSAMPLING])));
  embedding->kernels->transform(device, &space->own_basis, space->matrix, own);
  TRY(embedding_order(embedding, own, embedding->settings->dimensions, ordered));
  return settle_signs(embedding, ordered);
}

const Method svd_method = {start, step, finish};
