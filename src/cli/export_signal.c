// Rank 0 does these alone, a piece at a time.
#include "cli/export.h"
#include "io/hdf5/anndata_read.h"
#include "signal/codes_file.h"
#include "signal/sampled.h"

enum { PIECE_NUMBERS = 1 << 20 };

typedef struct {
  const Array *array;
  int64_t first;
  double *values;
} Piece;

static void write_measurement(Line *line, int64_t index, const void *context) {
  const Piece *piece = context;
  const Array *array = piece->array;
  line_integer(line, piece->first + index / array->columns);
  line_integer(line, index % array->columns);
  for (const double *value = piece->values + index * array->element.parts,
                    *end = value + array->element.parts;
       value < end; value++)
    if (element_precision(array->element) == PRECISION_DOUBLE)
      line_double(line, *value);
    else
      line_float(line, (float)*value);
}

// To the table, or else to the recorder.
static Status copy_measurements(Arena *arena, const Array *array, Table *table, Recorder *recorder) {
  const int64_t width = array->columns * array->element.parts, most = divide_up(PIECE_NUMBERS, width);
  Piece piece = {array, 0, NEW(arena, double, smaller(most, array->rows) * width)};
  TRY(arena_status(arena));
  for (; piece.first < array->rows; piece.first += most) {
    int64_t rows = smaller(most, array->rows - piece.first);
    TRY(array_read(array, piece.first, rows, piece.values));
    TRY(table ? table_append(table, rows * array->columns, write_measurement, &piece)
              : recorder_write(recorder, rows, piece.values));
  }
  return NULL;
}

Status export_samples(Call *call) {
  SCOPED_ARRAY Array array = {0};
  bool as_array = has_extension(call->output.path, ".npy");
  if (!as_array) TRY(call_check_table(call));
  if (call->job->comm.rank != 0) return NULL;
  TRY(array_open(&array, call->operands[0], &(ArrayOptions){.dataset = MEASUREMENTS_DATASET}));
  TRY(sampled_describe(&call->memory, &array, &(Demodulator){0}, &(Form){0}));
  json_set_number(call->job->report.result, "signals", (double)array.rows);
  if (as_array) {
    Recorder recorder;
    Form form = {array.rows, (int)array.columns, array.element.parts,
                 .precision = element_precision(array.element), .is_matrix = true};
    Status status = recorder_open(&recorder, &call->output, &form);
    return recorder_close(&recorder,
                          status ? status : copy_measurements(&call->memory, &array, NULL, &recorder));
  }
  Table table;
  Comm alone = {.size = 1};
  Status status = table_open(
      &table, &alone, &call->output,
      array.element.parts == 2 ? "signal\tmeasurement\treal\timaginary" : "signal\tmeasurement\tvalue");
  return table_close(&table, status ? status : copy_measurements(&call->memory, &array, &table, NULL));
}

static Status copy_codes(const Source *source, const Array *data, const int64_t *offsets, CodesFile *file) {
  for (int64_t first = 0, end = 0; first < file->signals; first = end) {
    SCOPED Arena scratch = {0};
    end = larger(first + 1, range_of(offsets, file->signals + 1, offsets[first] + PIECE_NUMBERS));
    Sparse rows;
    Slab place;
    TRY(anndata_read_rows(source, &scratch, "X", (int64_t[]){file->signals, file->atoms}, offsets, first, end,
                          &rows, &place));
    Codes codes = {first, end - first, rows.offsets, rows.indices,
                   .values = NEW(&scratch, double, rows.count * file->parts)};
    TRY(arena_status(&scratch));
    TRY(array_read(data, place.first, place.count, codes.values));
    TRY(codes_file_append(file, &codes));
  }
  return NULL;
}

Status export_codes(Call *call, const Source *source) {
  SCOPED_ARRAY Array data = {.element = {'f', sizeof(float), 1, false}, .columns = 1};
  Slab signals = {0}, atoms = {0};
  int64_t *offsets = NULL;
  if (!has_extension(call->output.path, ".npy")) TRY(call_check_table(call));
  if (call->job->comm.rank != 0) return NULL;
  TRY(source_describe(source, "obs/_index", &signals));
  TRY(source_describe(source, "var/_index", &atoms));
  TRY(anndata_read_offsets(source, &call->memory, "X", signals.rows, &offsets));
  if (offsets[signals.rows]) TRY(array_open(&data, source->path, &(ArrayOptions){.dataset = "X/data"}));
  if (atoms.rows < 1 || atoms.rows > INT32_MAX || data.rows != offsets[signals.rows] || data.columns != 1)
    return source_damaged(source, "X", "has a shape that does not fit the rest of the file");
  json_set_number(call->job->report.result, "signals", (double)signals.rows);
  Comm alone = {.size = 1};
  CodesFile file = {&alone, .signals = signals.rows, .atoms = (int32_t)atoms.rows,
                    .parts = data.element.parts, .precision = element_precision(data.element)};
  Status status = codes_file_open(&file, &call->output, &call->checkpoint);
  return codes_file_close(&file, signals.rows, NULL,
                          status ? status : copy_codes(source, &data, offsets, &file));
}
