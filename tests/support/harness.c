#include "support/harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/cpu/backend.h"
#include "core/random.h"

static void on_device(Device *device, const char *name, void (*check)(Bench *, int), const int *widths) {
  for (Precision precision = PRECISION_SINGLE; precision <= PRECISION_DOUBLE; precision++)
    for (const int *width = widths; *width; width++) {
      Bench bench = {
          .device = device, .precision = precision, .memory = {.device = device}, .random = *width};
      snprintf(bench.label, sizeof bench.label, "%s, %zu-byte reals, width %d", name, real_bytes(precision),
               *width);
      check(&bench, *width);
      assert_ok(device_finish(device));
      arena_free(&bench.memory);
      arena_free(&bench.host);
    }
  device_close(device);
}

void on_every_backend(void (*check)(Bench *bench, int width), const int *widths) {
  Device device;
  unsetenv("LODE_CPU");
  for (int level = (int)cpu_level(); level >= CPU_BASELINE; level--) {
    setenv("LODE_CPU", cpu_level_name((CpuLevel)level), 1);
    device_open_cpu(&device);
    on_device(&device, cpu_level_name(cpu_level()), check, widths);
  }
  Status status = device_open_gpu(&device, "cuda", 0);
  if (status && getenv("LODE_REQUIRE_GPU")) fail_msg("no GPU: %s", status->message);
  if (status) print_message("CUDA is skipped: %s\n", status->message);
  if (!status) on_device(&device, "cuda", check, widths);
  status_free(status);
}

void assert_ok(Status status) {
  if (status) fail_msg("%s", status->message);
}

void check_near(const Bench *bench, double actual, double expected, double tolerance, const char *file,
                int line) {
  if (!(fabs(actual - expected) <= tolerance))
    fail_msg("%s:%d: %s: %.12g is not within %g of %.12g", file, line, bench->label, actual, tolerance,
             expected);
}

double rounding(const Bench *bench) { return bench->precision == PRECISION_DOUBLE ? 1e-11 : 2e-5; }

double uniform(Bench *bench, double low, double high) {
  return (float)(low + (high - low) * 0.999999 * random_uniform(bench->random++, RANDOM_ORDER, 0, 0));
}

void *reals_to_device(Bench *bench, const double *values, int64_t count) {
  void *reals = arena_allocate(&bench->host, count, real_bytes(bench->precision));
  for (int64_t i = 0; i < count; i++) real_set(bench->precision, reals, i, values[i]);
  return device_view(&bench->memory, reals, count, real_bytes(bench->precision));
}

void *from_device(Bench *bench, const void *buffer, size_t bytes) {
  void *copy = arena_allocate(&bench->host, 1, bytes);
  assert_ok(device_download(bench->device, copy, buffer, 0, bytes));
  return copy;
}

double *reals_from_device(Bench *bench, const void *buffer, int64_t count) {
  const void *reals = from_device(bench, buffer, count * real_bytes(bench->precision));
  double *values = NEW(&bench->host, double, count);
  for (int64_t i = 0; i < count; i++) values[i] = real_get(bench->precision, reals, i);
  return values;
}

void *poisoned(Bench *bench, size_t bytes) {
  return device_view(&bench->memory, memset(arena_allocate(&bench->host, 1, bytes), 0xff, bytes), 1, bytes);
}

Mirrored random_vectors(Bench *bench, int32_t count, int width, double size, double bias_size) {
  int64_t stride = round_up(width, ROW_ALIGNMENT);
  double *values = NEW(&bench->host, double, count *stride), *biases = NEW(&bench->host, double, count);
  for (int64_t i = 0; i < count; i++) {
    for (int k = 0; k < width; k++)
      values[i * stride + k] = uniform(bench, -size / sqrt(width), 1.5 * size / sqrt(width));
    biases[i] = uniform(bench, -bias_size, bias_size);
  }
  Vectors vectors = {count, width, (int)stride, reals_to_device(bench, values, count * stride),
                     reals_to_device(bench, biases, count)};
  return (Mirrored){vectors, values, biases};
}

Mirrored read_back(Bench *bench, const Vectors *vectors) {
  return (Mirrored){*vectors,
                    reals_from_device(bench, vectors->values, (int64_t)vectors->count * vectors->stride),
                    reals_from_device(bench, vectors->biases, vectors->count)};
}

double product_of(const Mirrored *a, int64_t i, const Mirrored *b, int64_t j) {
  double sum = 0;
  for (int k = 0, stride = a->device.stride; k < stride; k++)
    sum += a->values[i * stride + k] * b->values[j * stride + k];
  return sum;
}

Sparse random_rows(Bench *bench, int32_t first_row, const int *lengths, int32_t rows, int32_t columns) {
  Sparse matrix = {first_row, rows, .offsets = NEW(&bench->host, int64_t, rows + 1)};
  for (int32_t row = 0; row < rows; row++) matrix.offsets[row + 1] = matrix.count += lengths[row];
  matrix.indices = NEW(&bench->host, int32_t, matrix.count);
  matrix.values = NEW(&bench->host, float, matrix.count);
  for (int32_t row = 0; row < rows; row++)
    for (int64_t at = matrix.offsets[row], column = 0; at < matrix.offsets[row + 1]; column++) {
      if (uniform(bench, 0, 1) * (double)(columns - column) >= (double)(matrix.offsets[row + 1] - at))
        continue;
      matrix.indices[at] = (int32_t)column;
      matrix.values[at++] = (float)uniform(bench, 1, 5);
    }
  return matrix;
}
