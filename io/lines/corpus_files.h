// The files of a corpus.
#pragma once

#include "comm/comm.h"
#include "io/lines/plain.h"

typedef enum {
  FILE_PLAIN,   // Can be read from any offset.
  FILE_STREAM,  // Gzip, or another encoding: from start to end, by any rank.
  FILE_PIPE,    // From start to end, by rank 0.
} FileAccess;

typedef struct {
  FileAccess access;
  int64_t start, size;  // The text starts after any byte-order mark.
} CorpusFile;

typedef struct {
  int64_t count;
  const char **paths;  // "-" is standard input.
  CorpusFile *files;
  int64_t expected_bytes;  // Of text; a guess, unless all files are plain.
} CorpusFiles;

// Collective. Folders are searched to any depth, in the order of their names, leaving out hidden entries.
Status corpus_files_list(Comm *comm, Arena *arena, const char *const *operands, int count, bool is_recoded,
                         CorpusFiles *list);
