// One step of a pursuit, for one signal on one thread.
#pragma once

#include <omp.h>

#include "core/cpu/vector.h"
#include "signal/rules.h"

// Scores are computed SWEEP vectors at a time, so their rows are padded to that.
enum { SWEEP = 8 };

INLINE int64_t score_pitch(const Dictionary *dictionary) {
  return round_up(row_count(dictionary), SWEEP * LANES);
}

// Room for `reals` on each thread. Returns NULL after a fault.
INLINE Real *thread_rooms(Device *device, int64_t *reals) {
  *reals = round_up(*reals, 2 * ROW_ALIGNMENT);
  return device_workspace(device, omp_get_max_threads() * *reals * sizeof(Real));
}

INLINE int64_t step_reals(const Pursuit *pursuit) {
  return pursuit->dictionary.stride + round_up(3 * weight_count(pursuit), ROW_ALIGNMENT);
}

// The product of i × a with b.
INLINE Real dot_across(const Real *a, const Real *b, int length) {
  Real sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int e = 0; e < length; e += 2) sum += a[e] * b[e + 1] - a[e + 1] * b[e];
  return sum;
}

INLINE Novelty compare_row(const Dictionary *dictionary, const Real *row, Real energy, const Real *residual) {
  return (Novelty){energy, dot(row, residual, dictionary->stride),
                   dictionary->parts == 2 ? dot_across(row, residual, dictionary->stride) : 0};
}

INLINE const Real *atom_row(const Dictionary *dictionary, const Track *track, int64_t atom) {
  return track->rows + atom * dictionary->parts * dictionary->stride;
}

INLINE void consider_atom(const Dictionary *dictionary, const Track *track, int32_t atom, Offer *best) {
  Novelty products = compare_row(dictionary, atom_row(dictionary, track, atom), 1, track->residual);
  double score = products.along * products.along + products.across * products.across;
  if (beats(score, atom, *best)) *best = (Offer){score, atom};
}

// novel = from - the sum of weights[i] × chosen row i, for `vectors` vectors from element `first` on.
INLINE void reduce_stretch(const Dictionary *dictionary, const Track *track, const Real *from,
                           const Real *weights, int count, Real *novel, int first, int vectors) {
  Vector left[4];
  for (int v = 0; v < vectors; v++) left[v] = vectors_at(from + first)[v];
  for (int i = 0; i < count; i++) {
    const Real *row = chosen_row(dictionary, track, i) + first;
    for (int v = 0; v < vectors; v++) left[v] -= weights[i] * vectors_at(row)[v];
  }
  for (int v = 0; v < vectors; v++) vectors_at(novel + first)[v] = left[v];
}

// Sets `novel` to `from` less its projection on the first `count` chosen rows, given its products with them.
// Adds the projection's coefficients to `shadow`.
INLINE Novelty project_out(const Dictionary *dictionary, const Track *track, const Real *from, int count,
                           const Real *restrict products, Real *restrict weights, Real *restrict shadow,
                           Real *novel) {
  const Real *factor = track->factor;
  for (int i = 0; i < count; factor += ++i) {
    Real coordinate = 0;
    if (i < 2 * LANES) {
      for (int j = 0; j <= i; j++) coordinate += factor[j] * products[j];
    } else {
#pragma omp simd reduction(+ : coordinate)
      for (int j = 0; j <= i; j++) coordinate += factor[j] * products[j];
    }
    weights[i] = 0;
    for (int j = 0; j <= i; j++) weights[j] += coordinate * factor[j];
  }
  for (int j = 0; j < count; j++) shadow[j] += weights[j];
  int first = 0;
  for (; first + 4 * LANES <= dictionary->stride; first += 4 * LANES)
    reduce_stretch(dictionary, track, from, weights, count, novel, first, 4);
  for (; first < dictionary->stride; first += LANES)
    reduce_stretch(dictionary, track, from, weights, count, novel, first, 1);
  return compare_row(dictionary, novel, dot(novel, novel, dictionary->stride), track->residual);
}

// `room` has step_reals.
INLINE void step_omp(const Pursuit *pursuit, const Track *track, Real *room, Standing *standing,
                     int32_t atom) {
  const Dictionary *dictionary = &pursuit->dictionary;
  const Real *gram = dictionary->gram;
  Real *novel = room, *shadow = novel + dictionary->stride;
  Real *products = shadow + weight_count(pursuit), *weights = products + weight_count(pursuit);
  track->support[standing->atoms] = atom;
  for (int part = 0; part < dictionary->parts; part++) {
    int count = standing->atoms * dictionary->parts + part;
    const Real *from = chosen_row(dictionary, track, count);
    Novelty novelty = {0};
    for (int pass = 0; pass < 2 && needs_second_pass(novelty); pass++, from = novel) {
      for (int i = 0; i < count; i++) {
        products[i] = gram && pass == 0 ? gram[chosen_number(dictionary, track, i) * score_pitch(dictionary) +
                                               atom * dictionary->parts + part]
                                        : dot(chosen_row(dictionary, track, i), from, dictionary->stride);
        if (pass == 0) shadow[i] = 0;
      }
      novelty = project_out(dictionary, track, from, count, products, weights, shadow, novel);
    }
    if (part == 0 && is_useless(pursuit, novelty)) {
      standing->state = SIGNAL_DONE;
      return;
    }
    Real inverse = 1 / (Real)sqrt((double)novelty.energy), weight = novelty.along / novelty.energy;
    Real *factor = track->factor + triangle(count);
    for (int j = 0; j < count; j++) {
      factor[j] = -shadow[j] * inverse;
      track->weights[j] -= weight * shadow[j];
    }
    factor[count] = inverse;
    track->weights[count] = weight;
    blend(track->residual, 1, -weight, novel, dictionary->stride);
  }
  standing->atoms++;
  conclude_step(pursuit, standing, dot(track->residual, track->residual, dictionary->stride));
}

// Returns what was added to the atom's coefficient.
INLINE Novelty step_mp(const Pursuit *pursuit, const Track *track, Standing *standing, int32_t atom) {
  const Dictionary *dictionary = &pursuit->dictionary;
  const Real *row = track->kept ? track->kept : atom_row(dictionary, track, atom);
  Novelty novelty = compare_row(dictionary, row, 1, track->residual);
  int place = 0;
  while (place < standing->atoms && track->support[place] != atom) place++;
  if (place == pursuit->capacity || is_useless(pursuit, novelty)) {
    standing->state = SIGNAL_DONE;
    return novelty;
  }
  track->support[place] = atom;
  for (int part = 0; part < dictionary->parts; part++) {
    Real *weight = track->weights + place * dictionary->parts + part,
         gain = part ? novelty.across : novelty.along;
    *weight = (place < standing->atoms ? *weight : 0) + gain;
    blend(track->residual, 1, -gain, row + part * dictionary->stride, dictionary->stride);
  }
  standing->atoms += place == standing->atoms;
  conclude_step(pursuit, standing, dot(track->residual, track->residual, dictionary->stride));
  return novelty;
}

// The rest is for the dictionary's other forms.

// Signals that share one pass over the dictionary.
enum { GROUP = 32 };

// Sets scores[i × score_pitch + j] to the product of vectors[i] with row j, for up to GROUP vectors. `room`
// has GROUP × stride reals.
void VARIANT(correlate)(const Dictionary *dictionary, const Real *const *vectors, int count, Real *room,
                        Real *scores);
void VARIANT(open_transform)(Device *device, Dictionary *dictionary);
void VARIANT(choose_by_transform)(Device *device, const Pursuit *pursuit);
