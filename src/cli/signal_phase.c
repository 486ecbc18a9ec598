#include <math.h>
#include <stdlib.h>

#include "cli/signal.h"
#include "io/plot.h"
#include "io/table.h"
#include "signal/demodulator.h"
#include "signal/phase.h"

enum { POINT_LIMIT = 100000 };

static const Option OPTIONS[] = {
    {"output", OPTION_TEXT, COMMON(output), "FILE",
     "A .tsv or .csv table, or an .svg plot (default: standard output)", .letter = 'o'},
    {"atoms", OPTION_TEXT, SIGNAL(atoms), "LIST", "Numbers and ranges FIRST:LAST:STEP, separated by commas",
     .initial = "256"},
    {"measurements", OPTION_TEXT, SIGNAL(measurements), "LIST", "As for --atoms", .initial = "25:250:25"},
    {"sparsity", OPTION_TEXT, SIGNAL(sparsities), "LIST", "As for --atoms", .initial = "4,12,20"},
    {"trials", OPTION_INTEGER, SIGNAL(trials), "N", "Trials for each point", "1000", .lowest = 1,
     .highest = INT32_MAX},
    {"matrix", OPTION_CHOICE, SIGNAL(matrix), NULL, "What each trial measures with", "gaussian",
     .choices = (const char *const[]){"gaussian", "demodulator", NULL}},
    {"noise", OPTION_NUMBER, SIGNAL(noise), "DB", "Add white noise, this far below the signal",
     .lowest = -100, .highest = 400},
    {0}};

// The points go by atoms, then sparsity, then measurements.
enum { ATOMS, SPARSITY, MEASUREMENTS, AXES };
static const char *const AXIS_NAMES[AXES] = {"atoms", "sparsity", "measurements"};

typedef struct {
  Experiment experiment;
  Numbers axes[AXES];
  Point *points;
  int count;
} Study;

static int compare_numbers(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The numbers end up in rising order.
static Status read_axis(Arena *arena, const char *name, const char *text, Numbers *axis) {
  *axis = (Numbers){NEW(arena, double, POINT_LIMIT), 0};
  TRY(arena_status(arena));
  const char *at = text;
  for (char *end = NULL; !end || *end; at = end + 1) {
    long first = strtol(at, &end, 10), last = first, step = 1;
    if (*end == ':') last = strtol(end + 1, &end, 10);
    if (*end == ':') step = strtol(end + 1, &end, 10);
    if (first < 1 || last < first || last > FRAME_LIMIT || step < 1 || step > FRAME_LIMIT ||
        (*end && *end != ','))
      return REFUSE("--%s takes numbers from 1 to %d and ranges, such as 4,12 or 25:250:25; not \"%s\"", name,
                    FRAME_LIMIT, text);
    if (axis->count + (last - first) / step >= POINT_LIMIT)
      return REFUSE("--%s lists more than %d numbers", name, POINT_LIMIT);
    for (long number = first; number <= last; number += step) axis->numbers[axis->count++] = (double)number;
  }
  qsort(axis->numbers, axis->count, sizeof(double), compare_numbers);
  return NULL;
}

static Status list_points(Call *call, Study *study) {
  const SignalArguments *arguments = signal_arguments(call);
  const char *texts[AXES] = {arguments->atoms, arguments->sparsities, arguments->measurements};
  const Numbers *axes = study->axes;
  int64_t count = 1;
  for (int axis = 0; axis < AXES; axis++) {
    TRY(read_axis(&call->memory, AXIS_NAMES[axis], texts[axis], &study->axes[axis]));
    count *= axes[axis].count;
  }
  if (count > POINT_LIMIT) return REFUSE("the lists make more than %d points", POINT_LIMIT);
  study->points = NEW(&call->memory, Point, count);
  TRY(arena_status(&call->memory));
  for (int a = 0; a < axes[ATOMS].count; a++)
    for (int s = 0; s < axes[SPARSITY].count; s++)
      for (int m = 0; m < axes[MEASUREMENTS].count; m++) {
        Point point = {(int32_t)axes[ATOMS].numbers[a], (int32_t)axes[MEASUREMENTS].numbers[m],
                       .sparsity = (int32_t)axes[SPARSITY].numbers[s]};
        if (point.sparsity > point.atoms)
          return REFUSE("--sparsity %d is above --atoms %d", point.sparsity, point.atoms);
        if (study->experiment.matrix == MATRIX_DEMODULATOR && point.measurements > point.atoms)
          return REFUSE("the demodulator cannot take %d measurements of %d atoms", point.measurements,
                        point.atoms);
        study->points[study->count++] = point;
      }
  return NULL;
}

static void write_point(Line *line, int64_t index, const void *context) {
  const Study *study = context;
  const Point *point = &study->points[index];
  double trials = (double)study->experiment.trials;
  const double cells[] = {point->atoms,
                          point->measurements,
                          point->sparsity,
                          trials,
                          (double)point->successes,
                          (double)point->successes / trials,
                          (double)point->iterations / trials};
  for (int i = 0; i < LENGTH(cells); i++) line_double(line, cells[i]);
  line_float(line, (float)point->seconds);
}

// The longest list runs along the plot, and each combination of the other two is a curve.
static Status plot_points(Call *call, const Study *study) {
  const Numbers *axes = study->axes;
  int along = MEASUREMENTS;
  for (int axis = SPARSITY; axis >= ATOMS; axis--)
    if (axes[axis].count > axes[along].count) along = axis;
  const int steps[AXES] = {axes[SPARSITY].count * axes[MEASUREMENTS].count, axes[MEASUREMENTS].count, 1};
  const int outer = along == ATOMS ? SPARSITY : ATOMS,
            inner = along == MEASUREMENTS ? SPARSITY : MEASUREMENTS;
  const int length = axes[along].count, curve_count = axes[outer].count * axes[inner].count;
  Curve *curves = NEW(&call->memory, Curve, curve_count);
  double *shares = NEW(&call->memory, double, study->count);
  TRY(arena_status(&call->memory));
  for (int c = 0; c < curve_count; c++) {
    int i = c / axes[inner].count, j = c % axes[inner].count;
    curves[c] = (Curve){arena_format(&call->memory, "%s %.0f, %s %.0f", AXIS_NAMES[outer],
                                     axes[outer].numbers[i], AXIS_NAMES[inner], axes[inner].numbers[j]),
                        shares + c * length};
    for (int k = 0; k < length; k++)
      shares[c * length + k] =
          (double)study->points[i * steps[outer] + j * steps[inner] + k * steps[along]].successes /
          (double)study->experiment.trials;
  }
  const char *title =
      arena_format(&call->memory, "%s with %s, %lld trials",
                   study->experiment.settings.method == PURSUIT_MP ? "MP" : "OMP",
                   study->experiment.matrix == MATRIX_GAUSSIAN ? "Gaussian matrices" : "the demodulator",
                   (long long)study->experiment.trials);
  TRY(arena_status(&call->memory));
  return plot_write(&call->output, &(Plot){title, AXIS_NAMES[along], "rate of recovery", axes[along].numbers,
                                           length, curves, curve_count});
}

static Status measure_points(Call *call, Study *study) {
  Job *job = call->job;
  double successes = 0;
  TRY(call_open_checkpoint(call, NULL));
  TRY(phase_measure(&call->checkpoint, &study->experiment, study->points, study->count));
  for (int i = 0; i < study->count; i++) successes += (double)study->points[i].successes;
  json_set_number(job->report.result, "points", study->count);
  json_set_number(job->report.result, "trials", (double)study->experiment.trials * study->count);
  json_set_number(job->report.result, "successes", successes);
  return NULL;
}

static Status run(Call *call) {
  static const Output standard = {.is_direct = true};
  const SignalArguments *arguments = signal_arguments(call);
  Comm *comm = &call->job->comm;
  Study study = {.experiment = {arguments->settings, (MatrixKind)arguments->matrix,
                                (Basis)larger(0, arguments->basis), arguments->noise, arguments->trials,
                                arguments->common.memory}};
  if (arguments->basis >= 0 && arguments->matrix != MATRIX_DEMODULATOR)
    return REFUSE("--basis needs --matrix demodulator");
  if (has_extension(call->output.path, ".png") || has_extension(call->output.path, ".pdf"))
    return REFUSE("cannot write %s: a plot is written as .svg", call->output.path);
  TRY(call_check_table(call));
  TRY(list_points(call, &study));
  TRY(measure_points(call, &study));
  job_phase(call->job, "write");
  bool plots = has_extension(call->output.path, ".svg");
  if (plots && comm->rank == 0) TRY(plot_points(call, &study));
  return table_write(comm, plots ? &standard : &call->output,
                     "atoms\tmeasurements\tsparsity\ttrials\tsuccesses\trate\tmean_iterations\tseconds",
                     comm->rank == 0 ? study.count : 0, write_point, &study);
}

const Command signal_phase_command = {
    "signal phase",
    {NULL,
     "Measure how often planted signals are recovered",
     "lode signal phase --atoms 256 --measurements 25:250:25 --sparsity 4,12,20 --trials 1000",
     {OPTIONS, PURSUIT_OPTIONS, MEMORY_OPTIONS, CHECKPOINT_OPTIONS, RUN_OPTIONS}},
    0,
    0,
    run,
    sizeof(SignalArguments)};
