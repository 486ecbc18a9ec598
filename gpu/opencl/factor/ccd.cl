// The sweep of CCD++. A thread takes a group of ratings at a time, and a band of the other side's three
// columns is kept in local memory if the program is built with HAS_WINDOW.
//
// OpenCL 1.2 has neither shuffles nor atomic sums of reals. But the groups of one row in one band, a run, are
// neighbours. So the thread that has a run's end adds it up through local memory, and writes a cell of its
// own in a table of bands × rows. What a work-group has of a run that ends beyond it is its spill.

// As it is in memory: to compute anything from it would mean waiting for it.
typedef struct {
  int8 indices;
  Real8 residuals;
  int row, next_row;  // -1 past the work-group's end and past the band's.
} Group;

typedef struct {
  __global const int *rows;
  __global const int4 *indices;
  __global Real8 *residuals;
  __global const Real *removed_own, *restored_own, *removed, *restored, *fitted;
  int width, other_count;
  bool shifts, is_narrow;
  __local Real *window;
  __local Real2 *fits, *carried;
  __local int *thread_rows;
} Sweep;

static inline Group load_group(const Sweep *sweep, long at, long stop, long band_end) {
  Group group = {0, 0, -1, -1};
  if (at >= stop) return group;
  group.indices.lo = sweep->indices[sweep->is_narrow ? at : 2 * at];
  if (!sweep->is_narrow) group.indices.hi = sweep->indices[2 * at + 1];
  group.residuals = sweep->residuals[at];
  group.row = sweep->rows[at];
  if (at + 1 < band_end) group.next_row = sweep->rows[at + 1];
  return group;
}

static inline Real cell_of_column(const Sweep *sweep, __global const Real *column, long origin, int index) {
  return index < sweep->width && origin + index < sweep->other_count ? column[origin + index] : 0;
}

static inline void fill_window(const Sweep *sweep, long origin) {
  const int pitch = sweep->width + 1;
  for (int i = thread_in_group(); HAS_WINDOW && i < pitch; i += group_size()) {
    sweep->window[i] = cell_of_column(sweep, sweep->removed, origin, i);
    sweep->window[pitch + i] = cell_of_column(sweep, sweep->restored, origin, i);
    sweep->window[2 * pitch + i] = cell_of_column(sweep, sweep->fitted, origin, i);
  }
}

static inline Real8 gather(const Sweep *sweep, int number, __global const Real *column, long origin,
                           int8 at) {
  __local const Real *near = sweep->window + number * (sweep->width + 1);
  if (HAS_WINDOW)
    return (Real8)(near[at.s0], near[at.s1], near[at.s2], near[at.s3], near[at.s4], near[at.s5], near[at.s6],
                   near[at.s7]);
#define FAR(index) cell_of_column(sweep, column, origin, index)
  return (Real8)(FAR(at.s0), FAR(at.s1), FAR(at.s2), FAR(at.s3), FAR(at.s4), FAR(at.s5), FAR(at.s6),
                 FAR(at.s7));
}

// Returns the group's slope and curvature.
static inline Real2 sweep_group(const Sweep *sweep, Group group, long at, long origin) {
  if (group.row < 0) return 0;
  const Real restored = sweep->restored_own[group.row], removed = sweep->removed_own[group.row];
  const int8 indices = sweep->is_narrow ? convert_int8(as_ushort8(group.indices.lo)) : group.indices;
  const Real8 y = gather(sweep, 2, sweep->fitted, origin, indices);
  Real8 r = group.residuals;
  if (sweep->shifts)
    sweep->residuals[at] = r = r + restored * gather(sweep, 1, sweep->restored, origin, indices) -
                               removed * gather(sweep, 0, sweep->removed, origin, indices);
  return (Real2)(total_of(r.lo * y.lo + r.hi * y.hi), total_of(y.lo * y.lo + y.hi * y.hi));
}

// The sum of this thread's run up to it, with what earlier batches carried over. Each round reaches four
// times as far back. The rounds take turns between two arrays, which saves a barrier in each.
static inline Real2 add_up_run(const Sweep *sweep, int row, Real2 fit) {
  const int me = thread_in_group(), size = group_size();
  sweep->thread_rows[me] = row;
  for (int reach = 1, turn = 0; reach < size; reach *= 4, turn = size - turn) {
    sweep->fits[turn + me] = fit;
    SYNC();
#pragma unroll
    for (int i = 1; i < 4; i++) {
      const int earlier = max(0, me - i * reach);
      const Real2 part = sweep->fits[turn + earlier];
      if (me >= i * reach && sweep->thread_rows[earlier] == row) fit += part;
    }
  }
  if (sweep->thread_rows[0] == row) fit += *sweep->carried;
  SYNC();
  return fit;
}

static inline void sweep_band(const Sweep *sweep, long first, long stop, long band_end, long origin,
                              __global Real2 *cells) {
  const int me = thread_in_group(), size = group_size();
  Group next = load_group(sweep, first + me, stop, band_end);
  fill_window(sweep, origin);
  SYNC();
  for (long batch = first; batch < stop; batch += size) {
    const Group group = next;
    next = load_group(sweep, batch + size + me, stop, band_end);
    const Real2 fit = add_up_run(sweep, group.row, sweep_group(sweep, group, batch + me, origin));
    const bool ends_run = group.row != group.next_row;
    if (ends_run) cells[group.row] = fit;
    if (batch + me + 1 == smaller(batch + size, stop)) *sweep->carried = ends_run ? (Real2)0 : fit;
  }
  SYNC();
}

// The own columns start at the matrix's first row. Without a window, bands may be of any width.
__kernel void sweep_bands(BUFFER(const long, starts), int bands, int width, BUFFER(const int, rows),
                          int row_count, BUFFER(const int4, indices), BUFFER(Real8, residuals),
                          BUFFER(const Real, removed_own), BUFFER(const Real, restored_own),
                          BUFFER(const Real, removed), BUFFER(const Real, restored),
                          BUFFER(const Real, fitted), int other_count, int shifts, BUFFER(Real2, cells),
                          BUFFER(Real2, spills), BUFFER(long, spill_cells), __local Real2 *room) {
  LOCATE(starts), LOCATE(rows), LOCATE(indices), LOCATE(residuals), LOCATE(removed_own), LOCATE(restored_own);
  LOCATE(removed), LOCATE(restored), LOCATE(fitted), LOCATE(cells), LOCATE(spills), LOCATE(spill_cells);
  __local Real *window = (__local Real *)(room + 1 + 2 * group_size());
  const Sweep sweep = {
      rows,         indices,
      residuals,    removed_own,
      restored_own, removed,
      restored,     fitted,
      width,        other_count,
      shifts,       HAS_WINDOW || width <= NARROW_BAND,
      window,       room + 1,
      room,         (__local int *)(window + (HAS_WINDOW ? SWEEP_COLUMNS * (width + 1) : 0))};
  const long end = share_start(starts[bands], get_num_groups(0), get_group_id(0) + 1);
  long band = 0;
  if (thread_in_group() == 0) *sweep.carried = 0;
  for (long first = share_start(starts[bands], get_num_groups(0), get_group_id(0)); first < end;
       first = starts[band + 1]) {
    band = range_of(starts, bands, first);
    sweep_band(&sweep, first, smaller(end, starts[band + 1]), starts[band + 1], band * width,
               cells + band * row_count);
  }
  if (thread_in_group() == 0) {
    spills[get_group_id(0)] = *sweep.carried;
    spill_cells[get_group_id(0)] = band * row_count + rows[end - 1];
  }
}

// The first of the spills for a cell adds them all.
__kernel void add_spills(BUFFER(const Real2, spills), BUFFER(const long, spill_cells), int count,
                         BUFFER(Real2, cells)) {
  LOCATE(spills), LOCATE(spill_cells), LOCATE(cells);
  const int first = get_global_id(0);
  if (first >= count || (first > 0 && spill_cells[first - 1] == spill_cells[first])) return;
  Real2 sum = 0;
  for (int i = first; i < count && spill_cells[i] == spill_cells[first]; i++) sum += spills[i];
  cells[spill_cells[first]] += sum;
}

__kernel void finish_fits(BUFFER(const Real2, cells), int bands, int rows, BUFFER(const long, offsets),
                          Real lambda, int by_count, BUFFER(Real, own)) {
  LOCATE(cells), LOCATE(offsets), LOCATE(own);
  const long row = get_global_id(0);
  if (row >= rows || offsets[row + 1] == offsets[row]) return;
  Real2 sum = 0;
#pragma unroll 8
  for (long band = 0; band < bands; band++) sum += cells[band * rows + row];
  const Fit fit = {sum.x, sum.y};
  own[row] = fitted_factor(fit, lambda, by_count, offsets[row + 1] - offsets[row]);
}

__kernel void copy_cells(BUFFER(const Real, from), int from_stride, BUFFER(Real, to), int to_stride,
                         int count) {
  LOCATE(from), LOCATE(to);
  const long row = get_global_id(0);
  if (row < count) to[row * to_stride] = from[row * from_stride];
}
