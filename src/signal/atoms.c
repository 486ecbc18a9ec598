#include "signal/atoms.h"

#include <math.h>

#include "comm/partition.h"
#include "signal/demodulator.h"

// Within a core's second cache, with the same numbers as doubles.
enum { THREAD_PIECE_BYTES = 512 << 10 };

static double energy_of(const double *values, int64_t count, double scale) {
  double energy = 0;
#pragma omp simd reduction(+ : energy)
  for (int64_t i = 0; i < count; i++) energy += (values[i] * scale) * (values[i] * scale);
  return energy;
}

double normalize(const double *numbers, int64_t length, int given, int parts, Precision precision,
                 void *row) {
  double energy = energy_of(numbers, length * given, 1), rescue = 1;
  // The squares of very large or very small numbers leave the range of a double.
  if (energy > 0x1p900 || energy < 0x1p-900)
    energy = energy_of(numbers, length * given, rescue = energy > 1 ? 0x1p-600 : 0x1p600);
  double scale = energy > 0 ? 1 / sqrt(energy) : 0;
  if (given == parts)
    for (int64_t i = 0; i < length * parts; i++) real_set(precision, row, i, numbers[i] * rescue * scale);
  else
    for (int64_t i = 0; i < length * parts; i++)
      real_set(precision, row, i, i % 2 ? 0 : numbers[i / 2] * rescue * scale);
  return sqrt(energy) / rescue;
}

// A complex atom's second row is i times its first.
static void add_turned_row(const Dictionary *dictionary, Precision precision, void *rows) {
  for (int e = 0; e < dictionary->length; e++)
    real_set(precision, rows, dictionary->stride + e, real_get(precision, rows, e ^ 1) * (e % 2 ? 1 : -1));
}

static Status load_rows(Solver *solver, const Array *array, double *units) {
  SCOPED Arena scratch = {0};
  Dictionary *dictionary = &solver->pursuit.dictionary;
  const int given = array->element.parts;
  const int64_t atom_bytes = (int64_t)real_bytes(solver->precision) * dictionary->parts * dictionary->stride;
  const int64_t piece =
      larger(1, smaller(dictionary->count, smaller((int64_t)solver->job->options.threads * THREAD_PIECE_BYTES,
                                                   solver_room(solver) / 2) /
                                               atom_bytes));
  double *numbers = NEW(&scratch, double, piece * array->columns * given);
  char *rows = NEW(&scratch, char, piece *atom_bytes);
  const Device *device = &solver->job->device;
  // With the back end's own form of them.
  double needed = (device_is_gpu(device) ? 1.5 : 2) * dictionary->count * (double)atom_bytes;
  if (needed > (double)device->memory_bytes)
    return FAIL("this rank's atoms need %.0f MiB, and %s has %.0f; use more ranks, on more devices",
                needed / 0x1p20, device->name, (double)device->memory_bytes / 0x1p20);
  dictionary->rows = arena_allocate(&solver->device_memory, dictionary->count, atom_bytes);
  TRY(arena_status(&scratch));
  TRY(arena_status(&solver->device_memory));
  for (int64_t done = 0; done < dictionary->count; done += piece) {
    int64_t count = smaller(piece, dictionary->count - done), first = dictionary->first + done;
    TRY(array_read(array, first, count, numbers));
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
      double length = normalize(numbers + i * array->columns * given, array->columns, given,
                                dictionary->parts, solver->precision, rows + i * atom_bytes);
      if (dictionary->parts == 2) add_turned_row(dictionary, solver->precision, rows + i * atom_bytes);
      units[first + i] = length > 0 ? 1 / length : 0;
    }
    device_upload(&solver->job->device, dictionary->rows, done * atom_bytes, rows, count * atom_bytes);
  }
  return NULL;
}

Status atoms_load(Solver *solver, const Array *array, double *units) {
  Comm *comm = &solver->job->comm;
  Pursuit *pursuit = &solver->pursuit;
  Dictionary *dictionary = &pursuit->dictionary;
  int64_t bytes =
      array->rows * (int64_t)real_bytes(solver->precision) * dictionary->parts * dictionary->stride;
  int64_t is_shared = bytes > (solver->memory_limit >= 0 ? solver->memory_limit : solver_room(solver)) &&
                      array->rows >= comm->size;
  TRY(comm_reduce_integers(comm, &is_shared, 1, COMM_MAX));
  if (!is_shared) return load_rows(solver, array, units);
  int64_t *bounds = NULL;
  TRY(bounds_even(&solver->memory, array->rows, comm->size, &bounds));
  pursuit->rank = comm->rank;
  pursuit->ranks = comm->size;
  dictionary->first = (int32_t)bounds[comm->rank];
  dictionary->count = (int32_t)(bounds[comm->rank + 1] - bounds[comm->rank]);
  TRY(load_rows(solver, array, units));
  return comm_share(comm, units, bounds, sizeof *units);
}

Status atoms_demodulate(Solver *solver, const Demodulator *demodulator, const Outlook *outlook,
                        double *units) {
  Dictionary *dictionary = &solver->pursuit.dictionary;
  Arena *arena = &solver->device_memory;
  const size_t real = real_bytes(solver->precision);
  const int32_t frame = demodulator->frame;
  void *cosines = cosines_make(&solver->memory, solver->precision, frame),
       *scales = arena_allocate(&solver->memory, frame, real);
  TRY(arena_status(&solver->memory));
  TRY(demodulator_scales(demodulator, units));
  for (int32_t atom = 0; atom < frame; atom++) {
    real_set(solver->precision, scales, atom, units[atom]);
    units[atom] *= wave_length(demodulator, atom);
  }
  dictionary->demodulator = *demodulator;
  dictionary->demodulator.chips = device_view(arena, demodulator->chips, frame, sizeof(int8_t));
  dictionary->demodulator.cosines = device_view(arena, cosines, 4 * frame, real);
  dictionary->scales = device_view(arena, scales, frame, real);
  // A back end keeps a second form of the rows.
  int64_t reals = (int64_t)frame * dictionary->parts * dictionary->stride;
  if (reals * (int64_t)real <= outlook->room / 2 && !solver->kernels->prefers_transform(dictionary, outlook))
    dictionary->rows = arena_allocate(arena, reals, real);
  TRY(arena_status(arena));
  if (dictionary->rows) solver->kernels->draw(&solver->job->device, dictionary, 1, 0, 0);
  return NULL;
}
