#include "signal/results.h"

#include <math.h>
#include <omp.h>

enum { PIECE_BYTES = 8 << 20 };

static Status open_original(Results *results, const char *path) {
  const Form *form = &results->problem->form, *other = &results->original.form;
  TRY(recording_open(&results->original, path, form->channels, form->parts));
  if (other->channels != form->channels || other->parts != form->parts)
    return REFUSE("%s: it has %d %s channels, and the sampled recording has %d %s", path, other->channels,
                  other->parts == 2 ? "complex" : "real", form->channels,
                  form->parts == 2 ? "complex" : "real");
  if (other->length >= 0 && form->length >= 0 && other->length != form->length)
    return REFUSE("%s: it has %lld samples, and the sampled recording has %lld", path,
                  (long long)other->length, (long long)form->length);
  return NULL;
}

static Status open_planted(Results *results, const char *path, const ArrayOptions *options) {
  const Problem *problem = results->problem;
  Array *planted = &results->planted;
  TRY(array_open(planted, path, options));
  if (planted->dimensions == 1 && problem->signals == 1) array_turn(planted);
  if (planted->rows == problem->signals && planted->columns == problem->shape.count) return NULL;
  return REFUSE("%s: its shape is %lld × %lld, and the coefficients' is %lld × %d", path,
                (long long)planted->rows, (long long)planted->columns, (long long)problem->signals,
                problem->shape.count);
}

Status signal_results_open(Results *results, const Problem *problem, const Output *output,
                           const char *reference, const ArrayOptions *options, int64_t memory_limit) {
  *results = (Results){
      problem, .piece_bytes = memory_limit < 0 ? PIECE_BYTES : smaller(PIECE_BYTES, memory_limit / 4)};
  bool is_sampled = problem->demodulator.frame;
  if (reference)
    TRY(is_sampled ? open_original(results, reference) : open_planted(results, reference, options));
  const char *fault =
      is_sampled ? fft_open(&results->fft, PRECISION_DOUBLE, spectrum_length(&problem->demodulator)) : NULL;
  if (fault) return FAIL("%s", fault);
  if (!output) return NULL;
  results->writes_recording = is_sampled && !names_sparse_codes(output->path);
  if (results->writes_recording) return recorder_open(&results->recorder, output, &problem->form, reference);
  results->writes_codes = true;
  results->codes = (CodesFile){problem->signals, problem->shape.count, problem->shape.parts,
                               .precision = problem->form.precision};
  return codes_file_open(&results->codes, output);
}

// A stream's last frame was filled up, so the original may end sooner.
static Status compare_samples(Results *results, const double *samples, int64_t count, double *original) {
  const Form *form = &results->problem->form;
  int64_t got = 0;
  TRY(recording_read(&results->original, count, count, original, &got));
  for (int64_t i = 0; i < got * form->channels * form->parts; i++) {
    results->reference_energy += original[i] * original[i];
    results->error_energy += (original[i] - samples[i]) * (original[i] - samples[i]);
  }
  return NULL;
}

static Status restore_frames(Results *results, const Codes *codes) {
  SCOPED Arena scratch = {0};
  const Demodulator *demodulator = &results->problem->demodulator;
  const Form *form = &results->problem->form;
  const int64_t channels = form->channels, width = channels * form->parts, frame = demodulator->frame;
  const int64_t piece = smaller(
      codes->count, larger(1, results->piece_bytes / (int64_t)sizeof(double) / frame / width) * channels);
  const int threads = (int)smaller(omp_get_max_threads(), piece);
  double *samples = NEW(&scratch, double, piece *frame * form->parts);
  double *original = results->original.array.path ? NEW(&scratch, double, piece *frame * form->parts) : NULL;
  double *rooms = NEW(&scratch, double, threads *synthesis_room(demodulator));
  TRY(arena_status(&scratch));
  for (int64_t first = 0; first < codes->count; first += piece) {
    int64_t signals = smaller(piece, codes->count - first), count = signals / channels * frame;
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < signals; i++) {
      int64_t at = codes->offsets[first + i];
      synthesize(demodulator, &results->fft, codes->atoms + at, codes->values + at * form->parts,
                 codes->offsets[first + i + 1] - at,
                 rooms + omp_get_thread_num() * synthesis_room(demodulator),
                 samples + i / channels * frame * width + i % channels * form->parts, width);
    }
    if (form->length >= 0) count = smaller(count, form->length - results->samples);
    results->samples += count;
    if (results->writes_recording) TRY(recorder_write(&results->recorder, count, samples));
    if (original) TRY(compare_samples(results, samples, count, original));
  }
  return NULL;
}

static Status compare_codes(Results *results, const Codes *codes) {
  SCOPED Arena scratch = {0};
  const int parts = results->problem->shape.parts, given = results->planted.element.parts;
  const int64_t atoms = results->planted.columns;
  const int64_t piece =
      smaller(codes->count, larger(1, results->piece_bytes / (int64_t)sizeof(double) / atoms / given));
  double *planted = NEW(&scratch, double, piece *atoms *given), energy = 0, error = 0;
  TRY(arena_status(&scratch));
  int64_t exact = 0;
  for (int64_t first = 0; first < codes->count; first += piece) {
    int64_t count = smaller(piece, codes->count - first);
    TRY(array_read(&results->planted, codes->first + first, count, planted));
#pragma omp parallel for reduction(+ : energy, error, exact)
    for (int64_t i = 0; i < count; i++) {
      bool same = true;
      for (int64_t atom = 0, at = codes->offsets[first + i]; atom < atoms; atom++) {
        const double *number = planted + (i * atoms + atom) * given;
        double real = number[0], imaginary = given == 2 ? number[1] : 0;
        bool found = at < codes->offsets[first + i + 1] && codes->atoms[at] == atom;
        same &= found == (real != 0 || imaginary != 0);
        energy += real * real + imaginary * imaginary;
        if (found) real -= codes->values[at * parts];
        if (found && parts == 2) imaginary -= codes->values[at * parts + 1];
        error += real * real + imaginary * imaginary;
        at += found;
      }
      exact += same;
    }
  }
  results->reference_energy += energy;
  results->error_energy += error;
  results->exact_supports += exact;
  return NULL;
}

Status signal_results_take(Results *results, const Codes *codes) {
  if (codes->count == 0) return NULL;
  results->signals += codes->count;
  results->atoms += codes->offsets[codes->count];
  for (int64_t i = 0; i < codes->count; i++) {
    results->iterations += codes->iterations[i];
    results->unconverged += !codes->converged[i];
    results->max_residual = fmax(results->max_residual, codes->residuals[i]);
  }
  if (results->writes_codes) TRY(codes_file_append(&results->codes, codes));
  if (results->planted.path) TRY(compare_codes(results, codes));
  return results->writes_recording || results->original.array.path ? restore_frames(results, codes) : NULL;
}

// A perfect match counts as what a double can tell, so that the figure stays a number.
static double decibels(double energy, double error) {
  const double finest = 0x1p-106;
  return -10 * log10(error > 0 ? fmax(finest, error / energy) : finest);
}

Status signal_results_close(Results *results, Report *report, Status status) {
  double signals = (double)larger(1, results->signals);
  json_set_number(report->result, "signals", (double)results->signals);
  json_set_number(report->result, "mean_atoms", (double)results->atoms / signals);
  json_set_number(report->result, "mean_iterations", (double)results->iterations / signals);
  json_set_number(report->result, "max_residual", results->max_residual);
  json_set_number(report->result, "not_converged", (double)results->unconverged);
  if (results->planted.path || results->original.array.path)
    json_set_number(report->result, "snr_db", decibels(results->reference_energy, results->error_energy));
  if (results->planted.path)
    json_set_number(report->result, "exact_supports", (double)results->exact_supports / signals);
  if (results->writes_codes) status = codes_file_close(&results->codes, report->options, status);
  if (results->writes_recording) status = recorder_close(&results->recorder, status);
  fft_close(&results->fft);
  recording_close(&results->original);
  array_close(&results->planted);
  return status;
}
