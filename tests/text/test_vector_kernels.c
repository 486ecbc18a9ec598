#include <string.h>

#include "support/harness.h"
#include "text/vectors/embed.h"
#include "text/vectors/rules.h"

enum { WORDS = 300, FIRST_ROW = 7, ROWS = 40 };

static const int WIDTHS[] = {1, 18, 100, 110, 130, 300, 0};

typedef struct {
  Pair *pairs;
  double *weights;
  WeightedPairs device;
} Case;

// Empty rows, short ones, and some that span many workers' shares.
static Case random_pairs(Bench *bench, int longest, bool as_ppmi) {
  Case made = {NEW(&bench->host, Pair, ROWS * longest), NEW(&bench->host, double, ROWS *longest), {0}};
  double scales[2][WORDS];
  for (int i = 0; i < 2 * WORDS; i++) scales[i % 2][i / 2] = uniform(bench, 0.1, 1);
  int64_t count = 0;
  for (int row = FIRST_ROW; row < FIRST_ROW + ROWS; row++)
    for (int left = row % 20 == 0 ? longest : row % 3 * row % longest; left > 0; left--, count++) {
      Pair pair = made.pairs[count] =
          (Pair){row, (int32_t)uniform(bench, 0, WORDS), (float)uniform(bench, 0.1, 9)};
      made.weights[count] =
          as_ppmi ? fmax(0, log(pair.count * scales[0][row] * scales[1][pair.column])) : pair.count;
    }
  made.device = (WeightedPairs){device_view(&bench->memory, made.pairs, count, sizeof(Pair)), count,
                                FIRST_ROW, as_ppmi ? reals_to_device(bench, scales[0], WORDS) : NULL,
                                as_ppmi ? reals_to_device(bench, scales[1], WORDS) : NULL};
  return made;
}

static Mirrored poisoned_vectors(Bench *bench, int32_t count, int width) {
  Mirrored made = random_vectors(bench, count, width, 0, 0);
  made.device.values = poisoned(bench, (size_t)count * made.device.stride * sizeof(float));
  return made;
}

static void assert_vectors(Bench *bench, const Mirrored *expected, double tolerance) {
  Mirrored found = read_back(bench, &expected->device);
  for (int64_t i = 0; i < (int64_t)expected->device.count * expected->device.stride; i++)
    assert_near(bench, found.values[i], expected->values[i], tolerance * (1 + fabs(expected->values[i])));
}

static void check_multiply(Bench *bench, int width) {
  const EmbeddingKernels *kernels = embedding_kernels(bench->device);
  for (int as_ppmi = 0; as_ppmi < 2 && bench->precision == PRECISION_SINGLE; as_ppmi++) {
    Case matrix = random_pairs(bench, 5000, as_ppmi);
    Mirrored dense = random_vectors(bench, WORDS, width, 1, 0), result = poisoned_vectors(bench, ROWS, width);
    int64_t stride = dense.device.stride;
    for (int64_t i = 0; i < matrix.device.count; i++)
      for (int k = 0; k < width; k++)
        result.values[(matrix.pairs[i].row - FIRST_ROW) * stride + k] +=
            2 * matrix.weights[i] * dense.values[matrix.pairs[i].column * stride + k];
    kernels->clear(bench->device, &result.device);
    for (int twice = 0; twice < 2; twice++)
      kernels->multiply(bench->device, &matrix.device, &dense.device, &result.device);
    assert_vectors(bench, &result, 1e-4);
  }
}

static void check_indices(Bench *bench, int width) {
  enum { NONZEROS = 5, BEGIN = 13, END = 41 };
  if (bench->precision != PRECISION_SINGLE) return;
  Case matrix = random_pairs(bench, 5000, width % 4);
  uint16_t *positions = NEW(&bench->host, uint16_t, WORDS * NONZEROS);
  for (int i = 0; i < WORDS * NONZEROS; i++) positions[i] = (uint16_t)uniform(bench, 0, width);
  Mirrored result = random_vectors(bench, ROWS, width, 1, 0);
  for (int64_t i = 0; i < matrix.device.count; i++)
    for (int k = 0, row = matrix.pairs[i].row; k < NONZEROS && row >= BEGIN && row < END; k++)
      result.values[(row - FIRST_ROW) * result.device.stride +
                    positions[matrix.pairs[i].column * NONZEROS + k]] +=
          k % 2 ? -matrix.weights[i] : matrix.weights[i];
  IndexVectors indices = {device_view(&bench->memory, positions, WORDS * NONZEROS, sizeof *positions),
                          NONZEROS, BEGIN, END};
  embedding_kernels(bench->device)->add_indices(bench->device, &matrix.device, &indices, &result.device);
  assert_vectors(bench, &result, 1e-3);
}

static void check_dense(Bench *bench, int width) {
  if (bench->precision != PRECISION_SINGLE) return;
  const int count = width > 100 ? 75 : 1100;
  const EmbeddingKernels *kernels = embedding_kernels(bench->device);
  Mirrored tall = random_vectors(bench, count, width, 1, 0),
           square = random_vectors(bench, width, width, 1, 0);
  Mirrored result = poisoned_vectors(bench, count, width);
  const int64_t stride = tall.device.stride;
  double *products = poisoned(bench, stride * stride * sizeof(double));
  kernels->gram(bench->device, &tall.device, products);
  kernels->transform(bench->device, &tall.device, square.device.values, &result.device);
  products = from_device(bench, products, stride * stride * sizeof(double));
  for (int i = 0; i < width; i++)
    for (int j = 0; j < width; j++) {
      double sum = 0;
      for (int row = 0; row < count; row++) {
        sum += tall.values[row * stride + i] * tall.values[row * stride + j];
        result.values[row * stride + j] += tall.values[row * stride + i] * square.values[i * stride + j];
      }
      if (i <= j) assert_near(bench, products[i * stride + j], sum, 1e-10);
    }
  assert_vectors(bench, &result, rounding(bench));
}

static void shuffles_are_permutations(void **state) {
  enum { MOST = 4099 };
  for (uint32_t count = 1; count <= MOST; count = count < 40 ? count + 1 : count * 2 + 1) {
    bool seen[MOST] = {0};
    uint32_t neighbours = 0;
    Shuffle shuffle = shuffle_make(0x9e3779b97f4a7c15U * count, count);
    for (uint32_t i = 0; i < count; i++) {
      uint32_t place = shuffled(&shuffle, i);
      assert_true(place < count && !seen[place]);
      seen[place] = true;
      neighbours += i > 0 && place == shuffled(&shuffle, i - 1) + 1;
    }
    assert_true(count < 40 || neighbours < 10);
  }
}

// The rows have their bias and the two sums of squares after `padded` numbers. Returns the cost.
static double plain_update(double *rows[2], int dimensions, int padded, double count, double x_max) {
  double error = rows[0][padded] + rows[1][padded] - log(count), lengths[2] = {0, 0}, rates[2][2],
         removed = 0;
  for (int k = 0; k < dimensions; k++) {
    error += rows[0][k] * rows[1][k];
    for (int side = 0; side < 2; side++) lengths[side] += rows[side][k] * rows[side][k];
  }
  double weight = pow(fmin(1, count / x_max), 0.75), gradient = weight * error;
  for (int side = 0; side < 2; side++) {
    rates[side][0] =
        0.15 / sqrt(1 + (rows[side][padded + 1] += gradient * gradient * lengths[!side] / dimensions));
    rates[side][1] = 0.5 / sqrt(1 + (rows[side][padded + 2] += gradient * gradient));
    removed += weight * (rates[side][0] * lengths[!side] + rates[side][1]);
  }
  double step = gradient / fmax(1, removed);
  for (int k = 0; k < dimensions; k++) {
    double word = rows[0][k];
    rows[0][k] -= rates[0][0] * step * rows[1][k];
    rows[1][k] -= rates[1][0] * step * word;
  }
  for (int side = 0; side < 2; side++) rows[side][padded] -= rates[side][1] * step;
  return 0.5 * weight * error * error;
}

static Mirrored glove_rows(Bench *bench, int32_t count, int dimensions, int padded) {
  Mirrored rows = random_vectors(bench, count, padded + EXTRA_FLOATS, 0, 0);
  for (int64_t row = 0; row < count; row++)
    for (int k = 0; k < dimensions; k++)
      rows.values[row * rows.device.stride + k] = uniform(bench, -2 / sqrt(dimensions), 2 / sqrt(dimensions));
  rows.device.values = reals_to_device(bench, rows.values, (int64_t)count * rows.device.stride);
  return rows;
}

// One worker takes the pairs in the shuffle's order.
static void check_glove(Bench *bench, int dimensions) {
  if (bench->precision != PRECISION_SINGLE) return;
  const int padded = (int)round_up(dimensions, ROW_ALIGNMENT), stride = padded + ROW_ALIGNMENT;
  Case matrix = random_pairs(bench, 50, false);
  Mirrored words = glove_rows(bench, ROWS, dimensions, padded),
           contexts = glove_rows(bench, WORDS, dimensions, padded);
  GlovePass pass = {matrix.device.pairs,
                    (uint32_t)matrix.device.count,
                    0x123456789abcdef,
                    FIRST_ROW,
                    words.device,
                    contexts.device,
                    dimensions,
                    1,
                    5,
                    NEW(&bench->memory, double, 1)};
  embedding_kernels(bench->device)->glove(bench->device, &pass);
  Shuffle shuffle = shuffle_make(pass.key, pass.count);
  double cost = 0;
  for (uint32_t i = 0; i < pass.count; i++) {
    Pair pair = matrix.pairs[shuffled(&shuffle, i)];
    cost += plain_update(
        (double *[]){words.values + (pair.row - FIRST_ROW) * stride, contexts.values + pair.column * stride},
        dimensions, padded, pair.count, pass.x_max);
  }
  assert_near(bench, *(double *)from_device(bench, pass.cost, sizeof cost), cost, 1e-4 * cost);
  assert_vectors(bench, &words, 1e-4);
  assert_vectors(bench, &contexts, 1e-4);
}

static void sparse_products(void **state) { on_every_backend(check_multiply, WIDTHS); }
static void index_vectors(void **state) { on_every_backend(check_indices, (int[]){18, 100, 1000, 0}); }
static void dense_products(void **state) { on_every_backend(check_dense, WIDTHS); }
static void glove_updates(void **state) {
  on_every_backend(check_glove, (int[]){1, 18, 100, 130, 300, 600, 1030, 0});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sparse_products), cmocka_unit_test(index_vectors), cmocka_unit_test(dense_products),
      cmocka_unit_test(shuffles_are_permutations), cmocka_unit_test(glove_updates)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
