// How a function reports failure. A Status is NULL on success; otherwise its receiver owns it, and
// passes it up or frees it.
#pragma once

// A run that has stopped early has a checkpoint to resume from.
enum { EXIT_FAILED = 1, EXIT_BAD_INPUT = 2, EXIT_STOPPED = 75 };

typedef struct Failure {
  int exit_code;
  const char *message;  // One line. Empty when another rank tells the cause.
} Failure;

typedef Failure *Status;

__attribute__((format(printf, 2, 3), returns_nonnull)) Status failure(int exit_code, const char *format, ...);

// The machine let us down.
#define FAIL(...) failure(EXIT_FAILED, __VA_ARGS__)
// The user has to change the command or the input.
#define REFUSE(...) failure(EXIT_BAD_INPUT, __VA_ARGS__)

// "cannot write PATH", with errno's cause.
__attribute__((returns_nonnull)) Status cannot_write(int exit_code, const char *path);

void status_free(Status status);

// Keeps the earlier of two outcomes, for clean-up that can fail too.
Status status_first(Status first, Status second);

#define TRY(call)                      \
  do {                                 \
    Status try_status = (call);        \
    if (try_status) return try_status; \
  } while (0)
