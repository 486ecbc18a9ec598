#include "signal/results.h"

#include <math.h>

#include "io/checkpoint/records.h"

// Within a core's second cache.
enum { THREAD_PIECE_BYTES = 512 << 10 };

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

static Status recall(Results *results, const Checkpoint *checkpoint) {
  results->signals = results->earlier_signals = (int64_t)json_number(checkpoint->notes, "signals");
  if (results->job->comm.rank != 0) return NULL;
  return record_recall(&checkpoint->source, "figures", &results->figures, sizeof results->figures);
}

Status signal_results_open(Results *results, Checkpoint *checkpoint, const Problem *problem,
                           const ResultsOptions *options) {
  Job *job = checkpoint->job;
  Output *output = options->output;
  bool is_sampled = problem->demodulator.frame;
  bool writes_recording = output && is_sampled && !names_sparse_codes(output->path);
  int64_t piece_bytes = (int64_t)job->options.threads * THREAD_PIECE_BYTES;
  *results = (Results){
      job, problem, options->memory_limit < 0 ? piece_bytes : smaller(piece_bytes, options->memory_limit / 4),
      .restores = writes_recording || (is_sampled && options->reference),
      .has_reference = options->reference};
  if (checkpoint->is_resumed) TRY(recall(results, checkpoint));
  if (options->reference && !is_sampled)
    TRY(open_planted(results, options->reference, &options->reference_options));
  results->restorer = (Restorer){problem, results->piece_bytes, .energies = &results->figures.energies};
  if (results->restores && job->comm.rank == 0)
    TRY(restorer_open(&results->restorer, checkpoint, results->signals, writes_recording ? output : NULL,
                      options->reference));
  TRY(comm_agree(&job->comm, NULL));
  results->writes_codes = output && !writes_recording;
  results->codes = (CodesFile){&job->comm, problem->signals, problem->shape.count, problem->shape.parts,
                               .precision = problem->form.precision};
  return results->writes_codes ? codes_file_open(&results->codes, output, checkpoint) : NULL;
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
  results->figures.energies.reference += energy;
  results->figures.energies.error += error;
  results->figures.exact_supports += (double)exact;
  return NULL;
}

Status signal_results_take(Results *results, int64_t signals, const Codes *codes) {
  Comm *comm = &results->job->comm;
  Figures *figures = &results->figures;
  results->signals += signals;
  figures->atoms += (double)codes->offsets[codes->count];
  for (int64_t i = 0; i < codes->count; i++) {
    figures->iterations += codes->iterations[i];
    figures->unconverged += !codes->converged[i];
    figures->max_residual = fmax(figures->max_residual, codes->residuals[i]);
  }
  if (results->writes_codes) TRY(codes_file_append(&results->codes, codes));
  if (results->planted.path) TRY(compare_codes(results, codes));
  for (int rank = 0; results->restores && rank < comm->size; rank++) {
    SCOPED Arena received = {0};
    Codes passed = *codes;
    TRY(codes_pass(comm, &received, rank, &passed));
    if (comm->rank == 0) TRY(restorer_take(&results->restorer, &passed));
  }
  return NULL;
}

static Status add_up(const Results *results, Figures *all) {
  Comm *comm = &results->job->comm;
  *all = results->figures;
  TRY(comm_reduce_doubles(comm, (double *)all, offsetof(Figures, max_residual) / sizeof(double), COMM_SUM));
  return comm_reduce_doubles(comm, &all->max_residual, 1, COMM_MAX);
}

Status signal_results_save(void *context, Store *store, Arena *arena, cJSON *notes) {
  Results *results = context;
  Figures all;
  json_set_number(notes, "signals", (double)results->signals);
  TRY(add_up(results, &all));
  TRY(records_store_once(store, arena, "figures", &all, 1, sizeof all));
  return results->writes_codes ? codes_file_save(&results->codes, store, arena) : NULL;
}

Status signal_results_finish(Results *results, Checkpoint *checkpoint) {
  Comm *comm = &results->job->comm;
  for (bool is_done = !results->restores; !is_done;) {
    if (comm->rank == 0) TRY(restorer_catch_up(&results->restorer, &is_done));
    int64_t agreed[] = {is_done, watch_signal(comm->watch)};
    TRY(comm_reduce_integers(comm, agreed, LENGTH(agreed), COMM_MAX));
    // The next run would have to start this again, so the time limit does not stop it.
    if (!(is_done = agreed[0]) && agreed[1]) TRY(checkpoint_step(checkpoint, signal_results_save, results));
  }
  return NULL;
}

// A perfect match counts as what a double can tell, so that the figure stays a number.
static double decibels(double energy, double error) {
  const double finest = 0x1p-106;
  return -10 * log10(error > 0 ? fmax(finest, error / energy) : finest);
}

static Status report(Results *results) {
  cJSON *result = results->job->report.result;
  Figures all;
  TRY(add_up(results, &all));
  double signals = (double)larger(1, results->signals);
  json_set_number(result, "signals", (double)results->signals);
  json_set_number(result, "mean_atoms", all.atoms / signals);
  json_set_number(result, "mean_iterations", all.iterations / signals);
  json_set_number(result, "max_residual", all.max_residual);
  json_set_number(result, "not_converged", all.unconverged);
  if (results->has_reference)
    json_set_number(result, "snr_db", decibels(all.energies.reference, all.energies.error));
  if (results->planted.path) json_set_number(result, "exact_supports", all.exact_supports / signals);
  if (all.unconverged > 0)
    job_say(results->job, "%.0f signals did not converge within --max-iterations", all.unconverged);
  return NULL;
}

Status signal_results_close(Results *results, Status status) {
  Job *job = results->job;
  status = comm_agree(&job->comm, status ? status : report(results));
  if (results->writes_codes)
    status = codes_file_close(&results->codes, results->signals, job->report.options, status);
  array_close(&results->planted);
  return restorer_close(&results->restorer, status);
}
