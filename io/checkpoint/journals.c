#include "io/checkpoint/journals.h"

#include <dirent.h>
#include <fcntl.h>
#include <omp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/progress.h"
#include "io/checkpoint/digest.h"

void journal_path(const Journals *journals, const char *name, char path[PATH_MAX]) {
  if (strcmp(name, OUTPUT_JOURNAL) == 0)
    snprintf(path, PATH_MAX, "%s", journals->draft);
  else
    snprintf(path, PATH_MAX, "%s/%s", journals->folder, name);
}

// The count if there is none.
static int place_of(const Journals *journals, const char *name) {
  int place = 0;
  while (place < journals->count && strcmp(journals->all[place].name, name) != 0) place++;
  return place;
}

static Status find_or_add(Journals *journals, const char *name, int *place) {
  int count = journals->count;
  if ((*place = place_of(journals, name)) < count) return NULL;
  if ((count & (count - 1)) == 0) {
    journals->all = arena_resize(&journals->memory, journals->all, count, 2 * count + 1, sizeof(Journal));
    journals->followed =
        arena_resize(&journals->memory, journals->followed, count, 2 * count + 1, sizeof(Journal));
    journals->are_mine =
        arena_resize(&journals->memory, journals->are_mine, count, 2 * count + 1, sizeof(bool));
  }
  TRY(arena_status(&journals->memory));
  snprintf(journals->all[journals->count++].name, JOURNAL_NAME_BYTES, "%s", name);
  return NULL;
}

Status journals_claim(Journals *journals, const char *name) {
  char path[PATH_MAX];
  int place = 0;
  TRY(worker_wait(&journals->follower));
  TRY(find_or_add(journals, name, &place));
  journals->are_mine[place] = true;
  journals->followed[place] = journals->all[place];
  journal_path(journals, name, path);
  int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  return descriptor >= 0 && close(descriptor) == 0 ? NULL : cannot_write(EXIT_FAILED, path);
}

void journals_set_manner(Journals *journals, const char *name, JournalManner manner) {
  journals->followed[place_of(journals, name)].manner = manner;
}

static Status bring_up_to_date(const Journals *journals, Journal *journal, bool syncs) {
  char path[PATH_MAX];
  struct stat about;
  journal_path(journals, journal->name, path);
  if ((syncs && !sync_path(path)) || stat(path, &about) != 0) return cannot_write(EXIT_FAILED, path);
  if (journal->manner != JOURNAL_PATCHED)
    TRY(digest_extend(path, journal->length, about.st_size, &journal->digest));
  journal->length = about.st_size;
  return NULL;
}

static Status follow(void *context) {
  const Journals *journals = context;
  omp_set_num_threads(1);
  for (int i = 0; i < journals->count; i++)
    if (journals->are_mine[i] && journals->followed[i].manner == JOURNAL_APPENDED)
      TRY(bring_up_to_date(journals, &journals->followed[i], false));
  return NULL;
}

Status journals_follow(Journals *journals) {
  const double pause = 0.25;
  if (!journals->count || clock_seconds() < journals->followed_at + pause) return NULL;
  journals->followed_at = clock_seconds();
  return worker_start(&journals->follower, follow, journals);
}

static Status take_over(Journals *journals, const Journal *others, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    int place = 0;
    TRY(find_or_add(journals, others[i].name, &place));
    journals->all[place] = others[i];
  }
  return NULL;
}

Status journals_store(Journals *journals, Store *store) {
  SCOPED Arena scratch = {0};
  Comm *comm = store->comm;
  int64_t count = 0, *starts = NEW(&scratch, int64_t, comm->size + 1);
  TRY(arena_status(&scratch));
  TRY(worker_wait(&journals->follower));
  for (int i = 0; i < journals->count; i++) count += journals->are_mine[i];
  TRY(comm_starts(comm, count, starts));
  Journal *written = NEW(&scratch, Journal, starts[comm->size]);
  TRY(arena_status(&scratch));
  for (int64_t i = 0, at = starts[comm->rank]; i < journals->count; i++) {
    if (!journals->are_mine[i]) continue;
    TRY(bring_up_to_date(journals, &journals->followed[i], true));
    written[at++] = journals->followed[i];
  }
  TRY(comm_share(comm, written, starts, sizeof *written));
  TRY(take_over(journals, written, starts[comm->size]));
  if (count) sync_path(journals->folder);
  store_numbers(store, "journals", NULL, STORED_BYTE, journals->all,
                journals->count * (int64_t)sizeof(Journal));
  return NULL;
}

static Status check(const Journals *journals, Comm *comm, const Journal *journal, bool *is_intact) {
  char path[PATH_MAX];
  // A name from a file must not lead out of the folder.
  *is_intact = memchr(journal->name, '\0', JOURNAL_NAME_BYTES) && !strchr(journal->name, '/');
  if (!*is_intact) return NULL;
  journal_path(journals, journal->name, path);
  struct stat about;
  int64_t present = stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size >= journal->length &&
                    journal->length >= 0;
  uint64_t digest = 0;
  TRY(comm_reduce_integers(comm, &present, 1, COMM_MIN));
  if (present && journal->manner != JOURNAL_PATCHED) TRY(digest_file(comm, path, journal->length, &digest));
  *is_intact = present && digest == journal->digest;
  return NULL;
}

Status journals_recall(Journals *journals, Comm *comm, const Source *source, bool *are_intact) {
  SCOPED Arena scratch = {0};
  Span stored;
  TRY(source_read_bytes(source, &scratch, "journals", &stored));
  const Journal *list = (const Journal *)stored.bytes;
  int64_t count = (int64_t)(stored.length / sizeof *list);
  *are_intact = true;
  for (int64_t i = 0; i < count && *are_intact; i++) TRY(check(journals, comm, &list[i], are_intact));
  return *are_intact ? take_over(journals, list, count) : NULL;
}

Status journals_tidy(const Journals *journals) {
  char path[PATH_MAX];
  for (int i = 0; i < journals->count; i++) {
    journal_path(journals, journals->all[i].name, path);
    if (truncate(path, journals->all[i].length) != 0) return cannot_write(EXIT_FAILED, path);
  }
  if (place_of(journals, OUTPUT_JOURNAL) == journals->count) unlink(journals->draft);
  DIR *folder = opendir(journals->folder);
  if (!folder) return cannot_write(EXIT_FAILED, journals->folder);
  for (const struct dirent *entry; (entry = readdir(folder));)
    if (place_of(journals, entry->d_name) == journals->count) unlinkat(dirfd(folder), entry->d_name, 0);
  closedir(folder);
  return NULL;
}
