// The search of core/kernels.h. A thread scores one query against a tile of candidates at a time, and offers
// the few that can matter to that query's heap.

static inline long packed_at(long row, int width) {
  return row / TILE_ROWS * width * TILE_ROWS + row % TILE_ROWS;
}

// Fills up the last tile with zeros.
__kernel void pack_rows(BUFFER(const Real, vectors), int width, int stride, BUFFER(const int, numbers),
                        int is_numbered, int count, int by_cosine, BUFFER(float, packed)) {
  LOCATE(vectors), LOCATE(numbers), LOCATE(packed);
  const long row = get_global_id(0);
  if (row >= round_up(count, TILE_ROWS)) return;
  __global const Real *vector = vectors + (row >= count ? 0 : is_numbered ? numbers[row] : row) * stride;
  // Divided by the largest element first, so that the squares neither overflow nor vanish.
  Real largest = 0, squares = 0;
  for (int k = 0; by_cosine && k < width; k++) largest = fmax(largest, fabs(vector[k]));
  for (int k = 0; largest > 0 && k < width; k++) squares += (vector[k] / largest) * (vector[k] / largest);
  const Real length = largest > 0 ? largest * sqrt(squares) : 1;
  for (int k = 0; k < width; k++)
    packed[packed_at(row, width) + k * TILE_ROWS] = row < count ? vector[k] / length : 0;
}

__kernel void search_queries(BUFFER(const float, queries), BUFFER(const int, numbers), int count,
                             BUFFER(const float16, candidates), BUFFER(const float, offsets),
                             int candidate_count, int width, BUFFER(const long, excluded_offsets),
                             BUFFER(const int, excluded), int first_row, int excludes, int top,
                             BUFFER(Ranked, results)) {
  LOCATE(queries), LOCATE(numbers), LOCATE(candidates), LOCATE(offsets), LOCATE(excluded_offsets),
      LOCATE(excluded), LOCATE(results);
  const long query = get_global_id(0);
  if (query >= count) return;
  __global const float *elements = queries + packed_at(query, width);
  __global Ranked *heap = results + query * top;
  heap_clear(heap, top);
  float to_beat = -INFINITY;
  // Candidates come in rising order, so one cursor walks the query's exclusions.
  long next = excludes ? excluded_offsets[numbers[query] - first_row] : 0;
  const long end = excludes ? excluded_offsets[numbers[query] - first_row + 1] : 0;
  for (long first = 0; first < candidate_count; first += TILE_ROWS, candidates += 2 * width) {
    float16 low = 0, high = 0;
#pragma unroll 4
    for (int k = 0; k < width; k++) {
      low += elements[k * TILE_ROWS] * candidates[2 * k];
      high += elements[k * TILE_ROWS] * candidates[2 * k + 1];
    }
    const int present = smaller(TILE_ROWS, candidate_count - first);
    if (present == TILE_ROWS &&
        !any(fmax(low + vload16(0, offsets + first), high + vload16(1, offsets + first)) > to_beat))
      continue;
    float products[TILE_ROWS];
    vstore16(low, 0, products);
    vstore16(high, 1, products);
    for (int i = 0; i < present; i++) {
      const Ranked entry = {products[i] + offsets[first + i], (int)first + i};
      if (!(entry.score > to_beat)) continue;
      while (next < end && excluded[next] < entry.index) next++;
      if (next == end || excluded[next] != entry.index) to_beat = heap_replace(heap, top, entry);
    }
  }
  heap_sort(heap, top);
}

__kernel void move_listed(BUFFER(int, buffer), BUFFER(int, packed), BUFFER(const int, rows), long count,
                          int words, int back) {
  LOCATE(buffer), LOCATE(packed), LOCATE(rows);
  const long at = get_global_id(0);
  if (at >= count * words) return;
  __global int *word = buffer + (long)rows[at / words] * words + at % words;
  *(back ? word : packed + at) = *(back ? packed + at : word);
}
