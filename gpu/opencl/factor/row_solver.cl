// Conjugate gradients for one row. Every thread works out the scalars itself, which saves their barriers.

static inline Real dot_of(const Row *row, __local const Real4 *a, __local const Real4 *b) {
  Real4 sum = 0;
  for (int k = 0; k < row->quads; k++) sum += a[k] * b[k];
  return total_of(sum);
}

// Improves the row's x, and returns the best bias for it.
static inline Real solve_row(const Row *row, Real tolerance, int step_limit) {
  System system;
  const Real pulls = start_system(row, &system);
  const RowTerms terms = row_terms(&row->terms, row->length);
  const Real first_bias = terms.bias_share * (pulls - dot_of(row, row->sum, row->x));
  for (int k = thread_in_group(); k < row->quads; k += group_size())
    row->p[k] = row->r[k] = -row->q[k] - terms.lambda * row->x[k] - first_bias * row->sum[k];
  SYNC();
  Gradient gradient = gradient_start(dot_of(row, row->r, row->r), tolerance);
  for (int step = 0; step < step_limit && gradient.rr > gradient.enough; step++) {
    multiply(row, &system);
    Real along_sum = dot_of(row, row->sum, row->p), by_bias = terms.bias_share * along_sum;
    Real distance = gradient_step(&gradient, dot_of(row, row->p, row->q) - by_bias * along_sum, terms.lambda);
    for (int k = thread_in_group(); k < row->quads; k += group_size()) {
      row->x[k] += distance * row->p[k];
      row->r[k] -= distance * (row->q[k] - by_bias * row->sum[k] + terms.lambda * row->p[k]);
    }
    SYNC();
    Real share = gradient_turn(&gradient, dot_of(row, row->r, row->r));
    for (int k = thread_in_group(); k < row->quads; k += group_size())
      row->p[k] = share * row->p[k] + row->r[k];
    SYNC();
  }
  return terms.bias_share * (pulls - dot_of(row, row->sum, row->x));
}

// `own` and `own_biases` start at the matrix's first row.
__kernel void solve_rows(BUFFER(const Segment, segments), int count, BUFFER(const long, offsets),
                         BUFFER(const int, indices), BUFFER(const float, values), BUFFER(Real4, own),
                         BUFFER(Real, own_biases), BUFFER(const Real4, others),
                         BUFFER(const Real, other_biases), BUFFER(const Real4, base), int quads, int pitch,
                         Terms terms, Real tolerance, int step_limit, __local Real4 *room) {
  LOCATE(segments), LOCATE(offsets), LOCATE(indices), LOCATE(values), LOCATE(own), LOCATE(own_biases);
  LOCATE(others), LOCATE(other_biases), LOCATE(base);
  for (int i = get_group_id(0); i < count; i += get_num_groups(0)) {
    const long number = segments[i].row, begin = offsets[number];
    // The group that has a split row's first piece takes the whole row.
    if (segments[i].begin != begin) continue;
    const Row row = {terms,
                     indices + begin,
                     values + begin,
                     others,
                     other_biases,
                     base,
                     (int)(offsets[number + 1] - begin),
                     quads,
                     pitch,
                     room,
                     room + quads,
                     room + 2 * quads,
                     room + 3 * quads,
                     room + 4 * quads,
                     room + 5 * quads};
    for (int k = thread_in_group(); k < quads; k += group_size()) row.x[k] = own[number * pitch + k];
    SYNC();
    Real bias = solve_row(&row, tolerance, step_limit);
    for (int k = thread_in_group(); k < quads; k += group_size()) own[number * pitch + k] = row.x[k];
    if (thread_in_group() == 0) own_biases[number] = bias;
    SYNC();
  }
}
