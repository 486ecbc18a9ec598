// What a checkpoint is of: a command, the options that shape its result, and its inputs' contents.
#pragma once

#include <cjson/cJSON.h>

#include "comm/comm.h"

typedef struct {
  const char *command;
  cJSON *options;
  const char *const *inputs;
  int input_count;
} Subject;

typedef struct {
  Subject subject;
  struct Input *inputs;
  cJSON *record;  // NULL until identity_complete.
} Identity;

// All is collective. Takes over the subject's options, and refuses an input that cannot be read twice.
Status identity_open(Identity *identity, Comm *comm, Arena *arena, const Subject *subject);
void identity_close(Identity *identity);

// Reads all the inputs, the first time.
Status identity_complete(Identity *identity, Comm *comm);

// Refuses the record in checkpoint `path` unless it is this identity's, and says what differs.
Status identity_check(Identity *identity, Comm *comm, const char *path, const cJSON *record);
