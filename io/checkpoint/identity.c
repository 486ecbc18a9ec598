#include "io/checkpoint/identity.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "io/checkpoint/digest.h"

// As rank 0 saw it when the run began.
typedef struct Input {
  int64_t bytes;
  struct timespec changed;
} Input;

static Status look_at(const char *path, Input *input) {
  struct stat about = {0};
  if (strcmp(path, "-") != 0 && stat(path, &about) != 0) return REFUSE("%s: %s", path, strerror(errno));
  if (!S_ISREG(about.st_mode))
    return REFUSE("%s: a checkpoint needs input that can be read again, and this is no plain file",
                  strcmp(path, "-") == 0 ? "standard input" : path);
  *input = (Input){about.st_size, about.st_mtim};
  return NULL;
}

Status identity_open(Identity *identity, Comm *comm, Arena *arena, const Subject *subject) {
  *identity = (Identity){*subject, .inputs = NEW(arena, Input, subject->input_count)};
  TRY(arena_status(arena));
  for (int i = 0; comm->rank == 0 && i < subject->input_count; i++)
    TRY(look_at(subject->inputs[i], &identity->inputs[i]));
  return comm_broadcast(comm, identity->inputs, subject->input_count * (int64_t)sizeof(Input));
}

void identity_close(Identity *identity) {
  cJSON_Delete(identity->subject.options);
  cJSON_Delete(identity->record);
}

// What the run has read of a file that has changed since is unknown, so no later run may match it.
static Status record_input(Comm *comm, const char *path, const Input *input, cJSON *records) {
  uint64_t digest = 0;
  Input now = *input;
  TRY(digest_file(comm, path, input->bytes, &digest));
  if (comm->rank == 0) TRY(look_at(path, &now));
  char content[64] = "changed during the run";
  if (memcmp(&now, input, sizeof now) == 0)
    snprintf(content, sizeof content, "%lld:%016llx", (long long)input->bytes, (unsigned long long)digest);
  cJSON *record = cJSON_CreateObject();
  cJSON_AddItemToArray(records, record);
  cJSON_AddStringToObject(record, "path", path);
  return cJSON_AddStringToObject(record, "content", content) ? NULL : FAIL("out of host memory");
}

Status identity_complete(Identity *identity, Comm *comm) {
  const Subject *subject = &identity->subject;
  if (identity->record) return NULL;
  identity->record = cJSON_CreateObject();
  cJSON_AddStringToObject(identity->record, "command", subject->command);
  cJSON_AddItemReferenceToObject(identity->record, "options", subject->options);
  cJSON *records = cJSON_AddArrayToObject(identity->record, "inputs");
  for (int i = 0; i < subject->input_count; i++)
    TRY(record_input(comm, subject->inputs[i], &identity->inputs[i], records));
  return NULL;
}

static const cJSON *member(const cJSON *object, const char *key) {
  return cJSON_GetObjectItemCaseSensitive(object, key);
}

static const char *text_of(const cJSON *object, const char *key) {
  return cJSON_IsString(member(object, key)) ? member(object, key)->valuestring : "";
}

static Status mismatch(const char *path, const char *difference) {
  return REFUSE("%s is the checkpoint of another run: %s; remove it to start again", path, difference);
}

static Status check_option(const char *path, const char *key, const cJSON *then, const cJSON *now) {
  const cJSON *values[] = {member(then, key), member(now, key)};
  char shown[2][256] = {"not given", "not given"}, name[64], difference[640];
  for (int i = 0; i < 2; i++)
    if (cJSON_IsFalse(values[i])) values[i] = NULL;
  if (values[0] == values[1] || cJSON_Compare(values[0], values[1], true)) return NULL;
  for (int i = 0; i < 2; i++) {
    char *printed = values[i] ? cJSON_PrintUnformatted(values[i]) : NULL;
    if (printed) snprintf(shown[i], sizeof shown[i], "%s", cJSON_IsTrue(values[i]) ? "given" : printed);
    cJSON_free(printed);
  }
  snprintf(name, sizeof name, "%s", key);
  for (char *c = name; (c = strchr(c, '_'));) *c = '-';
  snprintf(difference, sizeof difference, "--%s was %s, and is %s now", name, shown[0], shown[1]);
  return mismatch(path, difference);
}

static Status check_inputs(Arena *arena, const char *path, const cJSON *then, const cJSON *now) {
  const char *difference = NULL;
  if (cJSON_GetArraySize(then) != cJSON_GetArraySize(now))
    difference = arena_format(arena, "it read %d input files, and this run reads %d",
                              cJSON_GetArraySize(then), cJSON_GetArraySize(now));
  const cJSON *old = cJSON_GetArrayItem(then, 0);
  for (const cJSON *input = cJSON_GetArrayItem(now, 0); input && old && !difference;
       input = input->next, old = old->next)
    if (strcmp(text_of(old, "content"), text_of(input, "content")) != 0)
      difference = arena_format(arena, "the input %s differs from the %s that it read",
                                text_of(input, "path"), text_of(old, "path"));
  return difference ? mismatch(path, difference) : arena_status(arena);
}

Status identity_check(Identity *identity, Comm *comm, const char *path, const cJSON *record) {
  SCOPED Arena scratch = {0};
  const char *command = arena_format(&scratch, "its command was `lode %s`", text_of(record, "command"));
  TRY(arena_status(&scratch));
  if (strcmp(text_of(record, "command"), identity->subject.command) != 0) return mismatch(path, command);
  const cJSON *options[] = {member(record, "options"), identity->subject.options};
  for (int i = 0; i < 2; i++)
    for (const cJSON *option = cJSON_GetArrayItem(options[i], 0); option; option = option->next)
      TRY(check_option(path, option->string ? option->string : "", options[0], options[1]));
  TRY(identity_complete(identity, comm));
  return check_inputs(&scratch, path, member(record, "inputs"), member(identity->record, "inputs"));
}
