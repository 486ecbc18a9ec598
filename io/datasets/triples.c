#include "io/datasets/triples.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "io/hdf5/anndata_triples.h"
#include "io/lines/delimited.h"
#include "io/lines/plain.h"
#include "io/output.h"

// A LIBPMF folder's file `meta`: the shape, then the count and name of the training and the test file.
typedef struct {
  const char *paths[2];
  int64_t counts[2];
} Meta;

static bool is_folder(const char *path) {
  struct stat about;
  return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static Status read_meta(Arena *arena, const char *folder, Meta *meta) {
  *meta = (Meta){0};
  const char *path = arena_format(arena, "%s/meta", folder);
  TRY(arena_status(arena));
  FILE *file = fopen(path, "re");
  if (!file) return NULL;
  char counts[2][32] = {"", ""}, names[2][256] = {"", ""};
  int found = fscanf(file, "%*s %*s %31s %255s %31s %255s", counts[0], names[0], counts[1], names[1]) / 2;
  fclose(file);
  if (found < 1)
    return REFUSE("%s, line 2: expected the number of training ratings and their file's name", path);
  for (int i = 0; i < found; i++) {
    meta->counts[i] = strtoll(counts[i], NULL, 10);
    meta->paths[i] = arena_format(arena, "%s/%s", folder, names[i]);
  }
  return arena_status(arena);
}

Status triples_test_file(Arena *arena, const char *path, const char **test_path) {
  Meta meta;
  TRY(read_meta(arena, path, &meta));
  *test_path = meta.counts[1] > 0 ? meta.paths[1] : NULL;
  return NULL;
}

// Tools that write a folder of parts mark their own files with a dot or an underscore.
static int is_part(const struct dirent *entry) { return entry->d_name[0] != '.' && entry->d_name[0] != '_'; }

static Status list_folder(Arena *arena, const char *folder, const char ***paths, int *count) {
  struct dirent **entries = NULL;
  if ((*count = scandir(folder, &entries, is_part, versionsort)) < 0)
    return REFUSE("%s: %s", folder, strerror(errno));
  *paths = NEW(arena, const char *, *count);
  for (int i = 0; i < *count; i++) {
    if (*paths) (*paths)[i] = arena_format(arena, "%s/%s", folder, entries[i]->d_name);
    free(entries[i]);
  }
  free(entries);
  return *count ? arena_status(arena) : REFUSE("%s: the folder is empty", folder);
}

Status triples_files(Arena *arena, const char *path, const char ***paths, int *count) {
  Meta meta;
  TRY(read_meta(arena, path, &meta));
  if (!meta.paths[0] && is_folder(path)) return list_folder(arena, path, paths, count);
  *paths = NEW(arena, const char *, *count = 1);
  TRY(arena_status(arena));
  **paths = meta.paths[0] ? meta.paths[0] : path;
  return NULL;
}

Status triples_read(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                    Triples *triples) {
  SCOPED Arena scratch = {0};
  Meta meta;
  const char **paths = NULL;
  int path_count = 0;
  TRY(read_meta(&scratch, path, &meta));
  TRY(triples_files(&scratch, path, &paths, &path_count));
  TRY(is_hdf5(path) ? anndata_read_triples(comm, arena, path, options, triples)
                    : delimited_read(comm, arena, paths, path_count, options, triples));

  int64_t count = triples->pile.count;
  TRY(comm_reduce_integers(comm, &count, 1, COMM_SUM));
  if (meta.paths[0] && count != meta.counts[0])
    return REFUSE("%s/meta, line 2: it promises %lld ratings, and %s has %lld", path,
                  (long long)meta.counts[0], meta.paths[0], (long long)count);
  if (count > 0 || options->topic == TOPIC_ITEMS) return NULL;
  return REFUSE("%s, line 1: the input is empty, or no line holds %s%s", input_name(path),
                options->topic == TOPIC_WORDS ? "two words" : "a user, an item",
                options->values == VALUES_REQUIRED ? " and a rating that is a number" : "");
}

int64_t triples_estimate(const char *path) {
  enum { TEXT_BYTES = 16, PACKED_BYTES = 6 };  // For one entry, typically.
  struct stat about;
  if (stat(path, &about) != 0 || !S_ISREG(about.st_mode)) return 0;
  return about.st_size / (has_extension(path, ".gz") || is_hdf5(path) ? PACKED_BYTES : TEXT_BYTES);
}
