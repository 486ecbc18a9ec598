// Saves a long command's state as it goes, and hands it to the next run of the same command, which may have
// other ranks and another device. So what is saved must not depend on either.
//
// A command works in steps. It starts from `notes` and `source` if `is_resumed`, and calls checkpoint_step
// between two steps: never before the first, which guarantees progress, and not after the last. Results that
// only grow go in journals, which are not written again at each save. The functions are collective unless
// they say otherwise, and cost nothing without a path.
#pragma once

#include "comm/job.h"
#include "io/checkpoint/identity.h"
#include "io/checkpoint/journals.h"

// The side files: two after the checkpoint's name, and one after the output's.
#define PREVIOUS_SUFFIX ".previous"
#define PARTS_SUFFIX ".lode-parts"
#define KEPT_DRAFT_SUFFIX ".part-resume"

typedef struct {
  const char *path;          // NULL for no checkpoints.
  double every, time_limit;  // Seconds; NaN for the default, and for none.
} CheckpointOptions;

// Starts as all zeros.
typedef struct {
  CheckpointOptions options;
  Job *job;
  bool is_resumed, has_stopped;
  Source source;  // The saved arrays, until the first save.
  cJSON *notes;   // The saved notes. Numbers there keep 15 digits.
  int run;        // Counts the runs of this job, from 0.
  Journals journals;
  Identity identity;
  const char *file, *previous;
  int lock;
  double saved_at, save_seconds, step_started, step_seconds;
  Arena memory;
} Checkpoint;

// Before the work: loads the newest sound checkpoint, if there is one, and refuses one of another subject.
// Takes over the subject's options. checkpoint_close follows whatever the outcome.
Status checkpoint_open(Checkpoint *checkpoint, Job *job, const CheckpointOptions *options,
                       const Subject *subject, Output *output);
// Not collective. After a job that `is_done`, removes all its files.
void checkpoint_close(Checkpoint *checkpoint, bool is_done);

static inline bool checkpoint_is_on(const Checkpoint *checkpoint) { return checkpoint->options.path; }

// Not collective. The first step starts now; the steps' lengths tell when to stop before the time limit.
void checkpoint_start_steps(Checkpoint *checkpoint);

// Adds arrays to the store, and to `notes` what rank 0 has to remember. The arrays may lie in `arena`.
// It flushes any journal that it buffers.
typedef Status CheckpointSaver(void *context, Store *store, Arena *arena, cJSON *notes);

// Saves if it is time to. After a signal or at the time limit it then returns EXIT_STOPPED on every rank,
// which the caller passes up like any failure.
Status checkpoint_step(Checkpoint *checkpoint, CheckpointSaver *save, void *context);
// Not collective: whether checkpoint_step would save, for work that has to be wound down first.
bool checkpoint_is_due(const Checkpoint *checkpoint);

// Makes the output's draft a journal, if it is written through a Writer or a Table: a resumed run appends to
// it. Comes before either is opened, and refuses an output that is no file.
Status checkpoint_keep_output(Checkpoint *checkpoint, Output *output);

// Not collective. The file of journal `name`, which this rank may now append to. It is empty or as the last
// save left it. Those of all ranks are listed in `journals`, as of the last save, and any rank may read them.
Status checkpoint_journal(Checkpoint *checkpoint, const char *name, char path[PATH_MAX]);
