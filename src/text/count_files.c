#include "text/count_files.h"

#include <stdio.h>

#include "io/decimals.h"

static void store_vocabulary(Store *store, const Vocabulary *vocabulary, const cJSON *notes) {
  int64_t words = vocabulary->words.count;
  FrameColumn counts = {"count",
                        {STORED_INT64, words, 0, 0, store->comm->rank == 0 ? words : 0, vocabulary->counts}};
  anndata_write_frame(store, "obs", &vocabulary->words, &counts);
  anndata_write_notes(store, notes);
}

static void write_word(Line *line, int64_t index, const void *context) {
  const Vocabulary *vocabulary = context;
  line_text(line, name_span(&vocabulary->words, index));
  line_integer(line, vocabulary->counts[index]);
}

static Status append_glove_words(const Writer *writer, const Vocabulary *vocabulary) {
  enum { BUFFER_BYTES = 64 << 10, LINE_BYTES = STORED_BYTES_LIMIT + NUMBER_TEXT_BYTES + 2 };
  char buffer[BUFFER_BYTES + LINE_BYTES], *to = buffer;
  for (int32_t i = 0; i < vocabulary->words.count; i++) {
    to = stpcpy(stpcpy(to, name_text(&vocabulary->words, i)), " ");
    to += integer_format(vocabulary->counts[i], to);
    *to++ = '\n';
    if (to - buffer < BUFFER_BYTES && i + 1 < vocabulary->words.count) continue;
    TRY(writer_append(writer, (Span){buffer, (size_t)(to - buffer)}));
    to = buffer;
  }
  return NULL;
}

Status vocabulary_write(Comm *comm, const Output *output, const Vocabulary *vocabulary, const cJSON *notes) {
  if (names_hdf5(output->path)) {
    Store store;
    anndata_create(&store, comm, output, VOCABULARY_KIND);
    store_vocabulary(&store, vocabulary, notes);
    anndata_write_frame(&store, "var", &(Names){0}, NULL);
    return store_finish(&store);
  }
  if (!has_extension(output->path, ".txt"))
    return table_write(comm, output, "word\tcount", comm->rank == 0 ? vocabulary->words.count : 0, write_word,
                       vocabulary);
  if (comm->rank != 0) return NULL;
  Writer writer;
  TRY(writer_open(&writer, output));
  return writer_close(&writer, append_glove_words(&writer, vocabulary));
}

static void lay_out_pairs(Store *store, const void *context) {
  const Vocabulary *vocabulary = context;
  int64_t words = vocabulary->words.count;
  anndata_start_sparse(store, "X", (int64_t[]){words, words},
                       spread_chunk(smaller(vocabulary->tokens, words * words)));
}

static Status begin(PairFile *file) {
  static const char *const arrays[] = {"X/indptr", "X/indices", "X/data"};
  file->is_begun = true;
  if (file->format == PAIRS_HDF5)
    return spread_open(
        &file->spread, file->comm, file->output, file->checkpoint,
        &(SpreadPlan){COOCCURRENCE_KIND, arrays, LENGTH(arrays), lay_out_pairs, file->vocabulary});
  file->table.comm = file->comm;
  TRY(checkpoint_keep_output(file->checkpoint, file->output));
  if (file->format == PAIRS_TABLE)
    return table_open(&file->table, file->comm, file->output, "word\tcontext\tweight");
  return file->comm->rank == 0 ? writer_open(&file->writer, file->output) : NULL;
}

Status pair_file_open(PairFile *file, Comm *comm, Checkpoint *checkpoint, Output *output,
                      const Vocabulary *vocabulary, const cJSON *notes) {
  PairFormat format = names_hdf5(output->path)              ? PAIRS_HDF5
                      : has_extension(output->path, ".bin") ? PAIRS_GLOVE
                                                            : PAIRS_TABLE;
  *file = (PairFile){comm, output, checkpoint, vocabulary, notes, .format = format};
  return json_number(checkpoint->notes, "output_begun") > 0 ? begin(file) : NULL;
}

Status pair_file_save(void *context, Store *store, Arena *arena, cJSON *notes) {
  PairFile *file = context;
  json_set_number(notes, "output_begun", file->is_begun);
  return file->is_begun && file->format == PAIRS_HDF5 ? spread_save(&file->spread, store, arena) : NULL;
}

typedef struct {
  const Names *words;
  const PairRows *rows;
} PairLines;

static void write_pair(Line *line, int64_t index, const void *context) {
  const PairLines *lines = context;
  const Sparse *pattern = &lines->rows->pattern;
  line_text(line,
            name_span(lines->words, pattern->first_row + range_of(pattern->offsets, pattern->rows, index)));
  line_text(line, name_span(lines->words, pattern->indices[index]));
  line_double(line, lines->rows->weights[index]);
}

static void fill_records(const PairRows *rows, int64_t first, int64_t count, GloveRecord *records) {
  enum { PART = 1 << 14 };
  const Sparse *pattern = &rows->pattern;
#pragma omp parallel for if (count > PART)
  for (int64_t start = first; start < first + count; start += PART) {
    int64_t row = range_of(pattern->offsets, pattern->rows, start);
    for (int64_t at = start; at < smaller(start + PART, first + count); at++) {
      while (pattern->offsets[row + 1] <= at) row++;
      records[at - first] =
          (GloveRecord){(int32_t)(pattern->first_row + row + 1), pattern->indices[at] + 1, rows->weights[at]};
    }
  }
}

static Status append_records(const PairFile *file, const PairRows *rows) {
  enum { BATCH_RECORDS = 1 << 19 };
  SCOPED Arena scratch = {0};
  Comm *comm = file->comm;
  int64_t *counts = NULL;
  GloveRecord *records = NEW(&scratch, GloveRecord, smaller(BATCH_RECORDS, rows->pattern.count));
  TRY(comm_gather(comm, &scratch, &rows->pattern.count, sizeof *counts, (void **)&counts));
  for (int rank = 0; rank < comm->size; rank++)
    for (int64_t first = 0; first < counts[rank]; first += BATCH_RECORDS) {
      int64_t count = rank == comm->rank ? smaller(BATCH_RECORDS, counts[rank] - first) : 0;
      fill_records(rows, first, count, records);
      TRY(writer_append_from(&file->writer, comm, rank,
                             (Span){(const char *)records, count * sizeof *records}));
    }
  return NULL;
}

Status pair_file_append(void *context, const PairRows *rows) {
  PairFile *file = context;
  if (!file->is_begun) TRY(begin(file));
  if (file->format == PAIRS_GLOVE) return append_records(file, rows);
  if (file->format == PAIRS_TABLE)
    return table_append(&file->table, rows->pattern.count, write_pair,
                        &(PairLines){&file->vocabulary->words, rows});
  return spread_append(&file->spread, rows->pattern.rows, rows->pattern.offsets,
                       (const void *[]){rows->pattern.indices, rows->weights});
}

Status pair_file_close(PairFile *file, Status status) {
  if (!file->is_begun) return status;
  if (file->format == PAIRS_TABLE) return table_close(&file->table, status);
  if (file->format == PAIRS_GLOVE) return writer_close(&file->writer, comm_agree(file->comm, status));
  // Last, while the disk takes the rest.
  if (!status && file->comm->rank == 0) {
    store_vocabulary(&file->spread.store, file->vocabulary, file->notes);
    store_link(&file->spread.store, "var", "obs");
  }
  return spread_close(&file->spread, status);
}
