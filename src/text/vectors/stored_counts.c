#include "text/vectors/stored_counts.h"

#include <float.h>
#include <sys/stat.h>

#include "io/arrays/array.h"
#include "io/hdf5/anndata_read.h"
#include "text/count_files.h"

Status stored_vocabulary_read(const Source *source, Arena *arena, Vocabulary *vocabulary) {
  *vocabulary = (Vocabulary){0};
  TRY(anndata_read_names(source, arena, "obs", &vocabulary->words));
  Slab counts = {STORED_INT64, vocabulary->words.count, .count = vocabulary->words.count};
  TRY(source_read(source, arena, "obs/count", &counts));
  vocabulary->counts = counts.values;
  for (int32_t word = 0; word < vocabulary->words.count; word++)
    if (vocabulary->counts[word] < 0 ||
        __builtin_add_overflow(vocabulary->tokens, vocabulary->counts[word], &vocabulary->tokens))
      return source_damaged(source, "obs/count", "has an impossible count");
  return NULL;
}

static bool is_count(double weight) { return weight >= 0 && weight <= FLT_MAX; }

static Status read_piece(const Source *source, const int64_t *offsets, int32_t words, int32_t first,
                         int32_t end, PairSink *sink, void *context) {
  SCOPED Arena scratch = {0};
  PairRows rows;
  Slab weights;
  TRY(anndata_read_rows(source, &scratch, "X", (int64_t[]){words, words}, offsets, first, end, &rows.pattern,
                        &weights));
  weights.type = STORED_DOUBLE;
  TRY(source_read(source, &scratch, "X/data", &weights));
  rows.weights = weights.values;
  int wrong = 0;
#pragma omp parallel for reduction(| : wrong)
  for (int64_t at = 0; at < weights.count; at++) wrong |= !is_count(rows.weights[at]);
  if (wrong) return source_damaged(source, "X", "has a count that is negative, too large or not a number");
  return sink(context, &rows);
}

Status stored_pairs_read(Comm *comm, const Source *source, int32_t words, int64_t room, PairSink *sink,
                         void *context) {
  SCOPED Arena scratch = {0};
  int64_t *offsets = NULL;
  TRY(anndata_read_offsets(source, &scratch, "X", words, &offsets));
  room = smaller(room, divide_up(offsets[words], comm->size));
  int32_t next = 0;
  do {
    int32_t first = next, end = next;
    for (int rank = 0; rank < comm->size; rank++) {
      int32_t start = next;
      next = (int32_t)smaller(words, larger(next + 1, range_of(offsets, words + 1, offsets[next] + room)));
      if (rank == comm->rank) first = start, end = next;
    }
    TRY(read_piece(source, offsets, words, first, end, sink, context));
  } while (next < words);
  return NULL;
}

Status glove_records_read(const char *path, Counts *counts) {
  SCOPED Arena scratch = {0};
  SCOPED_ARRAY Array file = {0};
  const Owners *owners = &counts->owners;
  const Comm *comm = owners->comm;
  const int64_t unit = sizeof(GloveRecord);
  struct stat about;
  TRY(array_open_plain(&file, path));
  if (fstat(file.descriptor, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size % unit)
    return REFUSE("%s: this is not a file of GloVe's %d-byte records, or it is cut off", path, (int)unit);
  int64_t total = about.st_size / unit, pieces = round_up(divide_up(total, counts->room), comm->size);
  GloveRecord *records = NEW(&scratch, GloveRecord, smaller(total, counts->room));
  TRY(arena_status(&scratch));
  for (int64_t piece = comm->rank; piece < pieces; piece += comm->size) {
    int64_t first = share_start(total, pieces, piece), count = share_start(total, pieces, piece + 1) - first;
    int64_t bad = count;
    TRY(file_read_at(file.descriptor, path, records, first * unit, count * unit));
#pragma omp parallel for reduction(min : bad)
    for (int64_t i = 0; i < count; i++) {
      uint32_t word = (uint32_t)records[i].word - 1, context = (uint32_t)records[i].context - 1;
      if (larger(word, context) < owners->words && is_count(records[i].weight))
        counts->incoming.pairs[i] =
            (Pair){owners->rows[word], owners->rows[context], (float)records[i].weight};
      else
        bad = smaller(bad, i);
    }
    if (bad < count)
      return REFUSE("%s, record %lld: %d, %d, %g is not a count of two of the %d words of --vocab", path,
                    (long long)first + bad + 1, records[bad].word, records[bad].context, records[bad].weight,
                    owners->words);
    TRY(counts_add_incoming(counts, count));
  }
  return NULL;
}
