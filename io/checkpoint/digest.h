// Checksums of files. A file's is the sum of its blocks', so ranks and threads can share the reading, and
// that of a file which has grown follows from its new end alone.
#pragma once

#include "comm/comm.h"

// Collective: of the first `length` bytes, which every rank can read.
Status digest_file(Comm *comm, const char *path, int64_t length, uint64_t *digest);

// Turns the digest of the first `known` bytes into that of the first `length`.
Status digest_extend(const char *path, int64_t known, int64_t length, uint64_t *digest);

// A sealed file ends in the digest of all before it, which HDF5 does not mind. Both are collective.
typedef enum { SEAL_ABSENT, SEAL_BROKEN, SEAL_INTACT } Seal;
Status seal_file(Comm *comm, const char *path);
Status seal_check(Comm *comm, const char *path, Seal *seal);
