// Reads --device and --launch.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/command.h"

static bool is_device_number(const char *text) {
  enum { MOST_DIGITS = 6 };
  size_t digits = strspn(text, "0123456789");
  return digits > 0 && digits <= MOST_DIGITS && !text[digits];
}

static Status read_device(const char *text, JobOptions *options) {
  size_t length = strcspn(text, ":");
  for (DeviceChoice kind = DEVICE_AUTO; DEVICE_NAMES[kind]; kind++) {
    if (strlen(DEVICE_NAMES[kind]) != length || strncasecmp(text, DEVICE_NAMES[kind], length) != 0) continue;
    if (text[length] && (kind < DEVICE_CUDA || !is_device_number(text + length + 1))) break;
    options->device = kind;
    options->device_number = text[length] ? (int)strtol(text + length + 1, NULL, 10) : BEST_DEVICE;
    return NULL;
  }
  return REFUSE("--device takes one of auto, cpu, cuda, opencl, cuda:N, opencl:N; not \"%s\"", text);
}

static Status read_launch(Numbers launch, JobOptions *options) {
  options->has_launch = launch.count > 0;
  if (!options->has_launch) return NULL;
  const double *numbers = launch.numbers;
  if (launch.count != 2 || numbers[0] != floor(numbers[0]) || numbers[1] != floor(numbers[1]))
    return REFUSE("--launch takes two whole numbers, the work-groups and their size, such as 4096,64");
  options->launch = (LaunchShape){(int64_t)numbers[0], (int)numbers[1]};
  return NULL;
}

Status arguments_settle_device(Arguments *arguments) {
  TRY(read_device(arguments->device, &arguments->job));
  return read_launch(arguments->launch, &arguments->job);
}
