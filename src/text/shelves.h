// Where counting puts things aside: tokens, lists of words, and runs. Each rank has a spool for each kind.
// With a checkpoint their files are its journals, and a later run can read those of any rank.
#pragma once

#include "io/checkpoint/checkpoint.h"
#include "io/depot/spool.h"

enum { RUN_LEVELS = 8 };
enum { SHELF_TOKENS, SHELF_WORDS, SHELF_RUNS, SHELF_KINDS = SHELF_RUNS + RUN_LEVELS };

// Bytes on a shelf, whose number is made of the checkpoint's run, the rank and the kind.
typedef struct {
  int64_t shelf, offset, end;
} Extent;

typedef struct {
  Checkpoint *checkpoint;  // NULL without one.
  int64_t first;           // The number of this rank's first shelf.
  Spool spools[SHELF_KINDS];
  bool are_journals[SHELF_KINDS];
  int64_t spilled_before;  // By spools that have been cleared.
  struct {
    bool is_open;
    int descriptor;
    int64_t shelf;
  } other;  // The journal that was read last.
  Arena memory;
} Shelves;

// `checkpoint` may be NULL or off. Tokens and first runs stay in memory up to so many bytes.
Status shelves_open(Shelves *shelves, const Comm *comm, Checkpoint *checkpoint, const char *scratch,
                    int64_t token_bytes, int64_t run_bytes);
void shelves_close(Shelves *shelves);

static inline int shelf_kind(int64_t shelf) { return (int)(shelf % SHELF_KINDS); }
static inline bool shelves_own(const Shelves *shelves, int64_t shelf) {
  return shelf - shelf_kind(shelf) == shelves->first;
}
bool shelves_inherit(const Shelves *shelves, int64_t shelf);

// No bytes, at the end of one of this rank's shelves.
Extent shelves_end(const Shelves *shelves, int kind);
// Adds to such an extent.
Status shelves_append(Shelves *shelves, Extent *extent, const void *bytes, int64_t count);
// From this rank's shelves, or those of an earlier run. For one thread at a time.
Status shelves_read(Shelves *shelves, int64_t shelf, void *bytes, int64_t offset, int64_t count);

// Says that this rank needs nothing more of the shelf. A checkpoint still may.
void shelves_clear(Shelves *shelves, int kind);
int64_t shelves_spilled(const Shelves *shelves);

// Lets other ranks read a shelf that has no memory.
Status shelves_sync(const Shelves *shelves, int kind);

// The checkpoint's arrays, if it was resumed from and has one of this name. Otherwise NULL.
const Source *shelves_saved(const Shelves *shelves, const char *name);
// The part of a CheckpointSaver.
Status shelves_save(Shelves *shelves);

// Does a little of this rank's work, or sets `is_done`, or both.
typedef Status Advance(void *context, bool *is_done);
// Collective. Lets each rank work at its own pace until all are done, and meet when the checkpoint needs it.
// That is on, or NULL.
Status work_in_steps(Checkpoint *checkpoint, Advance *advance, CheckpointSaver *save, void *context);
