// Replays each back end's pursuits in double precision, along every path through the kernels.
#include <math.h>

#include "signal/atoms.h"
#include "signal/demodulator.h"
#include "support/harness.h"

typedef struct {
  int atoms, measurements, parts, signals, sparsity;
  bool is_coherent;  // Neighbouring atoms are so alike that half precision cannot tell them apart.
} Shape;

// Between them: crews of blocks, quads with one to four slices, and the screen with ragged tiles.
static const Shape SHAPES[] = {
    {700, 50, 1, 3, 9, false},   {5, 3, 1, 150, 2, false},    {256, 64, 1, 200, 8, false},
    {130, 41, 2, 150, 4, false}, {300, 120, 1, 140, 5, true}, {333, 150, 1, 137, 12, false},
    {150, 70, 2, 134, 6, true},  {90, 600, 1, 2, 40, false},  {40, 30, 2, 1, 7, false}};
static const int CASES[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 0};
enum { MP_STEPS = 20 };

typedef struct {
  Bench *bench;
  Shape shape;
  Job job;
  Solver solver;
  SignalKernels kernels;
  double *rows, *signals;  // Padded as on the device.
} Case;

static bool decline(Device *device, const Pursuit *pursuit) { return false; }

static double product(const double *a, const double *b, int length) {
  double sum = 0;
  for (int e = 0; e < length; e++) sum += a[e] * b[e];
  return sum;
}

static void add_scaled(double *to, double factor, const double *row, int length) {
  for (int e = 0; e < length; e++) to[e] += factor * row[e];
}

static void open_case(Case *test, Method method) {
  Settings settings = {method, method == PURSUIT_OMP ? test->shape.sparsity : -1, NAN, MP_STEPS,
                       test->bench->precision};
  Dictionary shape = dictionary_shape(test->shape.atoms, test->shape.measurements, test->shape.parts);
  test->job = (Job){.comm = {.size = 1}, .device = *test->bench->device};
  solver_open(&test->solver, &test->job, &settings, &shape, settings.precision, -1);
  test->kernels = *test->solver.kernels;
  test->solver.kernels = &test->kernels;
  test->rows = NEW(&test->bench->host, double, shape.count *shape.parts *shape.stride);
  test->signals = NEW(&test->bench->host, double, test->shape.signals *shape.stride);
}

// Scales an atom's first row to length 1, and makes its second.
static void finish_atom(const Dictionary *shape, double *row) {
  normalize(row, shape->length, 1, 1, PRECISION_DOUBLE, row);
  for (int e = 0; shape->parts == 2 && e < shape->length; e++)
    row[shape->stride + e] = e % 2 ? row[e - 1] : -row[e + 1];
}

static void store_random_atoms(Case *test) {
  Dictionary *shape = &test->solver.pursuit.dictionary;
  const int pitch = shape->parts * shape->stride;
  for (int atom = 0; atom < shape->count; atom++) {
    double *row = test->rows + atom * pitch;
    bool copies = test->shape.is_coherent && atom % 5;
    for (int e = 0; e < shape->length; e++)
      row[e] = uniform(test->bench, -1, 1) * (copies ? 3e-4 : 1) + (copies ? row[e - pitch] : 0);
    finish_atom(shape, row);
  }
  shape->rows = reals_to_device(test->bench, test->rows, shape->count * pitch);
  test->job.device = *test->bench->device;
}

static double correlation(const Case *test, int atom, const double *residual) {
  const Dictionary *shape = &test->solver.pursuit.dictionary;
  const double *row = test->rows + atom * shape->parts * shape->stride;
  return hypot(product(row, residual, shape->length),
               shape->parts == 2 ? product(row + shape->stride, residual, shape->length) : 0);
}

// The best atom among the `count` of `support`, which has to be the best of all but for rounding.
static int check_choice(const Case *test, const int32_t *support, int count, const double *residual) {
  int best = support[0];
  for (int i = 1; i < count; i++)
    if (correlation(test, support[i], residual) > correlation(test, best, residual)) best = support[i];
  double highest = 0;
  for (int atom = 0; atom < test->shape.atoms; atom++)
    highest = fmax(highest, correlation(test, atom, residual));
  assert_near(test->bench, correlation(test, best, residual), highest, rounding(test->bench) / 20);
  return best;
}

static void check_signal(const Case *test, int signal) {
  SCOPED Arena scratch = {0};
  const Solver *solver = &test->solver;
  const Dictionary *shape = &solver->pursuit.dictionary;
  const int length = shape->length, parts = shape->parts;
  const int32_t *support = solver->support + signal * solver->pursuit.capacity;
  const Standing standing = solver->standings[signal];
  const bool is_omp = solver->pursuit.method == PURSUIT_OMP;
  double *residual = NEW(&scratch, double, length),
         *basis = NEW(&scratch, double, (standing.iterations * parts + 1) * length);
  add_scaled(residual, 1, test->signals + signal * shape->stride, length);
  assert_true(standing.iterations == (is_omp ? test->shape.sparsity : MP_STEPS) || standing.energy < 1e-6);
  for (int step = 0; step < standing.iterations; step++) {
    int atom = is_omp ? check_choice(test, support + step, 1, residual)
                      : check_choice(test, support, standing.atoms, residual);
    for (int part = 0; part < parts; part++) {
      double *direction = basis + (step * parts + part) * length;
      add_scaled(direction, 1, test->rows + (atom * parts + part) * shape->stride, length);
      for (const double *earlier = basis; is_omp && earlier < direction; earlier += length)
        add_scaled(direction, -product(earlier, direction, length), earlier, length);
      normalize(direction, length, 1, 1, PRECISION_DOUBLE, direction);
      add_scaled(residual, -product(direction, residual, length), direction, length);
    }
  }
  // Among twins, rounding decides which one MP takes again, and the replay cannot know.
  double tolerance = !is_omp && test->shape.is_coherent ? 1e-3 : rounding(test->bench);
  assert_near(test->bench, standing.energy, product(residual, residual, length), fmax(1e-7, tolerance));
  for (int i = 0; i < standing.atoms * parts; i++)
    add_scaled(residual,
               real_get(solver->precision, solver->weights, signal * weight_count(&solver->pursuit) + i),
               test->rows + (support[i / parts] * parts + i % parts) * shape->stride, length);
  for (int e = 0; e < length; e++)
    assert_near(test->bench, residual[e], test->signals[signal * shape->stride + e], tolerance);
}

static void poison(Case *test, void *buffer, int64_t reals) {
  size_t bytes = reals * real_bytes(test->solver.precision);
  device_upload(&test->job.device, buffer, 0,
                memset(arena_allocate(&test->bench->host, 1, bytes), 0xff, bytes), bytes);
}

static void run_case(Case *test, int64_t room) {
  Solver *solver = &test->solver;
  Pursuit *pursuit = &solver->pursuit;
  const int stride = pursuit->dictionary.stride, count = test->shape.signals;
  test->kernels.prepare(&test->job.device, &pursuit->dictionary,
                        &(Outlook){1e9, 4, count, pursuit->method, .room = room});
  assert_ok(solver_allocate(solver, count));
  poison(test, pursuit->weights, count * weight_count(pursuit));
  poison(test, pursuit->factors, count * factor_count(pursuit));
  for (int signal = 0; signal < count; signal++) {
    double *row = test->signals + signal * stride;
    for (int e = 0; e < pursuit->dictionary.length; e++) row[e] = uniform(test->bench, -1, 1);
    normalize(row, stride, 1, 1, PRECISION_DOUBLE, row);
    for (int e = 0; e < stride; e++) real_set(solver->precision, solver->rows, signal * stride + e, row[e]);
    solver->standings[signal] = solver_start(solver, signal == 1 ? 1 : 0);
  }
  assert_ok(solver_upload(solver, count));
  assert_ok(solver_run(solver));
  assert_ok(solver_download(solver));
  // The second signal was done from the start. The replay is slow, so it takes a sample that includes the
  // last.
  if (count > 1) assert_int_equal(solver->standings[1].atoms, 0);
  for (int signal = count - 1; signal >= 0; signal -= 1 + count / 24)
    if (signal != 1) check_signal(test, signal);
  solver_close(solver);
  *test->bench->device = test->job.device;
}

static void check_stored(Bench *bench, int number) {
  for (Method method = PURSUIT_OMP; method <= PURSUIT_MP; method++)
    for (int variant = 0; variant < 4; variant++) {
      bool fused = variant & 1, with_gram = variant & 2;
      Case test = {bench, .shape = SHAPES[number - 1]};
      open_case(&test, method);
      store_random_atoms(&test);
      if (!fused) test.kernels.pursue = decline;
      run_case(&test, with_gram ? INT32_MAX : 0);
    }
}

// The atoms by their definition: the measurements of each basis vector.
static void define_waves(const Case *test, const Demodulator *demodulator) {
  const Dictionary *shape = &test->solver.pursuit.dictionary;
  const int frame = demodulator->frame, parts = demodulator->parts;
  double *wave = NEW(&test->bench->host, double, frame *parts);
  for (int atom = 0; atom < frame; atom++) {
    for (int t = 0; t < frame; t++) {
      int frequency = parts == 2 ? atom : (atom + 1) / 2;
      double angle = demodulator->basis == BASIS_DCT ? M_PI * atom * (t + 0.5) / frame
                                                     : 2 * M_PI * frequency * t / frame;
      bool is_sine = demodulator->basis == BASIS_FOURIER && parts == 1 && atom > 0 && atom % 2 == 0;
      wave[t * parts] = is_sine ? sin(angle) : cos(angle);
      if (is_exponential(demodulator)) wave[2 * t + 1] = sin(angle);
    }
    demodulate(demodulator, wave, parts, test->rows + atom * parts * shape->stride);
    finish_atom(shape, test->rows + atom * parts * shape->stride);
  }
}

static bool always(const Dictionary *dictionary, const Outlook *outlook) { return true; }
static bool never(const Dictionary *dictionary, const Outlook *outlook) { return false; }

static void check_demodulator(Bench *bench, int frame) {
  for (int variant = 0; variant < 16; variant++) {
    int8_t *chips = NEW(&bench->host, int8_t, frame);
    Demodulator demodulator = {frame, 28, variant & 1 ? BASIS_DCT : BASIS_FOURIER, variant & 2 ? 2 : 1,
                               .chips = chips};
    Case test = {bench, .shape = {frame, demodulator.rate, demodulator.parts, 5, 6, false}};
    chips_draw(variant, 0, frame, chips);
    open_case(&test, variant & 4 ? PURSUIT_MP : PURSUIT_OMP);
    define_waves(&test, &demodulator);
    test.kernels.prefers_transform = variant & 8 ? always : never;
    assert_ok(atoms_demodulate(&test.solver, &demodulator, &(Outlook){.room = INT32_MAX},
                               NEW(&bench->host, double, frame)));
    assert_true(!test.solver.pursuit.dictionary.rows == !!(variant & 8));
    run_case(&test, 0);
  }
}

static void stored_dictionaries(void **state) { on_every_backend(check_stored, CASES); }
static void demodulators(void **state) { on_every_backend(check_demodulator, (const int[]){112, 75, 0}); }

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(stored_dictionaries), cmocka_unit_test(demodulators)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
