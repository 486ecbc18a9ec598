#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

bool has_extension(const char *path, const char *extension) {
  return path && strlen(path) >= strlen(extension) &&
         strcasecmp(path + strlen(path) - strlen(extension), extension) == 0;
}

bool names_hdf5(const char *path) {
  return has_extension(path, ".h5") || has_extension(path, ".h5ad") || has_extension(path, ".hdf5");
}

static Status check_existing(Output *output, const struct stat *about) {
  struct stat other;
  if (S_ISDIR(about->st_mode)) return REFUSE("cannot write %s: it is a folder", output->path);
  if (access(output->path, W_OK) != 0) return cannot_write(EXIT_BAD_INPUT, output->path);
  output->is_direct =
      !S_ISREG(about->st_mode) ||
      (fstat(STDOUT_FILENO, &other) == 0 && about->st_dev == other.st_dev && about->st_ino == other.st_ino);
  // A link stays, and the file that it points to is replaced.
  if (!output->is_direct && !realpath(output->path, output->target))
    return cannot_write(EXIT_BAD_INPUT, output->path);
  return NULL;
}

// Spells a new file's path in full, so that two names for it compare equal.
static Status resolve_new(Output *output) {
  char copy[PATH_MAX], folder[PATH_MAX];
  const char *slash = strrchr(output->path, '/');
  snprintf(copy, sizeof copy, "%.*s.", slash ? (int)(slash + 1 - output->path) : 0, output->path);
  if (!realpath(copy, folder)) return cannot_write(EXIT_BAD_INPUT, output->path);
  int length =
      snprintf(output->target, sizeof output->target, "%s/%s", folder, slash ? slash + 1 : output->path);
  return length < (int)sizeof output->target ? NULL
                                             : REFUSE("cannot write %s: the path is too long", output->path);
}

static Status check_path(Output *output) {
  struct stat about;
  TRY(stat(output->path, &about) == 0 ? check_existing(output, &about) : resolve_new(output));
  if (output->is_direct) return NULL;
  if (snprintf(output->draft, sizeof output->draft, "%s.part-XXXXXX", output->target) >=
      (int)sizeof output->draft)
    return REFUSE("cannot write %s: the path is too long", output->path);
  int descriptor = mkstemp(output->draft);
  if (descriptor < 0) return cannot_write(EXIT_BAD_INPUT, output->path);
  // Only the name is kept, so that a run which is killed before it writes leaves nothing behind.
  close(descriptor);
  unlink(output->draft);
  return NULL;
}

Status output_prepare(Output *output, Comm *comm, const char *path) {
  if (path && strcmp(path, "-") == 0) path = NULL;
  if (path && !*path) return REFUSE("an output's name is empty");
  *output = (Output){.path = path, .is_direct = !path};
  if (path && comm->rank == 0) TRY(check_path(output));
  if (path) TRY(comm_broadcast(comm, output, sizeof *output));
  output->path = path;
  if (!output->is_direct) watch_draft(comm->watch, output->draft);
  return NULL;
}

bool sync_path(const char *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  // Some file systems cannot sync a folder.
  bool synced = fsync(descriptor) == 0 || errno == EINVAL;
  return close(descriptor) == 0 && synced;
}

Status output_conclude(const Output *output, Status status) {
  if (output->is_direct) return status;
  struct stat old;
  if (!status && stat(output->target, &old) == 0) chmod(output->draft, old.st_mode & 0777);
  if (!status && (!sync_path(output->draft) || rename(output->draft, output->target) != 0))
    status = cannot_write(EXIT_FAILED, output->path);
  char folder[PATH_MAX];
  memcpy(folder, output->target, sizeof folder);
  if (!status) sync_path(dirname(folder));
  if (status && !output->is_kept) unlink(output->draft);
  return status;
}

static Status output_failure(const Output *output) {
  return cannot_write(EXIT_FAILED, output->path ? output->path : "standard output");
}

Status writer_open(Writer *writer, const Output *output) {
  int descriptor = !output->path       ? dup(STDOUT_FILENO)
                   : output->is_direct ? open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC)
                   : output->is_kept   ? open(output->draft, O_WRONLY | O_APPEND | O_CLOEXEC)
                                       : open(output->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return output_failure(output);
  *writer = (Writer){output, descriptor, output->is_kept && lseek(descriptor, 0, SEEK_END) > 0};
  return NULL;
}

void start_writeback(int descriptor) { sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE); }

Status writer_append(const Writer *writer, Span bytes) {
  enum { PIECE = 16 << 20, WORTH_FLUSHING = 256 << 10 };
  for (size_t at = 0; at < bytes.length;) {
    ssize_t written =
        write(writer->descriptor, bytes.bytes + at, smaller(PIECE, (int64_t)(bytes.length - at)));
    if (written < 0) return output_failure(writer->output);
    if (written >= WORTH_FLUSHING && !writer->output->is_direct) start_writeback(writer->descriptor);
    at += written;
  }
  return NULL;
}

Status output_write(const Output *output, Span head, Span body) {
  Writer writer = {0};
  TRY(writer_open(&writer, output));
  Status status = writer_append(&writer, head);
  return writer_close(&writer, status ? status : writer_append(&writer, body));
}

Status writer_append_from(const Writer *writer, Comm *comm, int rank, Span bytes) {
  SCOPED Arena scratch = {0};
  if (rank != 0)
    TRY(comm_pass(comm, &scratch, bytes, comm->rank == rank ? 0 : COMM_NOBODY,
                  comm->rank == 0 ? rank : COMM_NOBODY, &bytes));
  return comm->rank == 0 ? writer_append(writer, bytes) : NULL;
}

Status writer_close(Writer *writer, Status status) {
  const Output *output = writer->output;
  if (!output) return status;
  if (close(writer->descriptor) != 0 && !status) status = output_failure(output);
  *writer = (Writer){0};
  return output_conclude(output, status);
}
