#include "signal/codes.h"

#include <stdio.h>

#include "io/hdf5/anndata_write.h"
#include "io/hdf5/dense.h"
#include "io/npy.h"

enum { DENSE_PIECE_BYTES = 512 << 10, MOST_DIGITS = 15 };

Status codes_pass(Comm *comm, Arena *arena, int rank, int parts, Codes *codes) {
  if (rank == 0) return NULL;
  bool sends = comm->rank == rank;
  int64_t count = sends ? codes->count : 0, entries = sends ? codes->offsets[count] : 0,
          range[2] = {codes->first, count};
  Span spans[] = {{(char *)range, sizeof range},
                  {(char *)codes->offsets, (count + 1) * sizeof(int64_t)},
                  {(char *)codes->atoms, entries * sizeof(int32_t)},
                  {(char *)codes->values, entries * parts * sizeof(double)},
                  {(char *)codes->residuals, count * sizeof(double)},
                  {(char *)codes->iterations, count * sizeof(int32_t)},
                  {(char *)codes->converged, count * sizeof(int8_t)}};
  for (int i = 0; i < LENGTH(spans); i++)
    TRY(comm_pass(comm, arena, spans[i], sends ? 0 : COMM_NOBODY, comm->rank == 0 ? rank : COMM_NOBODY,
                  &spans[i]));
  if (comm->rank != 0) return NULL;
  memcpy(range, spans[0].bytes, sizeof range);
  *codes = (Codes){range[0],
                   range[1],
                   (int64_t *)spans[1].bytes,
                   (int32_t *)spans[2].bytes,
                   (double *)spans[3].bytes,
                   (double *)spans[4].bytes,
                   (int32_t *)spans[5].bytes,
                   (int8_t *)spans[6].bytes};
  return NULL;
}

static bool names_hdf5(const char *path) {
  return has_extension(path, ".h5") || has_extension(path, ".h5ad") || has_extension(path, ".hdf5");
}

bool names_sparse_codes(const char *path) {
  return names_hdf5(path) || has_extension(path, ".tsv") || has_extension(path, ".csv") ||
         has_extension(path, ".txt");
}

static int digits_of(int64_t count) {
  return count < 0 ? MOST_DIGITS : snprintf(NULL, 0, "%lld", (long long)count);
}

static const char *const COLUMNS[] = {"residual", "atoms", "iterations", "converged"};

static void append_hdf5(CodesFile *file, const Codes *codes) {
  SCOPED Arena scratch = {0};
  Store *store = &file->store;
  int64_t *ends = NEW(&scratch, int64_t, codes->count), entries = codes->offsets[codes->count];
  int32_t *counts = NEW(&scratch, int32_t, codes->count);
  if (!store_check(store, arena_status(&scratch))) return;
  for (int64_t i = 0; i < codes->count; i++) {
    ends[i] = file->entries + codes->offsets[i + 1];
    counts[i] = (int32_t)(codes->offsets[i + 1] - codes->offsets[i]);
  }
  if (file->written == 0 && codes->count > 0)
    dense_append(store, "X/indptr", (Growing){STORED_INT64, 1, 0}, &(int64_t){0}, 1);
  dense_append(store, "X/indptr", (Growing){STORED_INT64, 1, 0}, ends, codes->count);
  dense_append(store, "X/indices", (Growing){STORED_INT32, 1, 0}, codes->atoms, entries);
  dense_append(store, "X/data", (Growing){stored_real(file->precision), file->parts, 0}, codes->values,
               entries);
  dense_append(store, "obs/residual", (Growing){STORED_DOUBLE, 1, 0}, codes->residuals, codes->count);
  dense_append(store, "obs/atoms", (Growing){STORED_INT32, 1, 0}, counts, codes->count);
  dense_append(store, "obs/iterations", (Growing){STORED_INT32, 1, 0}, codes->iterations, codes->count);
  dense_append(store, "obs/converged", (Growing){STORED_BOOL, 1, 0}, codes->converged, codes->count);
  dense_append_numerals(store, "obs/_index", digits_of(file->signals), codes->first, codes->count);
}

static void finish_hdf5(CodesFile *file, const cJSON *notes) {
  Store *store = &file->store;
  dense_append_numerals(store, "var/_index", digits_of(file->atoms), 0, file->atoms);
  anndata_mark(store, "X", "csr_matrix", "0.1.0");
  store_numbers(store, "X", "shape", STORED_INT64, (int64_t[]){file->written, file->atoms}, 2);
  for (int by_signal = 0; by_signal < 2; by_signal++) {
    const char *frame = by_signal ? "obs" : "var";
    anndata_mark(store, frame, "dataframe", "0.2.0");
    store_texts(store, frame, "_index", &(const char *){"_index"}, STORE_SCALAR);
    store_texts(store, frame, "column-order", COLUMNS, by_signal ? LENGTH(COLUMNS) : 0);
    anndata_mark(store, by_signal ? "obs/_index" : "var/_index", "string-array", "0.2.0");
  }
  for (int i = 0; i < LENGTH(COLUMNS); i++) {
    char name[32];
    snprintf(name, sizeof name, "obs/%s", COLUMNS[i]);
    anndata_mark(store, name, "array", "0.2.0");
  }
  anndata_write_notes(store, notes);
}

static Status append_npy(CodesFile *file, const Codes *codes) {
  SCOPED Arena scratch = {0};
  const int64_t width = (int64_t)file->atoms * file->parts,
                row_bytes = width * (int64_t)real_bytes(file->precision);
  const int64_t piece = larger(1, DENSE_PIECE_BYTES / row_bytes);
  char *dense = NEW(&scratch, char, piece *row_bytes);
  TRY(arena_status(&scratch));
  for (int64_t first = 0; first < codes->count; first += piece) {
    int64_t count = smaller(piece, codes->count - first);
    memset(dense, 0, count * row_bytes);
    for (int64_t i = 0; i < count; i++)
      for (int64_t at = codes->offsets[first + i]; at < codes->offsets[first + i + 1]; at++)
        for (int part = 0; part < file->parts; part++)
          real_set(file->precision, dense, i * width + codes->atoms[at] * file->parts + part,
                   codes->values[at * file->parts + part]);
    TRY(writer_append(&file->writer, (Span){dense, (size_t)(count * row_bytes)}));
  }
  return NULL;
}

typedef struct {
  const CodesFile *file;
  const Codes *codes;
} Listing;

static void write_entry(Line *line, int64_t at, const void *context) {
  const CodesFile *file = ((const Listing *)context)->file;
  const Codes *codes = ((const Listing *)context)->codes;
  line_integer(line, codes->first + range_of(codes->offsets, codes->count, at));
  line_integer(line, codes->atoms[at]);
  for (int part = 0; part < file->parts; part++)
    if (file->precision == PRECISION_DOUBLE)
      line_double(line, codes->values[at * file->parts + part]);
    else
      line_float(line, (float)codes->values[at * file->parts + part]);
}

Status codes_file_open(CodesFile *file, const Output *output) {
  file->alone = (Comm){.size = 1};
  file->format = has_extension(output->path, ".npy") ? CODES_NPY
                 : names_hdf5(output->path)          ? CODES_HDF5
                                                     : CODES_TABLE;
  if (file->format == CODES_HDF5) {
    anndata_create(&file->store, &file->alone, output, CODES_KIND);
    store_group(&file->store, "X");
    store_group(&file->store, "obs");
    store_group(&file->store, "var");
    return NULL;
  }
  if (file->format == CODES_TABLE)
    return output->is_direct || names_sparse_codes(output->path)
               ? table_open(&file->table, &file->alone, output,
                            file->parts == 2 ? "signal\tatom\treal\timaginary" : "signal\tatom\tvalue")
               : REFUSE("cannot write %s: coefficients are written as .npy, .h5, .tsv or .csv", output->path);
  char header[NPY_HEADER_BYTES + 1];
  npy_header(
      &(NpyShape){
          {'f', (int)real_bytes(file->precision), file->parts, false}, 2, file->signals, file->atoms, false},
      header);
  TRY(writer_open(&file->writer, output));
  return writer_append(&file->writer, (Span){header, NPY_HEADER_BYTES});
}

Status codes_file_append(CodesFile *file, const Codes *codes) {
  if (file->format == CODES_NPY) TRY(append_npy(file, codes));
  if (file->format == CODES_TABLE)
    TRY(table_append(&file->table, codes->offsets[codes->count], write_entry, &(Listing){file, codes}));
  if (file->format == CODES_HDF5) append_hdf5(file, codes);
  file->written += codes->count;
  file->entries += codes->offsets[codes->count];
  return file->store.status ? failure(file->store.status->exit_code, "%s", file->store.status->message)
                            : NULL;
}

Status codes_file_close(CodesFile *file, const cJSON *notes, Status status) {
  if (file->format == CODES_NPY) return writer_close(&file->writer, status);
  if (file->format == CODES_TABLE) return file->table.comm ? table_close(&file->table, status) : status;
  if (!status && file->written == 0) status = REFUSE("there are no signals to write");
  if (store_check(&file->store, status)) finish_hdf5(file, notes);
  return store_finish(&file->store);
}
