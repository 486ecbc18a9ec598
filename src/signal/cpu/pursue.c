// Pursuits on the CPU. With a Gram matrix, a step updates the scores without a pass over the dictionary.
// Those scores carry the rounding of all earlier steps, so they only rule atoms out, and close rivals are
// scored anew.
#include "signal/cpu/step.h"

// Each lane's score: a complex atom's is the sum over its two rows.
INLINE Vector squared(Vector products, int parts) {
  Vector squares = products * products, turned;
  if (parts == 1) return squares;
  for (int i = 0; i < LANES; i++) turned[i] = squares[i ^ 1];
  return squares + turned;
}

// Sets `scores` to `base` less the weighted rows, and returns the highest score.
INLINE Real sweep(const Dictionary *dictionary, const Real *base, const Real *const *rows,
                  const Real *weights, int count, Real *scores) {
  Vector highest = {0};
  const int parts = dictionary->parts;
  for (int64_t first = 0, pitch = score_pitch(dictionary); first < pitch; first += SWEEP * LANES) {
    Vector left[SWEEP];
    for (int v = 0; v < SWEEP; v++) left[v] = vectors_at(base + first)[v];
    for (int i = 0; i < count; i++)
      for (int v = 0; v < SWEEP; v++) left[v] -= weights[i] * vectors_at(rows[i] + first)[v];
    for (int v = 0; v < SWEEP; v++) vectors_at(scores + first)[v] = left[v];
    for (int v = 0; v < SWEEP; v++) left[v] = squared(left[v], parts);
    for (int half = SWEEP / 2; half > 0; half /= 2)
      for (int v = 0; v < half; v++) left[v] = vector_max(left[v], left[v + half]);
    highest = vector_max(highest, left[0]);
  }
  return vector_highest(highest);
}

// The best of the atoms whose product is within `margin` of `highest`. Only rivals are given their score.
INLINE Offer settle(const Dictionary *dictionary, const Track *track, const Real *scores, Real highest,
                    Real margin) {
  enum { WORD = 4 * LANES };
  const int parts = dictionary->parts;
  Real lowest = highest > margin ? (highest - margin) * (highest - margin) : 0;
  Offer best = {-1, 0};
  int32_t found = 0, first_found = 0;
  for (int64_t first = 0, rows = row_count(dictionary); first < rows; first += WORD) {
    uint64_t rivals = 0;
    for (int v = 0; v < WORD / LANES; v++)
      rivals |= (uint64_t)(~vector_above(-squared(vectors_at(scores + first)[v], parts), -lowest) &
                           ((1U << LANES) - 1))
                << v * LANES;
    for (; rivals; rivals &= rivals - 1) {
      int32_t atom = (int32_t)((first + __builtin_ctzll(rivals)) >> (parts - 1));
      if (atom >= dictionary->count || (found && atom == first_found)) continue;
      if (found++ == 0)
        first_found = atom;
      else
        consider_atom(dictionary, track, atom, &best);
    }
  }
  if (found < 2) return (Offer){-1, first_found};
  consider_atom(dictionary, track, first_found, &best);
  return best;
}

// Twice what rounding does to a product of unit vectors, with room to spare.
static Real unit_margin(const Dictionary *dictionary) {
  return (8 + sqrtf((float)dictionary->length)) * REAL_EPSILON;
}

INLINE Real root(Real value) {
  return sizeof(Real) == sizeof(float) ? sqrtf((float)value) : (Real)sqrt(value);
}

// One thread's memory.
typedef struct {
  Real *step, *transposed, *first_scores, *scores, *factor;
  const Real **rows;
} Room;

static int64_t room_reals(const Pursuit *pursuit) {
  const Dictionary *dictionary = &pursuit->dictionary;
  return step_reals(pursuit) + GROUP * dictionary->stride + (GROUP + 1) * score_pitch(dictionary) +
         2 * weight_count(pursuit) + factor_count(pursuit);
}

static Room room_at(const Pursuit *pursuit, Real *memory) {
  Room room;
  room.step = memory;
  room.transposed = room.step + step_reals(pursuit);
  room.first_scores = room.transposed + GROUP * pursuit->dictionary.stride;
  room.scores = room.first_scores + GROUP * score_pitch(&pursuit->dictionary);
  room.rows = (const Real **)(room.scores + score_pitch(&pursuit->dictionary));
  room.factor = (Real *)(room.rows + weight_count(pursuit));
  return room;
}

INLINE const Real *gram_row(const Dictionary *dictionary, int64_t row) {
  return (const Real *)dictionary->gram + row * score_pitch(dictionary);
}

INLINE void omp_by_gram(const Pursuit *pursuit, const Track *track, const Room *room,
                        const Real *first_scores, Standing *standing) {
  const Dictionary *dictionary = &pursuit->dictionary;
  const Real margin = unit_margin(dictionary);
  while (standing->state == SIGNAL_RUNNING) {
    int count = standing->atoms * dictionary->parts;
    Real bulk = 1;
    for (int i = 0; i < count; i++) bulk += (Real)fabs(track->weights[i]);
    Real highest = root(sweep(dictionary, first_scores, room->rows, track->weights, count, room->scores));
    int32_t atom = settle(dictionary, track, room->scores, highest, bulk * margin).atom;
    for (int part = 0; part < dictionary->parts; part++)
      room->rows[count + part] = gram_row(dictionary, atom * dictionary->parts + part);
    step_omp(pursuit, track, room->step, standing, atom);
  }
}

// Thousands of steps would bury the scores in rounding, so they are taken afresh before that.
INLINE void mp_by_gram(const Pursuit *pursuit, const Track *track, const Room *room, Real *scores,
                       Standing *standing) {
  const Dictionary *dictionary = &pursuit->dictionary;
  const Real margin = unit_margin(dictionary), most_rounding = (Real)0.02;
  Real bulk = 1, gains[2] = {0};
  for (int count = 0; standing->state == SIGNAL_RUNNING; count = dictionary->parts) {
    Real highest = root(sweep(dictionary, scores, room->rows, gains, count, scores));
    if (bulk * margin > most_rounding * highest) {
      VARIANT(correlate)(dictionary, (const Real *[]){track->residual}, 1, room->transposed, scores);
      highest = root(sweep(dictionary, scores, NULL, NULL, 0, scores));
      bulk = root(standing->energy);
    }
    int32_t atom = settle(dictionary, track, scores, highest, bulk * margin).atom;
    Novelty added = step_mp(pursuit, track, standing, atom);
    gains[0] = added.along;
    gains[1] = added.across;
    bulk += highest;
    for (int part = 0; part < dictionary->parts; part++)
      room->rows[part] = gram_row(dictionary, atom * dictionary->parts + part);
  }
}

static void take_step(const Pursuit *pursuit, const Track *track, Real *room, Standing *standing,
                      int32_t atom) {
  if (pursuit->method == PURSUIT_OMP)
    step_omp(pursuit, track, room, standing, atom);
  else
    step_mp(pursuit, track, standing, atom);
}

static void pursue_privately(const Pursuit *pursuit, int32_t signal, const Room *room) {
  Track track = track_of(pursuit, signal);
  Standing standing = pursuit->standings[signal];
  while (standing.state == SIGNAL_RUNNING) {
    Offer best = {-1, 0};
    for (int32_t atom = 0; atom < pursuit->dictionary.count; atom++)
      consider_atom(&pursuit->dictionary, &track, atom, &best);
    take_step(pursuit, &track, room->step, &standing, best.atom);
  }
  pursuit->standings[signal] = standing;
}

// Correlates the running signals of a group, and lists them. Returns how many they are.
static int start_group(const Pursuit *pursuit, int32_t first, int32_t size, const Room *room,
                       int32_t running[GROUP]) {
  const Real *residuals[GROUP];
  int count = 0;
  for (int32_t signal = first; signal < smaller(first + size, pursuit->count); signal++) {
    if (pursuit->standings[signal].state != SIGNAL_RUNNING) continue;
    residuals[count] = track_of(pursuit, signal).residual;
    running[count++] = signal;
  }
  if (count) VARIANT(correlate)(&pursuit->dictionary, residuals, count, room->transposed, room->first_scores);
  return count;
}

// The copy, with its constant `parts`, lets the compiler keep the shapes in registers and fold the rest.
INLINE void finish_by_gram(Pursuit pursuit, int parts, int32_t signal, const Room *room, Real *scores) {
  pursuit.dictionary.parts = parts;
  Track track = track_of(&pursuit, signal);
  track.factor = room->factor;
  track.kept = NULL;
  Standing standing = pursuit.standings[signal];
  if (pursuit.method == PURSUIT_OMP)
    omp_by_gram(&pursuit, &track, room, scores, &standing);
  else
    mp_by_gram(&pursuit, &track, room, scores, &standing);
  pursuit.standings[signal] = standing;
}

static void pursue_group(const Pursuit *pursuit, int32_t first, int32_t size, const Room *room) {
  int32_t running[GROUP];
  int count = start_group(pursuit, first, size, room, running);
  for (int i = 0; i < count; i++) {
    Real *scores = room->first_scores + i * score_pitch(&pursuit->dictionary);
    if (pursuit->dictionary.parts == 1)
      finish_by_gram(*pursuit, 1, running[i], room, scores);
    else
      finish_by_gram(*pursuit, 2, running[i], room, scores);
  }
}

static void choose_group(const Pursuit *pursuit, int32_t first, int32_t size, const Room *room) {
  const Dictionary *dictionary = &pursuit->dictionary;
  int32_t running[GROUP];
  int count = start_group(pursuit, first, size, room, running);
  for (int i = 0; i < count; i++) {
    Track track = track_of(pursuit, running[i]);
    Real *scores = room->first_scores + i * score_pitch(dictionary);
    Real highest = root(sweep(dictionary, scores, NULL, NULL, 0, scores));
    Offer best = settle(dictionary, &track, scores, highest,
                        unit_margin(dictionary) * root(pursuit->standings[running[i]].energy));
    consider_atom(dictionary, &track, best.atom, &best);
    best.atom += dictionary->first;
    pursuit->offers[(int64_t)pursuit->rank * pursuit->count + running[i]] = best;
  }
}

static void private_group(const Pursuit *pursuit, int32_t first, int32_t size, const Room *room) {
  for (int32_t signal = first; signal < smaller(first + size, pursuit->count); signal++)
    pursue_privately(pursuit, signal, room);
}

typedef void GroupTask(const Pursuit *pursuit, int32_t first, int32_t size, const Room *room);

static void for_groups(Device *device, const Pursuit *pursuit, int most, GroupTask *task) {
  int64_t reals = room_reals(pursuit);
  Real *rooms = thread_rooms(device, &reals);
  if (!rooms) return;
  int32_t size = (int32_t)larger(1, smaller(most, divide_up(pursuit->count, omp_get_max_threads())));
#pragma omp parallel for schedule(dynamic) if (pursuit->count > 1)
  for (int32_t first = 0; first < pursuit->count; first += size) {
    Room room = room_at(pursuit, rooms + omp_get_thread_num() * reals);
    task(pursuit, first, size, &room);
  }
}

bool VARIANT(signal_pursue)(Device *device, const Pursuit *pursuit) {
  const Dictionary *dictionary = &pursuit->dictionary;
  if (dictionary->is_private) for_groups(device, pursuit, 1, private_group);
  if (dictionary->gram) for_groups(device, pursuit, GROUP, pursue_group);
  return dictionary->is_private || dictionary->gram;
}

void VARIANT(signal_choose)(Device *device, const Pursuit *pursuit) {
  if (pursuit->dictionary.rows)
    for_groups(device, pursuit, GROUP, choose_group);
  else
    VARIANT(choose_by_transform)(device, pursuit);
}

void VARIANT(signal_extend)(Device *device, const Pursuit *pursuit, int32_t step) {
  const int64_t incoming = pursuit->incoming ? pursuit->dictionary.parts * pursuit->dictionary.stride : 0;
  int64_t reals = step_reals(pursuit);
  Real *rooms = thread_rooms(device, &reals);
  if (!rooms) return;
  bool busy = false;
#pragma omp parallel for schedule(static, 4) reduction(|| : busy) if (pursuit->count > 4)
  for (int32_t signal = 0; signal < pursuit->count; signal++) {
    Standing *standing = &pursuit->standings[signal];
    if (standing->state != SIGNAL_RUNNING) continue;
    Track track = track_of(pursuit, signal);
    for (int64_t e = 0; e < incoming; e++)
      landing_of(pursuit, &track, standing->atoms)[e] = (Real)pursuit->incoming[signal * incoming + e];
    take_step(pursuit, &track, rooms + omp_get_thread_num() * reals, standing, winning_atom(pursuit, signal));
    busy = busy || standing->state == SIGNAL_RUNNING;
  }
  if (busy) *pursuit->busy_until = step + 1;
}
