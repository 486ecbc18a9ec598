// Sums the row's Gram matrix in one pass, and keeps it in the registers that summed it.
//
// A thread has one 8 × 8 tile of the lower triangle. With n = quads / 2, block i of a vector is its quads i
// and i + n, so that neighbouring threads read neighbouring words. A group with threads for several triangles
// has that many slices, which share out the ratings.
typedef struct {
  Real8 lines[8];
  int down, across;  // The tile's blocks.
  int slice, slices;
} System;

static inline Real8 block_of(const Row *row, __local const Real4 *vector, int block) {
  return (Real8)(vector[block], vector[block + row->quads / 2]);
}

static inline void place_tile(const Row *row, System *system) {
  const int blocks = row->quads / 2, tiles = blocks * (blocks + 1) / 2;
  system->slices = group_size() / tiles;
  system->slice = thread_in_group() / tiles;
  system->down = 0;
  system->across = thread_in_group() % tiles;
  while (system->across > system->down) system->across -= ++system->down;
#pragma unroll
  for (int i = 0; i < 8; i++) {
    int first = (4 * (system->down + i / 4 * blocks) + i % 4) * row->pitch + system->across;
    system->lines[i] = 0;
    if (row->terms.implicit && system->slice == 0)
      system->lines[i] = (Real8)(row->base[first], row->base[first + blocks]);
  }
}

static inline void add_stage(const Row *row, System *system, int count) {
  const int step = system->slices * row->quads;
  __local const Real4 *down = row->room + system->slice * row->quads + system->down,
                      *across = row->room + system->slice * row->quads + system->across,
                      *end = row->room + (system->slice < system->slices ? count : 0) * row->quads;
  for (; down < end; down += step, across += step) {
    const Real8 u = block_of(row, down, 0), v = block_of(row, across, 0);
    Real8 *lines = system->lines;
    lines[0] += u.s0 * v, lines[1] += u.s1 * v, lines[2] += u.s2 * v, lines[3] += u.s3 * v;
    lines[4] += u.s4 * v, lines[5] += u.s5 * v, lines[6] += u.s6 * v, lines[7] += u.s7 * v;
  }
}

static inline Real dot_of_blocks(Real8 a, Real8 b) { return total_of(a.lo * b.lo + a.hi * b.hi); }

// A tile gives a part of two blocks of the product: as it is, and mirrored. Returns quad `thread_in_group()`.
static inline Real4 product_with(const Row *row, const System *system, __local const Real4 *vector) {
  const int blocks = row->quads / 2, down = system->down, across = system->across;
  if (system->slice < system->slices) {
    const Real8 u = block_of(row, vector, down), v = block_of(row, vector, across), *lines = system->lines;
    const Real8 mirrored = u.s0 * lines[0] + u.s1 * lines[1] + u.s2 * lines[2] + u.s3 * lines[3] +
                           u.s4 * lines[4] + u.s5 * lines[5] + u.s6 * lines[6] + u.s7 * lines[7];
    __local Real4 *part = row->room + (system->slice * blocks + down) * row->quads + across;
    part[0] = mirrored.lo;
    part[blocks] = mirrored.hi;
    // On the diagonal this is the same place, and the same numbers.
    part = row->room + (system->slice * blocks + across) * row->quads + down;
    part[0] = (Real4)(dot_of_blocks(lines[0], v), dot_of_blocks(lines[1], v), dot_of_blocks(lines[2], v),
                      dot_of_blocks(lines[3], v));
    part[blocks] = (Real4)(dot_of_blocks(lines[4], v), dot_of_blocks(lines[5], v), dot_of_blocks(lines[6], v),
                           dot_of_blocks(lines[7], v));
  }
  SYNC();
  return add_parts(row, row->room, thread_in_group() < row->quads ? system->slices * blocks : 0,
                   thread_in_group());
}

static inline void multiply(const Row *row, const System *system) {
  Real4 product = product_with(row, system, row->p);
  if (thread_in_group() < row->quads) row->q[thread_in_group()] = product;
  SYNC();
}

// Ratings pass through local memory in stages. First each rating's thread leaves its index, and then its pull
// and the root of its weight. Teams of threads fetch the factors, and a thread always takes the same quad, so
// it can sum that quad of the right-hand side on the way.
typedef struct {
  int quad, team, teams;
  __local Real2 *evidence;
  __local int *indices;
  Real4 factors[GRAM_LOADS];
  Real4 pulled, sum;
} Fetcher;

static inline void fetch_stage(const Row *row, Fetcher *fetcher) {
  __global const Real4 *column = row->others + fetcher->quad;
#pragma unroll
  for (int i = 0; i < GRAM_LOADS; i++)
    fetcher->factors[i] =
        column[(ulong)(uint)fetcher->indices[i * fetcher->teams + min(fetcher->team, fetcher->teams - 1)] *
               (uint)row->pitch];
}

static inline void store_stage(const Row *row, Fetcher *fetcher, int count) {
  if (fetcher->team >= fetcher->teams) return;
#pragma unroll
  for (int i = 0; i < GRAM_LOADS; i++) {
    const int rating = i * fetcher->teams + fetcher->team;
    if (rating >= count) break;
    const Real2 evidence = fetcher->evidence[rating];
    fetcher->pulled += evidence.x * fetcher->factors[i];
    fetcher->sum += fetcher->factors[i];
    row->room[rating * row->quads + fetcher->quad] = evidence.y * fetcher->factors[i];
  }
}

// Returns this thread's share of the pulls. Each stage travels while the one before is summed. Past the row's
// end, its last rating is fetched again and not used.
static inline Real add_ratings(const Row *row, System *system, Fetcher *fetcher) {
  const int me = thread_in_group(), stage = GRAM_LOADS * fetcher->teams, mine = min(me, stage - 1),
            last = row->length - 1;
  int index = row->indices[min(mine, last)], count = 0;
  Real pulls = 0;
  for (int first = 0; first <= last; first += stage) {
    fetcher->indices[me] = index;
    SYNC();
    fetch_stage(row, fetcher);
    const float value = row->values[min(first + mine, last)];
    const Real bias = row->other_biases[index];
    index = row->indices[min(first + stage + mine, last)];
    add_stage(row, system, count);
    const Evidence evidence = evidence_of(&row->terms, value, bias);
    fetcher->evidence[me] = (Real2)(evidence.pull, row->terms.implicit ? sqrt(evidence.weight) : 1);
    count = min(stage, row->length - first);
    if (me < count) pulls += evidence.pull;
    SYNC();
    store_stage(row, fetcher, count);
  }
  SYNC();
  add_stage(row, system, count);
  SYNC();
  return pulls;
}

static inline Real start_system(const Row *row, System *system) {
  const int me = thread_in_group(), size = group_size();
  __local Real2 *evidence = (__local Real2 *)(row->room + GRAM_LOADS * size);
  Fetcher fetcher = {me % row->quads, me / row->quads, size / max(row->quads, (int)GRAM_LOADS), evidence,
                     (__local int *)(evidence + size)};
  place_tile(row, system);
  __local Real *all_pulls = (__local Real *)(row->room + 2 * size);
  all_pulls[me] = add_ratings(row, system, &fetcher);
  row->room[me] = fetcher.pulled;
  row->room[size + me] = fetcher.sum;
  SYNC();
  const Real pulls = add_reals(all_pulls, GRAM_LOADS * fetcher.teams);
  const Real4 pulled = add_parts(row, row->room, me < row->quads ? fetcher.teams : 0, me);
  if (me < row->quads) row->sum[me] = add_parts(row, row->room + size, fetcher.teams, me);
  SYNC();
  Real4 product = product_with(row, system, row->x);
  if (me < row->quads) row->q[me] = product - pulled;
  SYNC();
  return pulls;
}
