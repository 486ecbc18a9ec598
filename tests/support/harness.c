#include "support/harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/cpu/backend.h"
#include "core/random.h"

static void on_device(Device *device, const char *name, void (*check)(Bench *, int), const int *widths) {
  Precision highest = device->lacks_double ? PRECISION_SINGLE : PRECISION_DOUBLE;
  for (Precision precision = PRECISION_SINGLE; precision <= highest; precision++)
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

static bool open_if_present(Device *device, const char *kind, int number) {
  Status status = device_open_gpu(device, kind, (DeviceWish){.number = number});
  if (!status) return true;
  if (getenv(strcmp(kind, "cuda") == 0 ? "LODE_REQUIRE_GPU" : "LODE_REQUIRE_OPENCL"))
    fail_msg("no %s: %s", kind, status->message);
  print_message("%s is skipped: %s\n", kind, status->message);
  status_free(status);
  return false;
}

void on_every_backend(void (*check)(Bench *bench, int width), const int *widths) {
  Device device;
  unsetenv("LODE_CPU");
  for (int level = (int)cpu_level(); level >= CPU_BASELINE; level--) {
    setenv("LODE_CPU", cpu_level_name((CpuLevel)level), 1);
    device_open_cpu(&device);
    on_device(&device, cpu_level_name(cpu_level()), check, widths);
  }
  if (open_if_present(&device, "cuda", 0)) on_device(&device, "cuda", check, widths);
}

// Shapes that no default has, on the second width alone.
static void in_odd_shapes(const char *kind, int number, void (*check)(Bench *, int), const int *widths) {
  Device device;
  if (!widths[1] || !open_if_present(&device, kind, number)) return;
  device.is_processor = false;
  for (Tunable kernel = 0; kernel < TUNABLES; kernel++) device.launches.wanted[kernel] = (LaunchShape){3, 75};
  on_device(&device, strcmp(kind, "cuda") == 0 ? "cuda in odd shapes" : "opencl in odd shapes", check,
            (const int[]){widths[1], 0});
}

void on_every_backend_and_opencl(void (*check)(Bench *bench, int width), const int *widths) {
  on_every_backend(check, widths);
  in_odd_shapes("cuda", 0, check, widths);
  Device device;
  for (int number = 0, listed = 1; number < listed && open_if_present(&device, "opencl", number); number++) {
    listed = device.listed;
    bool is_processor = device.is_processor;
    on_device(&device, "opencl", check, widths);
    in_odd_shapes("opencl", number, check, widths);
    if (!is_processor || !open_if_present(&device, "opencl", number)) continue;
    device.is_processor = false;
    on_device(&device, "opencl in a GPU's shapes", check, widths);
  }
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
