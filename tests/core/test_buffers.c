#include <pthread.h>
#include <string.h>

#include "support/harness.h"

// The widths are numbers of bytes. The larger goes through CUDA's stages more than once round.
static const int SIZES[] = {1001, (33 << 20) + 5, 0};

static char *pattern(Bench *bench, int bytes, int seed) {
  char *host = NEW(&bench->host, char, bytes);
  for (int i = 0; i < bytes; i++) host[i] = (char)(1 + (i + seed) % 101);
  return host;
}

static void check_addresses(Bench *bench, int bytes) {
  enum { BUFFERS = 40, SHIFT = 7 };
  char *small[BUFFERS], *host = pattern(bench, bytes, 0);
  for (int i = 0; i < BUFFERS; i++) {
    small[i] = NEW(&bench->memory, char, 2);
    device_upload(bench->device, small[i], 1, host + i, 1);
    if (i % 3 == 1) arena_release(&bench->memory, small[i - 1]);
  }
  for (int i = 1; i < BUFFERS; i += 3)
    assert_memory_equal(from_device(bench, small[i], 2), ((char[]){0, host[i]}), 2);

  char *from = NEW(&bench->memory, char, bytes + SHIFT), *to = NEW(&bench->memory, char, bytes + 1);
  device_upload(bench->device, from + SHIFT - 2, 2, host, bytes);
  device_copy(bench->device, to + 1, from + SHIFT, bytes);
  assert_int_equal(*(char *)from_device(bench, to, 1), 0);
  assert_true(memcmp(from_device(bench, to + 1, bytes), host, bytes) == 0);
}

static void addresses_allow_arithmetic(void **state) { on_every_backend_and_opencl(check_addresses, SIZES); }

typedef struct {
  void (*upload)(Device *device, void *buffer, size_t offset, const void *host, size_t bytes);
  Device *device;
  char *buffer, *host;
  int bytes;
} Upload;

static void *run_upload(void *argument) {
  const Upload *upload = argument;
  upload->upload(upload->device, upload->buffer, 0, upload->host, upload->bytes);
  return NULL;
}

static void check_threads(Bench *bench, int bytes) {
  Upload uploads[] = {{.upload = device_upload}, {.upload = device_upload}, {.upload = device_upload_aside}};
  pthread_t threads[LENGTH(uploads)];
  for (int i = 0; i < LENGTH(uploads); i++)
    uploads[i] = (Upload){uploads[i].upload, bench->device, NEW(&bench->memory, char, bytes),
                          pattern(bench, bytes, i), bytes};
  assert_ok(device_finish(bench->device));
  for (int i = 1; i < LENGTH(uploads); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, run_upload, &uploads[i]), 0);
  run_upload(&uploads[0]);
  for (int i = 0; i < LENGTH(uploads); i++) {
    if (i > 0) pthread_join(threads[i], NULL);
    assert_true(memcmp(from_device(bench, uploads[i].buffer, bytes), uploads[i].host, bytes) == 0);
  }
}

static void threads_upload_side_by_side(void **state) { on_every_backend_and_opencl(check_threads, SIZES); }

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(addresses_allow_arithmetic),
                                     cmocka_unit_test(threads_upload_side_by_side)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
