#include <math.h>
#include <sys/stat.h>

#include "cli/signal.h"
#include "io/recordings/sigmf.h"
#include "signal/recover.h"
#include "signal/sampled.h"

static const Option OPTIONS[] = {
    {"output", OPTION_TEXT, COMMON(output), "FILE",
     "Coefficients as .npy, .h5, .tsv or .csv; a sampled recording as .wav, .flac, .sigmf-meta, .npy, .f32 "
     "or -",
     .letter = 'o'},
    {"dictionary", OPTION_INPUT, SIGNAL(dictionary), "FILE", .help = "The atoms, as the columns of a matrix"},
    {"sparsity", OPTION_INTEGER, SIGNAL(settings.sparsity), "K", "Stop at this many atoms", .lowest = 1,
     .highest = INT32_MAX},
    {"residual", OPTION_NUMBER, SIGNAL(settings.residual), "EPS",
     "Stop when the residual's norm is at most this", .lowest = 0, .highest = 1e308},
    {"reference", OPTION_INPUT, SIGNAL(reference), "FILE",
     .help = "Compare with the true coefficients, or the original recording"},
    {0}};

static const Option INPUT_OPTIONS[] = {
    {"dataset", OPTION_TEXT, SIGNAL(dataset), "NAME",
     .help = "The measurements' array in HDF5 (default: measurements, X or the only one)"},
    {"dictionary-dataset", OPTION_TEXT, SIGNAL(dictionary_dataset), "NAME",
     .help = "The dictionary's (default: dictionary, X or the only one)"},
    ENCODING_ROW,
    {"separator", OPTION_TEXT, COMMON(separator), "C",
     .help = "A character, tab or space (default: detected)"},
    {0}};

static bool is_pipe(const char *path) {
  struct stat about;
  return strcmp(path, "-") == 0 || (stat(path, &about) == 0 && S_ISFIFO(about.st_mode));
}

static Status open_with_dictionary(const Call *call, ArrayOptions text, Problem *problem) {
  const SignalArguments *arguments = signal_arguments(call);
  const char *path = call->operands[0];
  if (arguments->frame > 0 || arguments->rate > 0 || arguments->basis >= 0)
    return REFUSE("--frame, --rate and --basis are the demodulator's, and do not go with --dictionary");
  if (call->job->comm.size > 1 && (is_pipe(path) || is_pipe(arguments->dictionary) ||
                                   (arguments->reference && is_pipe(arguments->reference))))
    return REFUSE("every rank reads the input for itself, so it has to be a file");
  return problem_with_dictionary(
      problem, path, &(ArrayOptions){arguments->dataset, MEASUREMENTS_DATASET, text.encoding, text.separator},
      arguments->dictionary,
      &(ArrayOptions){arguments->dictionary_dataset, "dictionary", text.encoding, text.separator});
}

static Status open_problem(const Call *call, ArrayOptions text, Problem *problem) {
  const SignalArguments *arguments = signal_arguments(call);
  const char *path = call->operands[0];
  Demodulator demodulator = {0};
  TRY(signal_check_raw_options(call, !arguments->dictionary && is_raw(path)));
  if (arguments->dictionary) return open_with_dictionary(call, text, problem);
  if (is_raw(path)) {
    TRY(signal_demodulator(call, &demodulator));
    return problem_from_stream(problem, path, demodulator, (int)larger(1, arguments->channels),
                               call->job->options.seed);
  }
  TRY(problem_from_sampled(problem, path, (Basis)larger(0, arguments->basis)));
  demodulator = problem->demodulator;
  if ((arguments->frame > 0 && arguments->frame != demodulator.frame) ||
      (arguments->rate > 0 && arguments->rate != demodulator.rate))
    return REFUSE("%s: it was sampled with --frame %d --rate %d", path, demodulator.frame, demodulator.rate);
  return NULL;
}

static Status check_sparsity(const Settings *settings, const Dictionary *shape) {
  const int measurements = shape->parts == 2 ? shape->length / 2 : shape->length;
  if (settings->method == PURSUIT_MP) return NULL;
  if (settings->sparsity < 0 && isnan(settings->residual))
    return REFUSE("say where to stop, with --sparsity, --residual or both");
  if (settings->sparsity > shape->count)
    return REFUSE("--sparsity %d is above the number of atoms, %d", settings->sparsity, shape->count);
  if (settings->sparsity > measurements)
    return REFUSE("--sparsity %d is above the number of measurements, %d", settings->sparsity, measurements);
  return NULL;
}

// A SigMF recording is two files.
static Status open_checkpoint(Call *call) {
  const SignalArguments *arguments = signal_arguments(call);
  const char *path = call->operands[0], *reference = arguments->reference;
  if (arguments->common.checkpoint.path && !arguments->dictionary && is_raw(path))
    return REFUSE(
        "a raw stream cannot be resumed; for a checkpoint, have `lode signal sample` write a .h5 file");
  Texts inputs = {NEW(&call->memory, const char *, 4), 0};
  TRY(arena_status(&call->memory));
  inputs.texts[inputs.count++] = path;
  if (arguments->dictionary) inputs.texts[inputs.count++] = arguments->dictionary;
  bool is_pair = reference && !arguments->dictionary && is_sigmf(reference);
  for (int i = 0; reference && i <= is_pair; i++)
    inputs.texts[inputs.count++] = is_pair ? sigmf_path(&call->memory, reference, i) : reference;
  TRY(arena_status(&call->memory));
  return call_open_checkpoint(call, &inputs);
}

static Status run(Call *call) {
  const SignalArguments *arguments = signal_arguments(call);
  Job *job = call->job;
  SCOPED_PROBLEM Problem problem = {0};
  TripleOptions reading;
  TRY(call_triple_options(call, VALUES_IGNORED, TIMES_IGNORED, &reading));
  ArrayOptions text = {
      .usual_dataset = "codes", .encoding = reading.encoding, .separator = reading.separator};
  job_expect(job, 0);
  TRY(open_checkpoint(call));
  TRY(open_problem(call, text, &problem));
  TRY(check_sparsity(&arguments->settings, &problem.shape));
  if (!isnan(arguments->sample_rate)) problem.form.rate = arguments->sample_rate;
  // Samples go to standard output only when asked to, or when they come from standard input.
  bool writes = arguments->common.output || arguments->dictionary || strcmp(call->operands[0], "-") == 0;
  if (writes && !arguments->dictionary) TRY(signal_check_report(call));

  Results results;
  Status status = signal_results_open(
      &results, &call->checkpoint, &problem,
      &(ResultsOptions){writes ? &call->output : NULL, arguments->reference, text, arguments->common.memory});
  if (!status)
    status = recover(&call->checkpoint, &problem, &arguments->settings, arguments->common.memory, &results);
  job_phase(job, "write");
  TRY(signal_results_close(&results, status));
  return writes && call->output.is_direct ? NULL : call_print_result(call, NULL);
}

const Command signal_recover_command = {
    "signal recover",
    {"MEASUREMENTS",
     "Recover sparse signals by OMP or MP",
     "lode signal recover measurements.npy --dictionary atoms.npy --sparsity 30 -o codes.npy",
     {OPTIONS, PURSUIT_OPTIONS, DEMODULATOR_OPTIONS, INPUT_OPTIONS, MEMORY_OPTIONS, CHECKPOINT_OPTIONS,
      RUN_OPTIONS}},
    1,
    1,
    run,
    sizeof(SignalArguments)};
