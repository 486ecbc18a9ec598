// Errors, penalties and Gram matrices. Each kernel leaves a row of partial sums for each work-group or run,
// and add_partials adds the rows, always in the same order.

// Compensated, for devices whose `double` is single precision.
__kernel void add_partials(BUFFER(const double, partials), int rows, int columns,
                           BUFFER(HostDouble, totals)) {
  LOCATE(partials), LOCATE(totals);
  const int column = get_global_id(0);
  if (column >= columns) return;
  double sum = 0, lost = 0;
#pragma unroll 8
  for (long row = 0; row < rows; row++) {
    double term = partials[row * columns + column] - lost, next = sum + term;
    lost = isfinite(next) ? (next - sum) - term : 0;
    sum = next;
  }
  totals[column] = to_host(sum);
}

__kernel void narrow(BUFFER(const HostDouble, from), int count, BUFFER(Real, to)) {
  LOCATE(from), LOCATE(to);
  if (get_global_id(0) < count) to[get_global_id(0)] = from_host(from[get_global_id(0)]);
}

static inline void leave_partials(const double *sums, int count, __local double *room,
                                  __global double *partials) {
  for (int i = 0; i < count; i++) room[i * group_size() + thread_in_group()] = sums[i];
  SYNC();
  for (int i = thread_in_group(); i < count; i += group_size()) {
    double total = 0;
    for (int thread = 0; thread < group_size(); thread++) total += room[i * group_size() + thread];
    partials[get_group_id(0) * count + i] = total;
  }
}

static inline Real product_of(__global const Real4 *x, __global const Real4 *y, int quads) {
  Real4 sum = 0;
  for (int k = 0; k < quads; k += 2) sum += x[k] * y[k] + x[k + 1] * y[k + 1];
  return total_of(sum);
}

// The row that holds rating `at`, which is `row` or, most likely, one soon after it.
static inline long row_from(__global const long *offsets, long rows, long row, long at) {
  long reach = 1;
  while (row + reach < rows && offsets[row + reach] <= at) reach *= 2;
  return row + range_of(offsets + row, smaller(reach, rows - row), at);
}

// A work-group takes a stretch of ratings, whatever rows they are in, so any shape of matrix is even work.
__kernel void compare_ratings(BUFFER(const long, offsets), int first_row, int rows, long count,
                              BUFFER(const int, row_numbers), int is_numbered, BUFFER(const int, indices),
                              BUFFER(const float, values), int has_values, BUFFER(const Real4, own),
                              BUFFER(const Real, own_biases), int own_count, BUFFER(const Real4, others),
                              BUFFER(const Real, other_biases), int other_count, int quads, int pitch,
                              Terms terms, BUFFER(Real, residuals), int wants_residuals,
                              BUFFER(double, partials), __local double *room) {
  LOCATE(offsets), LOCATE(row_numbers), LOCATE(indices), LOCATE(values), LOCATE(own), LOCATE(own_biases);
  LOCATE(others), LOCATE(other_biases), LOCATE(residuals), LOCATE(partials);
  const long end = share_start(count, get_num_groups(0), get_group_id(0) + 1);
  double sums[COMPARISON_SUMS] = {0};
  for (long at = share_start(count, get_num_groups(0), get_group_id(0)) + thread_in_group(), row = 0;
       at < end; at += group_size()) {
    row = row_from(offsets, rows, row, at);
    const long mine = is_numbered ? row_numbers[row] : first_row + row, other = indices[at];
    Real prediction =
        (mine < own_count ? own_biases[mine] : 0) + (other < other_count ? other_biases[other] : 0);
    prediction += mine < own_count && other < other_count
                      ? product_of(own + mine * pitch, others + other * pitch, quads)
                      : terms.fallback;
    Real residual = compare_pair(&terms, has_values ? values : 0, at, prediction, sums);
    if (wants_residuals) residuals[at] = residual;
  }
  leave_partials(sums, COMPARISON_SUMS, room, partials);
}

__kernel void add_penalties(BUFFER(const Real4, vectors), BUFFER(const Real, biases),
                            BUFFER(const float, weights), int count, int pitch, BUFFER(double, partials),
                            __local double *room) {
  LOCATE(vectors), LOCATE(biases), LOCATE(weights), LOCATE(partials);
  double sums[2] = {0};
  for (long row = get_global_id(0); row < count; row += get_global_size(0)) {
    sums[0] += (double)weights[row] * product_of(vectors + row * pitch, vectors + row * pitch, pitch);
    sums[1] += (double)weights[row] * biases[row] * biases[row];
  }
  leave_partials(sums, 2, room, partials);
}

// A thread takes a 4 × 4 tile for one run of rows. Its sums in the vectors' precision stay short.
__kernel void add_outer_products(BUFFER(const Real4, vectors), int count, int pitch, int runs,
                                 BUFFER(double, partials)) {
  LOCATE(vectors), LOCATE(partials);
  enum { SHORT_SUM = 256 };
  const long run = get_global_id(0) / (pitch * pitch), end = share_start(count, runs, run + 1);
  const int down = get_global_id(0) / pitch % pitch, across = get_global_id(0) % pitch;
  if (run >= runs) return;
  double totals[16] = {0};
  for (long first = share_start(count, runs, run); first < end; first += SHORT_SUM) {
    Real4 lines[4] = {0, 0, 0, 0};
    for (long row = first; row < smaller(end, first + SHORT_SUM); row++) {
      const Real4 u = vectors[row * pitch + down], v = vectors[row * pitch + across];
      lines[0] += u.x * v, lines[1] += u.y * v, lines[2] += u.z * v, lines[3] += u.w * v;
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
      totals[4 * i] += lines[i].x, totals[4 * i + 1] += lines[i].y, totals[4 * i + 2] += lines[i].z,
          totals[4 * i + 3] += lines[i].w;
  }
#pragma unroll
  for (int i = 0; i < 16; i++)
    partials[((run * pitch + down) * 4 + i / 4) * 4 * pitch + 4 * across + i % 4] = totals[i];
}
