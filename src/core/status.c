#include "core/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_BYTES = 2048 };

static const Failure out_of_memory = {EXIT_FAILED, "out of host memory"};

Status failure(int exit_code, const char *format, ...) {
  Failure *made = malloc(sizeof *made + MESSAGE_BYTES);
  if (!made) return (Status)&out_of_memory;
  char *message = (char *)(made + 1);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, MESSAGE_BYTES, format, arguments);
  va_end(arguments);
  // Messages quote users' text, which must neither break the line nor steer the terminal.
  for (char *c = message; *c; c++)
    if ((unsigned char)*c < ' ') *c = ' ';
  *made = (Failure){exit_code, message};
  return made;
}

Status cannot_write(int exit_code, const char *path) {
  return failure(exit_code, "cannot write %s: %s", path, strerror(errno));
}

void status_free(Status status) {
  if (status != &out_of_memory) free(status);
}

Status status_first(Status first, Status second) {
  if (!first) return second;
  status_free(second);
  return first;
}
