#include "io/checkpoint/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { BLOCK_BYTES = 256 << 10 };

typedef struct {
  uint64_t digest;
  char mark[8];
} Trailer;

static const char MARK[] = "lodeseal";

// Adds the blocks from number `first` on, up to byte `end`. Bytes that the file lacks change the sum too.
static Status add_blocks(const char *path, int64_t first, int64_t end, uint64_t *digest) {
  SCOPED Arena scratch = {0};
  int64_t blocks = divide_up(end, BLOCK_BYTES);
  int threads = (int)larger(1, smaller(omp_get_max_threads(), blocks - first)), fault = 0;
  char *rooms = NEW(&scratch, char, (int64_t)threads *BLOCK_BYTES);
  TRY(arena_status(&scratch));
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return FAIL("%s: %s", path, strerror(errno));
  uint64_t sum = 0;
#pragma omp parallel for num_threads(threads) reduction(+ : sum) reduction(max : fault)
  for (int64_t block = first; block < blocks; block++) {
    char *room = rooms + (int64_t)omp_get_thread_num() * BLOCK_BYTES;
    ssize_t got =
        pread(descriptor, room, smaller(BLOCK_BYTES, end - block * BLOCK_BYTES), block * BLOCK_BYTES);
    if (got < 0) fault = errno;
    sum += XXH3_64bits_withSeed(room, larger(0, got), block);
  }
  close(descriptor);
  *digest += sum;
  return fault ? FAIL("%s: %s", path, strerror(fault)) : NULL;
}

Status digest_file(Comm *comm, const char *path, int64_t length, uint64_t *digest) {
  SCOPED Arena scratch = {0};
  int64_t blocks = divide_up(length, BLOCK_BYTES);
  uint64_t mine = 0, *all = NULL;
  TRY(add_blocks(path, share_start(blocks, comm->size, comm->rank),
                 smaller(length, share_start(blocks, comm->size, comm->rank + 1) * BLOCK_BYTES), &mine));
  TRY(comm_gather(comm, &scratch, &mine, sizeof mine, (void **)&all));
  *digest = 0;
  for (int rank = 0; rank < comm->size; rank++) *digest += all[rank];
  return NULL;
}

Status digest_extend(const char *path, int64_t known, int64_t length, uint64_t *digest) {
  uint64_t last_block = 0;
  TRY(add_blocks(path, known / BLOCK_BYTES, known, &last_block));
  *digest -= last_block;
  return add_blocks(path, known / BLOCK_BYTES, length, digest);
}

static Status append_trailer(const char *path, Trailer trailer) {
  memcpy(trailer.mark, MARK, sizeof trailer.mark);
  int descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  // A short write sets no errno.
  errno = descriptor < 0 ? errno : ENOSPC;
  bool done = descriptor >= 0 && write(descriptor, &trailer, sizeof trailer) == sizeof trailer &&
              fsync(descriptor) == 0;
  Status status = done ? NULL : cannot_write(EXIT_FAILED, path);
  if (descriptor >= 0) close(descriptor);
  return status;
}

Status seal_file(Comm *comm, const char *path) {
  struct stat about = {0};
  if (comm->rank == 0 && stat(path, &about) != 0) return FAIL("%s: %s", path, strerror(errno));
  int64_t length = about.st_size;
  Trailer trailer = {0};
  TRY(comm_broadcast(comm, &length, sizeof length));
  TRY(digest_file(comm, path, length, &trailer.digest));
  return comm->rank == 0 ? append_trailer(path, trailer) : NULL;
}

Status seal_check(Comm *comm, const char *path, Seal *seal) {
  struct {
    int64_t length;
    Trailer trailer;
  } end = {0};
  int descriptor = comm->rank == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor >= 0) {
    end.length = lseek(descriptor, -(off_t)sizeof end.trailer, SEEK_END);
    if (end.length < 0 || read(descriptor, &end.trailer, sizeof end.trailer) < 0) end.trailer = (Trailer){0};
    close(descriptor);
  }
  TRY(comm_broadcast(comm, &end, sizeof end));
  *seal = SEAL_ABSENT;
  if (memcmp(end.trailer.mark, MARK, sizeof end.trailer.mark) != 0) return NULL;
  uint64_t digest = 0;
  TRY(digest_file(comm, path, end.length, &digest));
  *seal = digest == end.trailer.digest ? SEAL_INTACT : SEAL_BROKEN;
  return NULL;
}
