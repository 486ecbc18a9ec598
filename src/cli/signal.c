#include "cli/signal.h"

#include "io/recordings/recording.h"
#include "signal/demodulator.h"

const Option PURSUIT_OPTIONS[] = {
    {"solver", OPTION_CHOICE, SIGNAL(settings.method), NULL, "Orthogonal or plain matching pursuit", "omp",
     .choices = (const char *const[]){"omp", "mp", NULL}},
    {"max-iterations", OPTION_INTEGER, SIGNAL(settings.max_iterations), "N",
     "The most steps of MP for a signal", "3000", .lowest = 1, .highest = 1e7},
    {"precision", OPTION_CHOICE, SIGNAL(settings.precision), NULL,
     "Of the arithmetic; double is for ill-conditioned dictionaries", "single",
     .choices = (const char *const[]){"single", "double", NULL}},
    {"basis", OPTION_CHOICE, SIGNAL(basis), NULL,
     "Where the demodulator's frames are sparse (default fourier)",
     .choices = (const char *const[]){"fourier", "dct", NULL}},
    {0}};

const Option DEMODULATOR_OPTIONS[] = {
    {"frame", OPTION_INTEGER, SIGNAL(frame), "W", "Samples in a frame", .lowest = 1, .highest = FRAME_LIMIT},
    {"rate", OPTION_INTEGER, SIGNAL(rate), "R", "Measurements of a frame", .lowest = 1,
     .highest = FRAME_LIMIT},
    {"channels", OPTION_INTEGER, SIGNAL(channels), "N", "Channels of a raw stream (default 1)", .lowest = 1,
     .highest = CHANNEL_LIMIT},
    {"complex", OPTION_FLAG, SIGNAL(is_complex),
     .help = "A raw stream has pairs of real and imaginary parts"},
    {"sample-rate", OPTION_NUMBER, SIGNAL(sample_rate), "HZ", "Samples a second, for input that does not say",
     .lowest = 1e-9, .highest = 1e15},
    {0}};

Status signal_demodulator(const Call *call, Demodulator *demodulator) {
  const SignalArguments *arguments = signal_arguments(call);
  if (arguments->frame < 0 || arguments->rate < 0) return REFUSE("give the demodulator's --frame and --rate");
  if (arguments->rate > arguments->frame)
    return REFUSE("--rate %d is above --frame %d; it counts the measurements of one frame", arguments->rate,
                  arguments->frame);
  *demodulator = (Demodulator){arguments->frame, arguments->rate, (Basis)larger(0, arguments->basis),
                               .parts = arguments->is_complex ? 2 : 1};
  return NULL;
}

Status signal_check_raw_options(const Call *call, bool is_raw_input) {
  const SignalArguments *arguments = signal_arguments(call);
  if (is_raw_input && call->job->comm.size > 1)
    return REFUSE("a raw stream is read by one rank; start it without a launcher");
  if (!is_raw_input && (arguments->channels > 0 || arguments->is_complex))
    return REFUSE("--channels and --complex describe raw streams, and %s says what it holds",
                  call->operands[0]);
  return NULL;
}

Status signal_check_report(const Call *call) {
  const char *report = call->arguments->report;
  if (call->output.path || !report || (strcmp(report, "-") != 0 && strcmp(report, "/dev/stdout") != 0))
    return NULL;
  return REFUSE("standard output carries the samples; give --report a file");
}
