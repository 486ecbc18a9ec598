// Reads what `vocab` and `cooccur` have stored.
#pragma once

#include "io/hdf5/source.h"
#include "text/vectors/counts.h"

// The words and their counts, of either kind of file. `tokens` is the sum of those.
Status stored_vocabulary_read(const Source *source, Arena *arena, Vocabulary *vocabulary);

// Collective: hands the matrix to the sink as cooccur_count does, in pieces of about `room` pairs.
Status stored_pairs_read(Comm *comm, const Source *source, int32_t words, int64_t room, PairSink *sink,
                         void *context);

// Collective: adds GloVe's records, which may be in any order.
Status glove_records_read(const char *path, Counts *counts);
