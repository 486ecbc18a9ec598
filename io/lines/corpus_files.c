#include "io/lines/corpus_files.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/utf8.h"

enum { USUAL_COMPRESSION = 3, USUAL_PIPE_BYTES = 8 << 20 };

// What rank 0 finds. The paths lie end to end, each with its NUL.
typedef struct {
  Arena *arena;
  bool is_recoded;
  CorpusFile *files;
  char *paths;
  int64_t count, bytes, byte_room;
} Listing;

static Status inspect(const char *path, bool is_recoded, CorpusFile *file) {
  int descriptor = -1;
  char head[BYTE_ORDER_MARK_BYTES] = "";
  TRY(input_open(path, &descriptor));
  Status status = read(descriptor, head, sizeof head) < 0 ? REFUSE("%s: %s", path, strerror(errno)) : NULL;
  close(descriptor);
  file->access = is_recoded || memcmp(head, "\x1f\x8b", 2) == 0 ? FILE_STREAM : FILE_PLAIN;
  if (file->access == FILE_PLAIN && memcmp(head, BYTE_ORDER_MARK, sizeof head) == 0)
    file->start = sizeof head;
  return status;
}

// `about` is NULL for standard input.
static Status add_file(Listing *listing, const char *path, const struct stat *about) {
  int64_t length = (int64_t)strlen(path) + 1, count = listing->count;
  if ((count & (count - 1)) == 0)
    listing->files = arena_resize(listing->arena, listing->files, count, 2 * count + 1, sizeof(CorpusFile));
  if (listing->bytes + length > listing->byte_room)
    listing->paths = arena_resize(listing->arena, listing->paths, listing->bytes,
                                  listing->byte_room = 2 * (listing->bytes + length), 1);
  TRY(arena_status(listing->arena));
  memcpy(listing->paths + listing->bytes, path, length);
  listing->bytes += length;
  CorpusFile *file = &listing->files[listing->count++];
  *file = (CorpusFile){.access = FILE_PIPE, .size = USUAL_PIPE_BYTES / USUAL_COMPRESSION};
  if (!about || !S_ISREG(about->st_mode)) return NULL;
  file->size = about->st_size;
  // These name a different file on each rank.
  if (strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 || strcmp(path, "/dev/stdin") == 0) return NULL;
  return inspect(path, listing->is_recoded, file);
}

static int by_name(const FTSENT **a, const FTSENT **b) { return strcmp((*a)->fts_name, (*b)->fts_name); }

static Status add_folder(Listing *listing, const char *path) {
  FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
  if (!walk) return REFUSE("%s: %s", path, strerror(errno));
  int64_t before = listing->count;
  Status status = NULL;
  for (FTSENT *entry = NULL; !status && (entry = fts_read(walk));) {
    int kind = entry->fts_info;
    if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.')
      fts_set(walk, entry, FTS_SKIP);
    else if (kind == FTS_F)
      status = add_file(listing, entry->fts_path, entry->fts_statp);
    else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS || kind == FTS_SLNONE)
      status = REFUSE("%s: %s", entry->fts_path, strerror(kind == FTS_SLNONE ? ENOENT : entry->fts_errno));
  }
  fts_close(walk);
  return status || listing->count > before ? status : REFUSE("%s: the folder holds no files", path);
}

static Status add_operand(Listing *listing, const char *path) {
  struct stat about;
  if (strcmp(path, "-") == 0) return add_file(listing, path, NULL);
  if (stat(path, &about) != 0) return REFUSE("%s: %s", path, strerror(errno));
  return S_ISDIR(about.st_mode) ? add_folder(listing, path) : add_file(listing, path, &about);
}

Status corpus_files_list(Comm *comm, Arena *arena, const char *const *operands, int count, bool is_recoded,
                         CorpusFiles *list) {
  Listing listing = {.arena = arena, .is_recoded = is_recoded};
  for (int i = 0; i < count && comm->rank == 0; i++) TRY(add_operand(&listing, operands[i]));
  int64_t sizes[2] = {listing.count, listing.bytes};
  TRY(comm_broadcast(comm, sizes, sizeof sizes));
  if (!listing.files) {
    listing.files = NEW(arena, CorpusFile, sizes[0]);
    listing.paths = NEW(arena, char, sizes[1]);
  }
  *list =
      (CorpusFiles){.count = sizes[0], .paths = NEW(arena, const char *, sizes[0]), .files = listing.files};
  TRY(arena_status(arena));
  TRY(comm_broadcast(comm, listing.files, sizes[0] * (int64_t)sizeof(CorpusFile)));
  TRY(comm_broadcast(comm, listing.paths, sizes[1]));
  for (int64_t i = 0; i < list->count; i++, listing.paths += strlen(listing.paths) + 1) {
    list->paths[i] = listing.paths;
    list->expected_bytes +=
        list->files[i].size * (list->files[i].access == FILE_PLAIN ? 1 : USUAL_COMPRESSION);
  }
  return NULL;
}
