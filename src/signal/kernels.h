// What a back end does for sparse recovery. Pointers are device buffers.
//
// Kernels see real vectors only. A complex vector is its real and imaginary parts, interleaved, and a complex
// atom a is the two rows a and i × a, which are chosen together. `parts` is then 2.
// Atoms and signals have length 1, so that no threshold depends on the user's scale.
#pragma once

#include "core/backend.h"
#include "core/real.h"

typedef enum { BASIS_FOURIER, BASIS_DCT } Basis;

// Takes `rate` measurements of `frame` samples.
typedef struct {
  int32_t frame, rate;
  Basis basis;
  int parts;
  const int8_t *chips;  // ±1 for each sample.
  const void *cosines;  // One period, in 4 × frame reals.
} Demodulator;

// Rows of up to SHORT_ROW reals are padded further than others.
enum { SHORT_ROW = 128, SHORT_ROW_ALIGNMENT = 32 };

// This rank's atoms, from `first` on.
typedef struct {
  int32_t first, count;
  int parts, length, stride;  // A row has `length` reals, and zeros up to `stride`.
  bool is_private;            // Each signal has a dictionary, and chips, of its own, one after the other.
  void *rows;                 // NULL if the atoms are the demodulator's, applied by FFT.
  void *scales;               // For the FFT: one over each one's length, or 0.
  Demodulator demodulator;
  // What `prepare` adds.
  void *screen, *gram, *transform;
  size_t screen_bytes, gram_bytes;
} Dictionary;

typedef enum { SIGNAL_DONE, SIGNAL_RUNNING, SIGNAL_OUT_OF_ITERATIONS } SignalState;

typedef struct {
  float energy, goal;  // The residual's squared length, and where to stop.
  int32_t atoms, iterations;
  SignalState state;
} Standing;

typedef struct {
  double score;  // The squared correlation.
  int32_t atom;
} Offer;

typedef enum { PURSUIT_OMP, PURSUIT_MP } Method;

// A batch of signals. Each array has one stretch for each of them.
typedef struct {
  Dictionary dictionary;
  Method method;
  int32_t capacity, max_iterations;  // Atoms, and steps of MP.
  float least_gain;                  // A step that takes less energy away would only fit rounding errors.
  int32_t count;
  Standing *standings;
  void *residuals;   // The measurements at first.
  int32_t *support;  // `capacity` atoms, in the order of their choice.
  void *weights;     // Their coefficients.
  void *factors;     // OMP: the inverse of the Cholesky factor of their Gram matrix, by rows, packed.

  int rank, ranks;  // Of those that share the atoms.
  Offer *offers;    // By rank, then signal.
  // Unless the dictionary has every atom's rows: those of the atom just chosen, and of all chosen so far.
  double *incoming;
  void *kept;
  int32_t *busy_until;  // One more than the last step that left a signal running.
} Pursuit;

// The work that a dictionary is prepared for.
typedef struct {
  double signals, steps;  // Steps for each signal.
  int32_t batch;
  Method method;
  int64_t room;  // Bytes that may be spent on speed.
  // The ranks that build one Gram matrix together, and which this is.
  int builders, builder;
} Outlook;

typedef struct {
  // Fills `copies` dictionaries with the demodulator's atoms or, without one, with Gaussian atoms.
  void (*draw)(Device *device, const Dictionary *dictionary, int32_t copies, uint64_t key,
               int64_t first_copy);
  // Adds `sparsity` weighted atoms of its private dictionary to each residual.
  void (*mix)(Device *device, const Pursuit *pursuit, int32_t sparsity, const int32_t *atoms,
              const void *weights);

  // Whether the demodulator's atoms are applied faster by FFT than stored.
  bool (*prefers_transform)(const Dictionary *dictionary, const Outlook *outlook);
  void (*prepare)(Device *device, Dictionary *dictionary, const Outlook *outlook);
  void (*release)(Device *device, Dictionary *dictionary);
  // The size of a Gram matrix in host memory that is worth building together, or 0. If `prepare`
  // finds the dictionary's `gram` set, it fills this builder's share, and `release` leaves it alone.
  size_t (*shared_bytes)(const Dictionary *dictionary, const Outlook *outlook);

  // Runs every signal to its end, if the back end has a fused kernel for the case, as it must for private
  // dictionaries. It is not called with `incoming`.
  bool (*pursue)(Device *device, const Pursuit *pursuit);

  // Otherwise, one step: offers this rank's best atom for each signal,
  void (*choose)(Device *device, const Pursuit *pursuit);
  // sets `incoming` to the best offer's rows if they are this rank's, and to zero if not,
  void (*fetch)(Device *device, const Pursuit *pursuit);
  // and adds that atom.
  void (*extend)(Device *device, const Pursuit *pursuit, int32_t step);
} SignalKernels;

PORTABLE int64_t triangle(int64_t side) { return side * (side + 1) / 2; }

// How many reals each signal has.
PORTABLE int64_t weight_count(const Pursuit *pursuit) {
  return (int64_t)pursuit->capacity * pursuit->dictionary.parts;
}

PORTABLE int64_t factor_count(const Pursuit *pursuit) {
  return pursuit->method == PURSUIT_OMP ? triangle(weight_count(pursuit)) : 0;
}

PORTABLE int64_t kept_count(const Pursuit *pursuit) {
  const Dictionary *dictionary = &pursuit->dictionary;
  return (pursuit->method == PURSUIT_OMP ? weight_count(pursuit) : dictionary->parts) * dictionary->stride;
}
