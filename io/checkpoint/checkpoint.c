#include "io/checkpoint/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <math.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/checkpoint/digest.h"
#include "io/hdf5/anndata_write.h"

static const double DEFAULT_EVERY = 15 * 60;
// Short jobs never read their inputs a second time. Long ones do so early, and not when a signal has come.
static const double IDENTIFY_AFTER = 60;

typedef enum { CARRY_ON, IDENTIFY, SAVE, STOP } Verdict;

static Status name_files(Checkpoint *checkpoint, Output *output) {
  Output file;
  TRY(output_prepare(&file, &checkpoint->job->comm, checkpoint->options.path));
  if (file.is_direct)
    return REFUSE("a checkpoint has to be a plain file, and %s is not", checkpoint->options.path);
  Arena *memory = &checkpoint->memory;
  checkpoint->file = arena_format(memory, "%s", file.target);
  checkpoint->previous = arena_format(memory, "%s" PREVIOUS_SUFFIX, file.target);
  checkpoint->journals.folder = arena_format(memory, "%s" PARTS_SUFFIX, file.target);
  checkpoint->journals.draft =
      output->is_direct ? "" : arena_format(memory, "%s" KEPT_DRAFT_SUFFIX, output->target);
  TRY(arena_status(memory));
  // As long as the draft's own name was.
  snprintf(output->draft, sizeof output->draft, "%s", checkpoint->journals.draft);
  return NULL;
}

// A killed run's ranks may linger for a moment. Some cluster file systems have no locks, and go without.
static Status lock_folder(Checkpoint *checkpoint) {
  enum { TRIES = 100, PAUSE_MICROSECONDS = 50000 };
  const char *folder = checkpoint->journals.folder;
  int descriptor = mkdir(folder, 0777) == 0 || errno == EEXIST ? open(folder, O_DIRECTORY | O_CLOEXEC) : -1;
  if (descriptor < 0) return cannot_write(EXIT_BAD_INPUT, folder);
  for (int tries = 0; flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       usleep(PAUSE_MICROSECONDS))
    if (++tries == TRIES) {
      close(descriptor);
      return REFUSE("%s is in use by another run", checkpoint->options.path);
    }
  checkpoint->lock = descriptor;
  return NULL;
}

static Status read_json(const Source *source, const char *name, cJSON **json) {
  SCOPED Arena scratch = {0};
  Span text;
  TRY(source_read_bytes(source, &scratch, name, &text));
  *json = cJSON_ParseWithLength(text.bytes, text.length);
  return *json ? NULL : source_damaged(source, name, "is not JSON");
}

static void store_json(Store *store, const char *name, const cJSON *json) {
  char *text = store_lays_out(store) ? cJSON_PrintUnformatted(json) : NULL;
  if (store_lays_out(store) && store_check(store, text ? NULL : FAIL("out of host memory")) && text)
    store_numbers(store, name, NULL, STORED_BYTE, text, (int64_t)strlen(text));
  cJSON_free(text);
}

static void close_source(Checkpoint *checkpoint) {
  source_close(&checkpoint->source);
  checkpoint->source = (Source){0};
}

static Status load(Checkpoint *checkpoint, const char *path) {
  Comm *comm = &checkpoint->job->comm;
  cJSON *record = NULL;
  close_source(checkpoint);
  TRY(source_open(&checkpoint->source, path));
  TRY(read_json(&checkpoint->source, "identity", &record));
  Status status = identity_check(&checkpoint->identity, comm, checkpoint->options.path, record);
  cJSON_Delete(record);
  TRY(status);
  TRY(journals_recall(&checkpoint->journals, comm, &checkpoint->source, &checkpoint->is_resumed));
  if (!checkpoint->is_resumed) return NULL;
  TRY(read_json(&checkpoint->source, "notes", &checkpoint->notes));
  checkpoint->run = (int)fmin(fmax(0, json_number(checkpoint->notes, "run")), 1e9) + 1;
  return NULL;
}

// The previous file counts only beside a newer one, so removing the checkpoint is enough to start again.
static Status resume(Checkpoint *checkpoint) {
  Job *job = checkpoint->job;
  const char *shown = checkpoint->options.path;
  bool exists = access(checkpoint->file, F_OK) == 0;
  Seal newest = SEAL_ABSENT, previous = SEAL_ABSENT;
  TRY(comm_broadcast(&job->comm, &exists, sizeof exists));
  if (!exists) return NULL;
  TRY(seal_check(&job->comm, checkpoint->file, &newest));
  if (newest == SEAL_INTACT) TRY(load(checkpoint, checkpoint->file));
  if (checkpoint->is_resumed) {
    job_say(job, "resuming from %s", shown);
    return NULL;
  }
  TRY(seal_check(&job->comm, checkpoint->previous, &previous));
  if (previous == SEAL_INTACT) TRY(load(checkpoint, checkpoint->previous));
  if (newest == SEAL_ABSENT && previous == SEAL_ABSENT)
    return REFUSE("%s is not a checkpoint, or is damaged; remove it to start again", shown);
  job_say(job, "%s is damaged, as its checksums show; %s", shown,
          checkpoint->is_resumed ? "resuming from the previous one" : "starting again");
  TRY(comm_agree(&job->comm, NULL));
  if (job->comm.rank != 0) return NULL;
  int failed =
      checkpoint->is_resumed ? rename(checkpoint->previous, checkpoint->file) : unlink(checkpoint->file);
  return failed ? cannot_write(EXIT_FAILED, shown) : NULL;
}

Status checkpoint_open(Checkpoint *checkpoint, Job *job, const CheckpointOptions *options,
                       const Subject *subject, Output *output) {
  *checkpoint =
      (Checkpoint){*options, job, .identity = {.subject = *subject}, .saved_at = job->report.started};
  if (isnan(options->every)) checkpoint->options.every = DEFAULT_EVERY;
  if (!options->path) return NULL;
  Comm *comm = &job->comm;
  job_phase(job, "checkpoint");
  TRY(identity_open(&checkpoint->identity, comm, &checkpoint->memory, subject));
  TRY(name_files(checkpoint, output));
  if (comm->rank == 0) TRY(lock_folder(checkpoint));
  TRY(comm_agree(comm, NULL));
  TRY(resume(checkpoint));
  if (comm->rank == 0 && !checkpoint->is_resumed) unlink(checkpoint->previous);
  if (comm->rank == 0) TRY(journals_tidy(&checkpoint->journals));
  job_phase(job, "load");
  return comm_agree(comm, NULL);
}

void checkpoint_close(Checkpoint *checkpoint, bool is_done) {
  Journals *journals = &checkpoint->journals;
  worker_close(&journals->follower);
  close_source(checkpoint);
  if (checkpoint->lock > 0) {
    if (is_done) unlink(checkpoint->file);
    // Without a checkpoint, nothing that belongs to one is of use.
    if (access(checkpoint->file, F_OK) != 0) {
      unlink(checkpoint->previous);
      journals->count = 0;
      status_free(journals_tidy(journals));
    }
    rmdir(journals->folder);
    close(checkpoint->lock);
  }
  cJSON_Delete(checkpoint->notes);
  identity_close(&checkpoint->identity);
  arena_free(&journals->memory);
  arena_free(&checkpoint->memory);
}

void checkpoint_start_steps(Checkpoint *checkpoint) { checkpoint->step_started = clock_seconds(); }

// Stops while there is still time for another step and a save, both slower than the last, and for the exit.
static Verdict judge(const Checkpoint *checkpoint) {
  const double slack = 1.5, exit_share = 0.05, longest_exit = 60;
  double now = clock_seconds(), spent = now - checkpoint->job->report.started,
         limit = checkpoint->options.time_limit;
  double needed =
      slack * (checkpoint->step_seconds + checkpoint->save_seconds) + fmin(longest_exit, exit_share * limit);
  if (watch_signal(checkpoint->job->comm.watch) || spent + needed >= limit) return STOP;
  if (now - checkpoint->saved_at >= checkpoint->options.every) return SAVE;
  return spent > IDENTIFY_AFTER && !checkpoint->identity.record ? IDENTIFY : CARRY_ON;
}

bool checkpoint_is_due(const Checkpoint *checkpoint) {
  return checkpoint_is_on(checkpoint) && judge(checkpoint) >= SAVE;
}

static Status write_state(Checkpoint *checkpoint, const Output *fresh, CheckpointSaver *save, void *context) {
  SCOPED Arena scratch = {0};
  Store store;
  cJSON *notes = cJSON_CreateObject();
  json_set_number(notes, "run", checkpoint->run);
  anndata_create(&store, &checkpoint->job->comm, fresh, CHECKPOINT_KIND);
  store_check(&store, save(context, &store, &scratch, notes));
  if (!store.status) store_check(&store, journals_store(&checkpoint->journals, &store));
  store_json(&store, "identity", checkpoint->identity.record);
  store_json(&store, "notes", notes);
  cJSON_Delete(notes);
  return store_finish(&store);
}

// The checkpoint's name always holds a whole one. Where there are no hard links, the previous one moves.
static Status put_in_place(const Checkpoint *checkpoint, const Output *fresh) {
  char folder[PATH_MAX];
  unlink(checkpoint->previous);
  if (link(checkpoint->file, checkpoint->previous) != 0) rename(checkpoint->file, checkpoint->previous);
  if (rename(fresh->target, checkpoint->file) != 0) return cannot_write(EXIT_FAILED, fresh->path);
  snprintf(folder, sizeof folder, "%s", checkpoint->file);
  sync_path(dirname(folder));
  return NULL;
}

static Status save_state(Checkpoint *checkpoint, CheckpointSaver *save, void *context) {
  Comm *comm = &checkpoint->job->comm;
  double started = clock_seconds();
  Output fresh = {.path = checkpoint->options.path};
  journal_path(&checkpoint->journals, ".draft", fresh.draft);
  journal_path(&checkpoint->journals, ".unsealed", fresh.target);
  close_source(checkpoint);
  TRY(write_state(checkpoint, &fresh, save, context));
  TRY(seal_file(comm, fresh.target));
  if (comm->rank == 0) TRY(put_in_place(checkpoint, &fresh));
  TRY(comm_agree(comm, NULL));
  checkpoint->saved_at = clock_seconds();
  checkpoint->save_seconds = checkpoint->saved_at - started;
  return NULL;
}

static Status stop(Checkpoint *checkpoint, int signal) {
  checkpoint->has_stopped = true;
  return failure(EXIT_STOPPED, "stopped %s%s; the same command resumes from %s",
                 signal ? "by SIG" : "before the time limit", signal ? sigabbrev_np(signal) : "",
                 checkpoint->options.path);
}

Status checkpoint_step(Checkpoint *checkpoint, CheckpointSaver *save, void *context) {
  if (!checkpoint_is_on(checkpoint)) return NULL;
  Job *job = checkpoint->job;
  // One slow step is soon forgotten, but not at once.
  const double fading = 0.8;
  if (checkpoint->step_started > 0)
    checkpoint->step_seconds =
        fmax(fading * checkpoint->step_seconds, clock_seconds() - checkpoint->step_started);
  TRY(journals_follow(&checkpoint->journals));
  int64_t agreed[] = {judge(checkpoint), watch_signal(job->comm.watch)};
  TRY(comm_reduce_integers(&job->comm, agreed, LENGTH(agreed), COMM_MAX));
  if (agreed[0] != CARRY_ON) {
    const char *phase = job->report.current ? job->report.current->name : NULL;
    job_phase(job, "checkpoint");
    TRY(identity_complete(&checkpoint->identity, &job->comm));
    if (agreed[0] >= SAVE) TRY(save_state(checkpoint, save, context));
    job_phase(job, phase);
  }
  checkpoint_start_steps(checkpoint);
  return agreed[0] == STOP ? stop(checkpoint, (int)agreed[1]) : NULL;
}

Status checkpoint_keep_output(Checkpoint *checkpoint, Output *output) {
  if (!checkpoint_is_on(checkpoint)) return NULL;
  if (output->is_direct)
    return REFUSE("with --checkpoint the results have to go to a file; name one with -o");
  output->is_kept = true;
  return checkpoint->job->comm.rank == 0 ? journals_claim(&checkpoint->journals, OUTPUT_JOURNAL) : NULL;
}

Status checkpoint_journal(Checkpoint *checkpoint, const char *name, char path[PATH_MAX]) {
  journal_path(&checkpoint->journals, name, path);
  return journals_claim(&checkpoint->journals, name);
}
