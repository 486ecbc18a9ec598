// One row of alternating least squares, which a work-group solves. Vectors go in quads of four reals.
//
// als_gram.cl and als_direct.cl are two ways to multiply by the row's matrix. Each defines a `System`, and
//   start_system, which sets q to the matrix times x less the right-hand side, sets `sum`, and returns the
//     sum of the pulls (see RowTerms);
//   multiply, which sets q to the matrix times p.
// Both end in a barrier.
typedef struct {
  Terms terms;
  __global const int *indices;
  __global const float *values;
  __global const Real4 *others;
  __global const Real *other_biases;
  __global const Real4 *base;  // The implicit model's Gram matrix.
  int length;
  int quads, pitch;  // Those in use, and those from one vector to the next.
  __local Real4 *x, *r, *p, *q, *sum;
  __local Real4 *room;
} Row;

// Adds up quad `quad` of `count` vectors that lie one after the other.
static inline Real4 add_parts(const Row *row, __local const Real4 *parts, int count, int quad) {
  Real4 total = 0;
  for (int i = 0; i < count; i++) total += parts[i * row->quads + quad];
  return total;
}

static inline Real add_reals(__local const Real *reals, int count) {
  Real total = 0;
  for (int i = 0; i < count; i++) total += reals[i];
  return total;
}
