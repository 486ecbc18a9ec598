// Has no Gram matrix: every product reads the row's factors again, from the caches. It serves any width and
// any size of group.
//
// For each batch of ratings, threads first take a rating each and find its weight in the product. Then they
// take a cell each: one quad, for one slice of the batch.
typedef struct {
  int slices, cells, batch;
  __local Real4 *products, *sums;  // For each cell.
  __local Real *weights;           // For each rating of the batch.
} System;

// Returns this thread's share of the pulls.
static inline Real weigh_batch(const Row *row, const System *system, __local const Real4 *vector,
                               bool is_first, int first, int count) {
  Real pulls = 0;
  for (int i = thread_in_group(); i < count; i += group_size()) {
    const long index = row->indices[first + i];
    Real4 product = 0;
    for (int k = 0; k < row->quads; k++) product += row->others[index * row->pitch + k] * vector[k];
    Evidence evidence =
        evidence_of(&row->terms, row->values[first + i], is_first ? row->other_biases[index] : 0);
    system->weights[i] = evidence.weight * total_of(product) - (is_first ? evidence.pull : 0);
    pulls += evidence.pull;
  }
  return pulls;
}

static inline void add_batch(const Row *row, const System *system, bool is_first, int first, int count) {
  for (int cell = thread_in_group(); cell < system->cells; cell += group_size()) {
    __global const Real4 *column = row->others + cell % row->quads;
    Real4 product = 0, sum = 0;
#pragma unroll 4
    for (int i = cell / row->quads; i < count; i += system->slices) {
      Real4 y = column[(long)row->indices[first + i] * row->pitch];
      product += system->weights[i] * y;
      sum += y;
    }
    system->products[cell] += product;
    if (is_first) system->sums[cell] += sum;
  }
}

static inline Real pass(const Row *row, const System *system, __local const Real4 *vector, bool is_first) {
  for (int cell = thread_in_group(); cell < system->cells; cell += group_size()) {
    Real4 product = 0;
    for (int k = cell / row->quads; row->terms.implicit && k < 4 * row->quads; k += system->slices)
      product += ((__local const Real *)vector)[k] * row->base[k * row->pitch + cell % row->quads];
    system->products[cell] = product;
    system->sums[cell] = 0;
  }
  Real pulls = 0;
  for (int first = 0; first < row->length; first += system->batch) {
    int count = min(system->batch, row->length - first);
    pulls += weigh_batch(row, system, vector, is_first, first, count);
    SYNC();
    add_batch(row, system, is_first, first, count);
    SYNC();
  }
  for (int k = thread_in_group(); k < row->quads; k += group_size()) {
    row->q[k] = add_parts(row, system->products, system->slices, k);
    if (is_first) row->sum[k] = add_parts(row, system->sums, system->slices, k);
  }
  if (is_first) system->weights[thread_in_group()] = pulls;
  SYNC();
  return is_first ? add_reals(system->weights, min(group_size(), row->length)) : 0;
}

static inline Real start_system(const Row *row, System *system) {
  system->slices = max(1, group_size() / row->quads);
  system->cells = system->slices * row->quads;
  system->batch = max((int)LEAST_BATCH, group_size());
  system->products = row->room;
  system->sums = row->room + system->cells;
  system->weights = (__local Real *)(row->room + 2 * system->cells);
  return pass(row, system, row->x, true);
}

static inline void multiply(const Row *row, const System *system) { pass(row, system, row->p, false); }
