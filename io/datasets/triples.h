// Reads a list of named pairs, with values and times, from any of the formats in docs/files.md.
#pragma once

#include "comm/comm.h"
#include "core/names.h"
#include "io/depot/pile.h"
#include "io/lines/dates.h"
#include "io/lines/numbers.h"

// What a file is about, which gives the names that its header may have and the words of messages.
typedef enum {
  TOPIC_RATINGS,
  TOPIC_WORDS,  // Two words and a rating.
  TOPIC_ITEMS,  // An item, and perhaps its title. Cells and the whole file may be empty.
} Topic;

typedef enum {
  VALUES_IGNORED,
  VALUES_REQUIRED,
  VALUES_COUNTS,  // Not negative, and 1 where missing.
} ValueNeed;

typedef enum {
  TIMES_IGNORED,
  TIMES_REQUIRED,
  TIMES_OPTIONAL,  // NaN where missing.
} TimeNeed;

typedef struct {
  const char *encoding, *columns;  // NULL for the default.
  int separator;                   // 0 to detect it.
  Topic topic;
  bool wants_rows_only;  // The columns get the rows' names.
  ValueNeed values;
  TimeNeed times;
  DateOrder date_order;
  Depot *depot;  // Unless NULL, entries beyond its room go there.
} TripleOptions;

// Every rank has all the names, and a pile of entries in the file's order.
typedef struct {
  Names row_names, column_names;
  Pile pile;
} Triples;

// Collective. An input without entries is refused.
Status triples_read(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                    Triples *triples);

// The files that triples_read reads for `path`, which may be a folder.
Status triples_files(Arena *arena, const char *path, const char ***paths, int *count);

// The test file that a LIBPMF folder names, or NULL.
Status triples_test_file(Arena *arena, const char *path, const char **test_path);

// About how many entries the input has, by its size alone. 0 for a pipe.
int64_t triples_estimate(const char *path);
