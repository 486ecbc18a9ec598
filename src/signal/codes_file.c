#include "signal/codes_file.h"

#include <stdio.h>

#include "io/arrays/npy.h"
#include "io/hdf5/anndata_write.h"

enum { DENSE_PIECE_BYTES = 512 << 10, MOST_DIGITS = 15 };

bool names_sparse_codes(const char *path) {
  return names_hdf5(path) || has_extension(path, ".tsv") || has_extension(path, ".csv") ||
         has_extension(path, ".txt");
}

static int digits_of(int64_t count) {
  return count < 0 ? MOST_DIGITS : snprintf(NULL, 0, "%lld", (long long)count);
}

static const char *const COLUMNS[] = {"residual", "atoms", "iterations", "converged"};
static const char *const ARRAYS[] = {"X/indptr",  "X/indices",      "X/data",        "obs/residual",
                                     "obs/atoms", "obs/iterations", "obs/converged", "obs/_index"};

static void lay_out(Store *store, const void *context) {
  const CodesFile *file = context;
  const int64_t usual_signals = 1 << 16, usual_atoms = 8,
                signals = file->signals < 0 ? usual_signals : file->signals;
  const int64_t rows = spread_chunk(signals), entries = spread_chunk(signals * usual_atoms);
  const Growing types[] = {{.type = STORED_INT64},
                           {.type = STORED_INT32},
                           {stored_real(file->precision), .is_complex = file->parts == 2},
                           {.type = STORED_DOUBLE},
                           {.type = STORED_INT32},
                           {.type = STORED_INT32},
                           {.type = STORED_BOOL},
                           {.digits = digits_of(file->signals)}};
  store_group(store, "X");
  anndata_start_frame(store, "obs", COLUMNS, LENGTH(COLUMNS));
  for (int i = 0; i < LENGTH(types); i++)
    (i <= SPREAD_VALUES ? growing_create : anndata_start_column)(
        store, ARRAYS[i], types[i], i == SPREAD_INDICES || i == SPREAD_VALUES ? entries : rows);
}

static Status append_hdf5(CodesFile *file, const Codes *codes) {
  SCOPED Arena scratch = {0};
  const int64_t reals = codes->offsets[codes->count] * file->parts;
  int32_t *counts = NEW(&scratch, int32_t, codes->count);
  void *values = arena_allocate(&scratch, reals, real_bytes(file->precision));
  const char *names = growing_numerals(&scratch, digits_of(file->signals), codes->first, codes->count);
  TRY(arena_status(&scratch));
  for (int64_t i = 0; i < codes->count; i++) counts[i] = (int32_t)(codes->offsets[i + 1] - codes->offsets[i]);
  for (int64_t i = 0; i < reals; i++) real_set(file->precision, values, i, codes->values[i]);
  return spread_append(&file->spread, codes->count, codes->offsets,
                       (const void *[]){codes->atoms, values, codes->residuals, counts, codes->iterations,
                                        codes->converged, names});
}

static void finish_hdf5(CodesFile *file, int64_t signals, const cJSON *notes) {
  SCOPED Arena scratch = {0};
  Store *store = &file->spread.store;
  const Growing numerals = {.digits = digits_of(file->atoms)};
  const char *names = growing_numerals(&scratch, numerals.digits, 0, file->atoms);
  store_check(store, arena_status(&scratch));
  anndata_start_frame(store, "var", NULL, 0);
  anndata_start_column(store, "var/_index", numerals, spread_chunk(file->atoms));
  growing_append(store, "var/_index", numerals, names, file->atoms);
  anndata_mark_sparse(store, "X", (int64_t[]){signals, file->atoms});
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
    Placed rows = {NPY_HEADER_BYTES + (codes->first + first) * row_bytes,
                   {dense, (size_t)(count * row_bytes)}};
    TRY(file->shared.output ? shared_file_write(&file->shared, &rows, 1, false)
                            : writer_append(&file->writer, rows.bytes));
  }
  return NULL;
}

// A pipe takes its rows in order, from rank 0.
static Status funnel_npy(CodesFile *file, const Codes *codes) {
  for (int rank = 0; rank < file->comm->size; rank++) {
    SCOPED Arena received = {0};
    Codes passed = *codes;
    TRY(codes_pass(file->comm, &received, rank, &passed));
    if (file->comm->rank == 0) TRY(append_npy(file, &passed));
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

static Status open_npy(CodesFile *file, const Output *output) {
  char header[NPY_HEADER_BYTES + 1];
  npy_header(
      &(NpyShape){
          {'f', (int)real_bytes(file->precision), file->parts, false}, 2, file->signals, file->atoms, false},
      header);
  if (file->comm->rank == 0) TRY(writer_open(&file->writer, output));
  if (file->comm->rank == 0 && !file->writer.continues)
    TRY(writer_append(&file->writer, (Span){header, NPY_HEADER_BYTES}));
  TRY(comm_agree(file->comm, NULL));
  return output->is_direct || file->comm->size == 1 ? NULL
                                                    : shared_file_open(&file->shared, file->comm, output);
}

Status codes_file_open(CodesFile *file, Output *output, Checkpoint *checkpoint) {
  file->format = has_extension(output->path, ".npy") ? CODES_NPY
                 : names_hdf5(output->path)          ? CODES_HDF5
                                                     : CODES_TABLE;
  if (file->format == CODES_HDF5)
    return spread_open(&file->spread, file->comm, output, checkpoint,
                       &(SpreadPlan){CODES_KIND, ARRAYS, LENGTH(ARRAYS), lay_out, file});
  if (file->format == CODES_TABLE && !output->is_direct && !names_sparse_codes(output->path))
    return REFUSE("cannot write %s: coefficients are written as .npy, .h5, .tsv or .csv", output->path);
  TRY(checkpoint_keep_output(checkpoint, output));
  if (file->format == CODES_NPY && output->is_kept && file->comm->rank == 0 && file->comm->size > 1)
    journals_set_manner(&checkpoint->journals, OUTPUT_JOURNAL, JOURNAL_SCATTERED);
  if (file->format == CODES_NPY) return open_npy(file, output);
  return table_open(&file->table, file->comm, output,
                    file->parts == 2 ? "signal\tatom\treal\timaginary" : "signal\tatom\tvalue");
}

Status codes_file_append(CodesFile *file, const Codes *codes) {
  if (file->format == CODES_NPY) return (file->shared.output ? append_npy : funnel_npy)(file, codes);
  if (file->format == CODES_HDF5) return append_hdf5(file, codes);
  return table_append(&file->table, codes->offsets[codes->count], write_entry, &(Listing){file, codes});
}

Status codes_file_save(CodesFile *file, Store *store, Arena *arena) {
  return file->format == CODES_HDF5 ? spread_save(&file->spread, store, arena)
                                    : shared_file_sync(&file->shared);
}

Status codes_file_close(CodesFile *file, int64_t signals, const cJSON *notes, Status status) {
  if (file->format == CODES_TABLE) return file->table.comm ? table_close(&file->table, status) : status;
  if (file->format == CODES_NPY) {
    if (!status) status = shared_file_sync(&file->shared);
    shared_file_close(&file->shared);
    return writer_close(&file->writer, comm_agree(file->comm, status));
  }
  if (!status && signals == 0) status = REFUSE("there are no signals to write");
  if (!status && file->comm->rank == 0) finish_hdf5(file, signals, notes);
  return spread_close(&file->spread, status);
}
