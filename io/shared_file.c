#include "io/shared_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

Status shared_file_open(SharedFile *file, const Comm *comm, const Output *output) {
  int descriptor = open(output->draft, O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return cannot_write(EXIT_FAILED, output->path);
  *file = (SharedFile){comm, output, .descriptor = descriptor};
  return NULL;
}

static bool spans_nodes(const SharedFile *file) { return file->comm->local_size < file->comm->size; }

// Across nodes, NFS would without a lock write back whole pages, with zeros for what others have put there.
// On one node the kernel lets in one writer at a time, and the rest had better sleep here than spin there.
// File systems that have no locks do without.
static void lock(const SharedFile *file, const Placed *piece, short type) {
  struct flock range = {.l_type = type};
  if (spans_nodes(file))
    range = (struct flock){.l_type = type, .l_start = piece->offset, .l_len = (off_t)piece->bytes.length};
  if (file->comm->size > 1) fcntl(file->descriptor, F_OFD_SETLKW, &range);
}

static Status write_piece(const SharedFile *file, const Placed *piece) {
  for (ssize_t at = 0, written = 0; at < (ssize_t)piece->bytes.length; at += written)
    if ((written = pwrite(file->descriptor, piece->bytes.bytes + at, piece->bytes.length - at,
                          piece->offset + at)) < 0)
      return cannot_write(EXIT_FAILED, file->output->path);
  return NULL;
}

static Status write_pieces(const SharedFile *file, const Placed *pieces, int64_t count) {
  enum { WORTH_FLUSHING = 256 << 10 };
  bool each = spans_nodes(file);
  Status status = NULL;
  for (int64_t i = 0; i < count && !status; i++) {
    if (each || i == 0) lock(file, &pieces[i], F_WRLCK);
    status = write_piece(file, &pieces[i]);
    if (each || i == count - 1 || status) lock(file, &pieces[i], F_UNLCK);
  }
  for (const Placed *piece = pieces; piece < pieces + count; piece++)
    if (piece->bytes.length >= WORTH_FLUSHING)
      sync_file_range(file->descriptor, piece->offset, (off_t)piece->bytes.length, SYNC_FILE_RANGE_WRITE);
  return status;
}

static Status write_copies(void *context) {
  const SharedFile *file = context;
  return write_pieces(file, file->pieces, file->count);
}

Status shared_file_write(SharedFile *file, const Placed *pieces, int64_t count, bool behind) {
  TRY(worker_wait(&file->writer));
  if (!behind) return write_pieces(file, pieces, count);
  int64_t bytes = count * (int64_t)sizeof *pieces;
  for (int64_t i = 0; i < count; i++) bytes += (int64_t)pieces[i].bytes.length;
  if (bytes >= file->room)
    file->pieces = arena_resize(&file->memory, file->pieces, 0, file->room = bytes + bytes / 4 + 1, 1);
  TRY(arena_status(&file->memory));
  char *to = (char *)(file->pieces + count);
  for (file->count = 0; file->count < count; file->count++, pieces++) {
    file->pieces[file->count] = (Placed){pieces->offset, {to, pieces->bytes.length}};
    to = mempcpy(to, pieces->bytes.bytes, pieces->bytes.length);
  }
  return worker_start(&file->writer, write_copies, file);
}

Status shared_file_sync(SharedFile *file) {
  TRY(worker_wait(&file->writer));
  return !file->output || fdatasync(file->descriptor) == 0 ? NULL
                                                           : cannot_write(EXIT_FAILED, file->output->path);
}

void shared_file_close(SharedFile *file) {
  worker_close(&file->writer);
  if (file->output) close(file->descriptor);
  arena_free(&file->memory);
  file->output = NULL;
}
