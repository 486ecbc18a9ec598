// Files that only grow, and belong to a checkpoint. It records their lengths and digests, so a later run can
// cut off whatever was written after it.
#pragma once

#include <limits.h>

#include "core/worker.h"
#include "io/hdf5/source.h"
#include "io/hdf5/store.h"

enum { JOURNAL_NAME_BYTES = 48 };

// The name of the journal that is the output's draft.
#define OUTPUT_JOURNAL "output"

typedef enum {
  JOURNAL_APPENDED,
  JOURNAL_SCATTERED,  // May have gaps between two saves.
  JOURNAL_PATCHED,    // Its writer also changes earlier bytes, so it has to restore and check them itself.
} JournalManner;

typedef struct {
  char name[JOURNAL_NAME_BYTES];
  int64_t length;
  uint64_t digest;
  JournalManner manner;
} Journal;

typedef struct {
  const char *folder, *draft;
  Journal *all;
  bool *are_mine;     // Written by this rank.
  Journal *followed;  // Of those, how much has been digested.
  int count;
  Worker follower;
  double followed_at;
  Arena memory;
} Journals;

void journal_path(const Journals *journals, const char *name, char path[PATH_MAX]);

// Makes this rank the journal's writer, and creates its file if it is new.
Status journals_claim(Journals *journals, const char *name);

// For a journal that this rank has just claimed.
void journals_set_manner(Journals *journals, const char *name, JournalManner manner);

// Has what this rank has written since digested in the background, while the system still has it in memory.
// A save then has little left to read.
Status journals_follow(Journals *journals);

// The rest is collective. Syncs every rank's journals, and stores the list of all.
Status journals_store(Journals *journals, Store *store);
// Takes the stored list if all its files are as they were. Otherwise the list is empty.
Status journals_recall(Journals *journals, Comm *comm, const Source *source, bool *are_intact);

// For rank 0: cuts the listed files to their lengths, and removes all others.
Status journals_tidy(const Journals *journals);
