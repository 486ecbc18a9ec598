#include "text/shelves.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "io/checkpoint/records.h"

static const int64_t SHELVES_PER_RUN = (int64_t)SHELF_KINDS << 24;

static void name_shelf(int64_t shelf, char name[JOURNAL_NAME_BYTES]) {
  static const char *const kinds[] = {"tokens", "words", "pairs"};
  int kind = shelf_kind(shelf);
  snprintf(name, JOURNAL_NAME_BYTES, "%s-%d-%d-%d", kinds[smaller(kind, SHELF_RUNS)],
           (int)(shelf / SHELVES_PER_RUN), (int)(shelf % SHELVES_PER_RUN / SHELF_KINDS),
           (int)larger(0, kind - SHELF_RUNS));
}

static void find_shelf(const Shelves *shelves, int64_t shelf, char path[PATH_MAX]) {
  char name[JOURNAL_NAME_BYTES];
  name_shelf(shelf, name);
  journal_path(&shelves->checkpoint->journals, name, path);
}

Status shelves_open(Shelves *shelves, const Comm *comm, Checkpoint *checkpoint, const char *scratch,
                    int64_t token_bytes, int64_t run_bytes) {
  if (checkpoint && !checkpoint_is_on(checkpoint)) checkpoint = NULL;
  *shelves = (Shelves){checkpoint, .first = (checkpoint ? checkpoint->run : 0) * SHELVES_PER_RUN +
                                            (int64_t)comm->rank * SHELF_KINDS};
  for (int kind = 0; kind < SHELF_KINDS; kind++) {
    char path[PATH_MAX];
    Spool *spool = &shelves->spools[kind];
    *spool = spool_make(scratch, kind == SHELF_TOKENS ? token_bytes : kind == SHELF_RUNS ? run_bytes : 0);
    if (!checkpoint) continue;
    find_shelf(shelves, shelves->first + kind, path);
    spool->path = arena_format(&shelves->memory, "%s", path);
  }
  return arena_status(&shelves->memory);
}

static void close_other(Shelves *shelves) {
  if (shelves->other.is_open) close(shelves->other.descriptor);
  shelves->other.is_open = false;
}

void shelves_close(Shelves *shelves) {
  close_other(shelves);
  for (int kind = 0; kind < SHELF_KINDS; kind++) spool_clear(&shelves->spools[kind]);
  arena_free(&shelves->memory);
}

bool shelves_inherit(const Shelves *shelves, int64_t shelf) {
  return shelf / SHELVES_PER_RUN < shelves->first / SHELVES_PER_RUN;
}

Extent shelves_end(const Shelves *shelves, int kind) {
  return (Extent){shelves->first + kind, shelves->spools[kind].size, shelves->spools[kind].size};
}

Status shelves_append(Shelves *shelves, Extent *extent, const void *bytes, int64_t count) {
  extent->end += count;
  return spool_append(&shelves->spools[shelf_kind(extent->shelf)], bytes, count);
}

Status shelves_read(Shelves *shelves, int64_t shelf, void *bytes, int64_t offset, int64_t count) {
  if (!count) return NULL;
  if (shelves_own(shelves, shelf))
    return spool_read(&shelves->spools[shelf_kind(shelf)], bytes, offset, count);
  char path[PATH_MAX];
  find_shelf(shelves, shelf, path);
  if (shelves->other.shelf != shelf) close_other(shelves);
  if (!shelves->other.is_open && (shelves->other.descriptor = open(path, O_RDONLY | O_CLOEXEC)) < 0)
    return FAIL("%s: %s", path, strerror(errno));
  shelves->other.is_open = true;
  shelves->other.shelf = shelf;
  return file_read_at(shelves->other.descriptor, path, bytes, offset, count);
}

void shelves_clear(Shelves *shelves, int kind) {
  if (shelves->checkpoint) return;
  shelves->spilled_before += spool_spilled(&shelves->spools[kind]);
  spool_clear(&shelves->spools[kind]);
}

int64_t shelves_spilled(const Shelves *shelves) {
  int64_t bytes = shelves->spilled_before;
  for (int kind = 0; kind < SHELF_KINDS; kind++) bytes += spool_spilled(&shelves->spools[kind]);
  return bytes;
}

Status shelves_sync(const Shelves *shelves, int kind) {
  const Spool *spool = &shelves->spools[kind];
  return !spool->size || sync_path(spool->path) ? NULL : cannot_write(EXIT_FAILED, spool->path);
}

const Source *shelves_saved(const Shelves *shelves, const char *name) {
  return shelves->checkpoint ? checkpoint_holding(shelves->checkpoint, name) : NULL;
}

Status shelves_save(Shelves *shelves) {
  for (int kind = 0; kind < SHELF_KINDS; kind++) {
    char name[JOURNAL_NAME_BYTES], path[PATH_MAX];
    if (!shelves->spools[kind].size) continue;
    name_shelf(shelves->first + kind, name);
    TRY(spool_flush(&shelves->spools[kind]));
    if (!shelves->are_journals[kind]) TRY(checkpoint_journal(shelves->checkpoint, name, path));
    shelves->are_journals[kind] = true;
  }
  return NULL;
}

Status work_in_steps(Checkpoint *checkpoint, Advance *advance, CheckpointSaver *save, void *context) {
  // A signal may have reached one rank only. Each meeting costs the wait for the slowest.
  const double seconds_apart = 2;
  for (bool is_done = false;;) {
    for (double until = clock_seconds() + seconds_apart; !is_done;) {
      if (checkpoint) checkpoint_start_steps(checkpoint);
      TRY(advance(context, &is_done));
      if (checkpoint && (checkpoint_is_due(checkpoint) || clock_seconds() > until)) break;
    }
    if (!checkpoint) return NULL;
    int64_t are_done = is_done;
    TRY(comm_reduce_integers(&checkpoint->job->comm, &are_done, 1, COMM_MIN));
    if (are_done) return NULL;
    TRY(checkpoint_step(checkpoint, save, context));
  }
}
