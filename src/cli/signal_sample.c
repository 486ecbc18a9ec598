#include <math.h>

#include "cli/signal.h"
#include "io/recordings/sigmf.h"
#include "signal/sampled.h"

static const Option OPTIONS[] = {{"output", OPTION_TEXT, COMMON(output), "FILE",
                                  "An .h5 file, or - or .f32 for raw float32", .letter = 'o'},
                                 {0}};

static Status check_output(const Call *call) {
  const char *path = call->output.path;
  if (!call->arguments->output && strcmp(call->operands[0], "-") != 0)
    return REFUSE("name an .h5 file with -o, or give -o - for raw float32");
  if (is_raw(path) || call->output.is_direct) return signal_check_report(call);
  if (is_sigmf(path) || has_extension(path, ".wav") || has_extension(path, ".flac") ||
      has_extension(path, ".npy"))
    return REFUSE("cannot write %s: measurements are written as .h5, or as raw float32", path);
  return call_check_hdf5(call);
}

// Sampling is no more work than reading, so one rank's threads do it.
static Status sample(Call *call, Demodulator *demodulator) {
  const SignalArguments *arguments = signal_arguments(call);
  SCOPED_RECORDING Recording recording = {0};
  TRY(recording_open(&recording, call->operands[0], (int)larger(1, arguments->channels), demodulator->parts));
  if (!isnan(arguments->sample_rate)) recording.form.rate = arguments->sample_rate;
  int8_t *chips = NEW(&call->memory, int8_t, demodulator->frame);
  TRY(arena_status(&call->memory));
  chips_draw(call->job->options.seed, 0, demodulator->frame, chips);
  demodulator->chips = chips;
  demodulator->parts = recording.form.parts;
  return sample_recording(call->job, &recording, demodulator, &call->output, arguments->common.memory);
}

static Status run(Call *call) {
  Demodulator demodulator = {0};
  TRY(signal_demodulator(call, &demodulator));
  TRY(signal_check_raw_options(call, is_raw(call->operands[0])));
  TRY(check_output(call));
  job_phase(call->job, "sample");
  if (call->job->comm.rank == 0) TRY(sample(call, &demodulator));
  return call->output.is_direct ? NULL : call_print_result(call, NULL);
}

const Command signal_sample_command = {"signal sample",
                                       {"RECORDING",
                                        "Measure a recording through the random demodulator",
                                        "lode signal sample note.wav --frame 1024 --rate 256 -o sampled.h5",
                                        {OPTIONS, DEMODULATOR_OPTIONS, MEMORY_OPTIONS, RUN_OPTIONS}},
                                       1,
                                       1,
                                       run,
                                       sizeof(SignalArguments)};
