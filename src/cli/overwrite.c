// Keeps a command from replacing or removing a file that it reads, or one that it has written.
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "io/recordings/sigmf.h"

// A path that is NULL for want of memory shows in the arena's status.
static void add(Arena *arena, Texts *list, const char *path) {
  if (path) status_free(texts_append(arena, list, path));
}

static const char *other_half(Arena *arena, const char *path) {
  return is_sigmf(path) ? sigmf_path(arena, path, !has_extension(path, "meta")) : NULL;
}

// Faults are left for the reader to tell, as the folder may be a corpus.
static void add_implied_inputs(Arena *arena, Texts *list, const char *path) {
  const char **parts = NULL, *test = NULL;
  int count = 0;
  Status status = triples_files(arena, path, &parts, &count);
  for (int i = 0; !status && i < count; i++) add(arena, list, parts[i]);
  status_free(status_first(status, triples_test_file(arena, path, &test)));
  add(arena, list, test);
  add(arena, list, arena_format(arena, "%s/meta", path));
  add(arena, list, other_half(arena, path));
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
  return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static const char *find_input(const struct stat *file, const char *const *inputs, int64_t count) {
  struct stat input;
  for (int64_t i = 0; i < count; i++)
    if ((strcmp(inputs[i], "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(inputs[i], &input)) == 0 &&
        is_same_file(file, &input))
      return inputs[i];
  return NULL;
}

Status call_protect_inputs(Call *call, const char *const *inputs, int64_t count) {
  struct stat file;
  for (int i = 0; i < call->written.count; i++)
    if (stat(call->written.texts[i], &file) == 0 && find_input(&file, inputs, count))
      return REFUSE("cannot write %s: it is also an input", call->written.texts[i]);
  return comm_agree(&call->job->comm, NULL);
}

// A file that the command writes, by its full path.
typedef struct {
  const char *role, *path;
} Claim;

enum { OUTPUT, OTHER_HALF, REPORT, CHECKPOINT, PREVIOUS, DRAFT, PARTS, CLAIMS };

static Status resolve(Arena *arena, const char *path, const char **target) {
  Output output;
  TRY(output_prepare(&output, &(Comm){.size = 1}, path));
  *target = output.is_direct ? output.path : arena_format(arena, "%s", output.target);
  return arena_status(arena);
}

static Status find_claims(Call *call, Claim claims[CLAIMS]) {
  Arena *arena = &call->memory;
  const Output *output = &call->output, *report = &call->report;
  claims[OUTPUT].path = output->is_direct ? NULL : output->target;
  claims[REPORT].path = report->is_direct ? NULL : report->target;
  TRY(resolve(arena, other_half(arena, output->path), &claims[OTHER_HALF].path));
  TRY(resolve(arena, call->arguments->checkpoint.path, &claims[CHECKPOINT].path));
  if (!claims[CHECKPOINT].path) return NULL;
  claims[PREVIOUS].path = arena_format(arena, "%s" PREVIOUS_SUFFIX, claims[CHECKPOINT].path);
  claims[PARTS].path = arena_format(arena, "%s" PARTS_SUFFIX, claims[CHECKPOINT].path);
  if (!output->is_direct) claims[DRAFT].path = arena_format(arena, "%s" KEPT_DRAFT_SUFFIX, output->target);
  return arena_status(arena);
}

static bool is_within(const char *path, const char *place) {
  size_t length = strlen(place);
  return strncmp(path, place, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

// The checkpoint's folder is emptied, so all that is in it counts as written.
static void add_entries(Arena *arena, Texts *list, const char *path) {
  DIR *folder = opendir(path);
  if (!folder) return;
  for (const struct dirent *entry; (entry = readdir(folder));)
    add(arena, list, arena_format(arena, "%s/%s", path, entry->d_name));
  closedir(folder);
}

static Status list_written(Call *call) {
  Claim claims[CLAIMS] = {[OUTPUT] = {.role = "the output"},
                          [OTHER_HALF] = {.role = "the output's other half"},
                          [REPORT] = {.role = "the report"},
                          [CHECKPOINT] = {.role = "the checkpoint"},
                          [PREVIOUS] = {.role = "the previous checkpoint"},
                          [DRAFT] = {.role = "the output's draft"},
                          [PARTS] = {.role = "part of the checkpoint"}};
  TRY(find_claims(call, claims));
  // Messages name these as the user did.
  add(&call->memory, &call->written, call->output.path);
  add(&call->memory, &call->written, call->report.path);
  for (const Claim *claim = claims; claim < claims + CLAIMS; claim++) {
    add(&call->memory, &call->written, claim->path);
    for (const Claim *earlier = claims; claim->path && earlier < claim; earlier++)
      if (earlier->path && is_within(earlier->path, claim->path))
        return REFUSE("cannot write %s: it is both %s and %s", earlier->path, earlier->role, claim->role);
  }
  if (claims[PARTS].path) add_entries(&call->memory, &call->written, claims[PARTS].path);
  return arena_status(&call->memory);
}

// As with `lode ... FILE >>FILE`. Only named inputs count, as a log may lie in an input folder.
static Status check_standard_output(const Call *call) {
  struct stat file;
  const char *input =
      fstat(STDOUT_FILENO, &file) == 0 ? find_input(&file, call->inputs.texts, call->inputs.count) : NULL;
  return input ? REFUSE("cannot write standard output: it goes to %s, which is also an input", input) : NULL;
}

Status call_prepare_outputs(Call *call) {
  SCOPED Arena scratch = {0};
  Comm *comm = &call->job->comm;
  Texts files = {0};
  TRY(output_prepare(&call->output, comm, call->arguments->output));
  TRY(output_prepare(&call->report, comm, call->arguments->report));
  if (comm->rank == 0) TRY(check_standard_output(call));
  if (comm->rank == 0) TRY(list_written(call));
  for (int i = 0; call->written.count && i < call->inputs.count; i++) {
    add(&scratch, &files, call->inputs.texts[i]);
    add_implied_inputs(&scratch, &files, call->inputs.texts[i]);
  }
  TRY(arena_status(&scratch));
  return call_protect_inputs(call, files.texts, files.count);
}
