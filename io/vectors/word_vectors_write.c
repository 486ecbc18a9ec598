#include <omp.h>
#include <stdio.h>

#include "io/arrays/npy.h"
#include "io/decimals.h"
#include "io/hdf5/anndata_write.h"
#include "io/table.h"
#include "io/vectors/word_vectors.h"

typedef enum { AS_TABLE, AS_HDF5, AS_TEXT, AS_BINARY, AS_GLOVE, AS_NPY, AS_NOTHING } Format;

// So many numbers are formatted at once by each thread.
enum { PART_NUMBERS = 1 << 16, FLOAT_TEXT_BYTES = 20 };

static Format format_of(const Output *output) {
  static const struct {
    const char *extension;
    Format format;
  } known[] = {{".vec", AS_TEXT}, {".bin", AS_BINARY}, {".txt", AS_GLOVE},
               {".npy", AS_NPY},  {".tsv", AS_TABLE},  {".csv", AS_TABLE}};
  if (names_hdf5(output->path)) return AS_HDF5;
  for (int i = 0; i < LENGTH(known); i++)
    if (has_extension(output->path, known[i].extension)) return known[i].format;
  return output->is_direct ? AS_TABLE : AS_NOTHING;
}

Status word_vectors_check(const Output *output) {
  if (format_of(output) == AS_HDF5 && output->is_direct)
    return REFUSE("cannot write %s: HDF5 can only be written to a file", output->path);
  if (format_of(output) != AS_NOTHING) return NULL;
  return REFUSE("cannot write %s: vectors are written as .h5, .vec, .bin, .txt, .npy, .tsv or .csv",
                output->path);
}

static Status write_hdf5(Comm *comm, const Output *output, const WordVectors *vectors, const cJSON *notes) {
  int64_t words = vectors->words.count;
  FrameColumn counts = {"count", {STORED_INT64, words, 0, 0, comm->rank == 0 ? words : 0, vectors->counts}};
  Store store;
  anndata_create(&store, comm, output, VECTORS_KIND);
  anndata_write_frame(&store, "obs", &vectors->words, vectors->counts ? &counts : NULL);
  anndata_write_frame(&store, "var", &(Names){0}, NULL);
  anndata_write_array(
      &store, VECTORS_ARRAY,
      (Slab){STORED_FLOAT, words, vectors->width, vectors->first, vectors->count, vectors->values});
  anndata_write_notes(&store, notes);
  return store_finish(&store);
}

// Some of a rank's vectors.
static WordVectors part_of(const WordVectors *vectors, int64_t start, int64_t most) {
  WordVectors part = *vectors;
  start = smaller(start, vectors->count);
  part.first += (int32_t)start;
  part.count = (int32_t)smaller(most, vectors->count - start);
  part.values += start * vectors->width;
  return part;
}

static void write_cells(Line *line, int64_t index, const void *context) {
  const WordVectors *part = context;
  line_text(line, name_span(&part->words, part->first + index));
  for (int k = 0; k < part->width; k++) line_float(line, part->values[index * part->width + k]);
}

static int64_t most_bytes(const WordVectors *part) {
  const int64_t *offsets = part->words.offsets + part->first;
  return offsets[part->count] - offsets[0] + part->count * ((int64_t)part->width * FLOAT_TEXT_BYTES + 1) +
         NUMBER_TEXT_BYTES;
}

static Span format_records(const WordVectors *part, Format format, char *start) {
  char *to = start;
  for (int64_t i = 0; i < part->count; i++) {
    const float *values = part->values + i * part->width;
    if (format != AS_NPY) to = stpcpy(to, name_text(&part->words, part->first + i));
    if (format == AS_BINARY) *to++ = ' ';
    if (format == AS_BINARY || format == AS_NPY) to = mempcpy(to, values, part->width * sizeof *values);
    for (int k = 0; k < part->width && (format == AS_TEXT || format == AS_GLOVE); k++) {
      *to++ = ' ';
      to += float_format(values[k], to);
    }
    if (format != AS_NPY) *to++ = '\n';
  }
  return (Span){start, (size_t)(to - start)};
}

// An open output of any format but HDF5.
typedef struct {
  Comm *comm;
  Format format;
  int parts;  // The same on all ranks.
  int64_t part_rows;
  Table table;
  Writer writer;
} Sequence;

// Appends rank `rank`'s vectors; the other ranks give none.
static Status append_records(const Sequence *sequence, int rank, const WordVectors *vectors) {
  SCOPED Arena scratch = {0};
  Span *texts = NEW(&scratch, Span, sequence->parts);
  TRY(arena_status(&scratch));
  for (int i = 0; i < sequence->parts; i++) {
    WordVectors part = part_of(vectors, i * sequence->part_rows, sequence->part_rows);
    texts[i].bytes = NEW(&scratch, char, most_bytes(&part));
  }
  TRY(arena_status(&scratch));
#pragma omp parallel for
  for (int i = 0; i < sequence->parts; i++) {
    WordVectors part = part_of(vectors, i * sequence->part_rows, sequence->part_rows);
    texts[i] = format_records(&part, sequence->format, (char *)texts[i].bytes);
  }
  for (int i = 0; i < sequence->parts; i++)
    TRY(writer_append_from(&sequence->writer, sequence->comm, rank, texts[i]));
  return NULL;
}

static Status append_all(Sequence *sequence, const WordVectors *vectors) {
  SCOPED Arena scratch = {0};
  Comm *comm = sequence->comm;
  int64_t mine[2] = {vectors->count, omp_get_max_threads()}, (*all)[2] = NULL;
  TRY(comm_gather(comm, &scratch, mine, sizeof mine, (void **)&all));
  sequence->part_rows = divide_up(PART_NUMBERS, vectors->width);
  for (int rank = 0; rank < comm->size; rank++) {
    sequence->parts = (int)all[rank][1];
    int64_t rows = sequence->parts * sequence->part_rows;
    for (int64_t start = 0; start < all[rank][0]; start += rows) {
      WordVectors batch = part_of(vectors, start, rank == comm->rank ? rows : 0);
      TRY(sequence->format == AS_TABLE ? table_append(&sequence->table, batch.count, write_cells, &batch)
                                       : append_records(sequence, rank, &batch));
    }
  }
  return NULL;
}

static Status write_table(Sequence *sequence, const Output *output, const WordVectors *vectors) {
  enum { NAME_BYTES = 24 };
  SCOPED Arena scratch = {0};
  char *header = NEW(&scratch, char, NAME_BYTES *(vectors->width + 1));
  TRY(arena_status(&scratch));
  char *end = stpcpy(header, "word");
  for (int k = 1; k <= vectors->width; k++) end += snprintf(end, NAME_BYTES, "\tdimension_%d", k);
  Status status = table_open(&sequence->table, sequence->comm, output, header);
  return table_close(&sequence->table, status ? status : append_all(sequence, vectors));
}

static Status begin(Sequence *sequence, const Output *output, const WordVectors *vectors) {
  const Names *words = &vectors->words;
  char header[NPY_HEADER_BYTES + 1] = "";
  for (int32_t i = 0; i < words->count && sequence->format != AS_NPY; i++)
    if (strpbrk(name_text(words, i), " \t\r\n"))
      return REFUSE("cannot write %s: word %d has a space in it, which only .h5 and tables can hold",
                    output->path, i + 1);
  TRY(writer_open(&sequence->writer, output));
  if (sequence->format == AS_NPY) {
    npy_header(&(NpyShape){{'f', sizeof(float), 1, false}, 2, words->count, vectors->width, false}, header);
    return writer_append(&sequence->writer, (Span){header, NPY_HEADER_BYTES});
  }
  if (sequence->format != AS_GLOVE) snprintf(header, sizeof header, "%d %d\n", words->count, vectors->width);
  return writer_append(&sequence->writer, span_of(header));
}

Status word_vectors_write(Comm *comm, const Output *output, const WordVectors *vectors, const cJSON *notes) {
  Sequence sequence = {comm, .format = format_of(output)};
  if (sequence.format == AS_HDF5) return write_hdf5(comm, output, vectors, notes);
  if (sequence.format == AS_TABLE) return write_table(&sequence, output, vectors);
  Status status = comm->rank == 0 ? begin(&sequence, output, vectors) : NULL;
  return writer_close(&sequence.writer, comm_agree(comm, status ? status : append_all(&sequence, vectors)));
}
