#include "io/lines/delimited.h"

#include "comm/partition.h"
#include "io/lines/records.h"
#include "io/lines/text.h"

typedef struct {
  Comm *comm;
  Arena *arena, *scratch;
  RecordReader reader;
  Entries entries;
  int64_t capacity;
  int64_t *batch_ends, batches;
  bool has_blocks;
} Reading;

// Each block writes at a place reserved by its number of lines.
typedef struct {
  const Reading *reading;
  const Text *text;
  int64_t *starts, *ends;
} Batch;

static Status reserve(Reading *reading, int64_t more) {
  Entries *entries = &reading->entries;
  if (entries->rows && entries->count + more <= reading->capacity) return NULL;
  const TripleOptions *options = reading->reader.options;
  int64_t kept = entries->count, capacity = reading->capacity = larger(kept + more, 2 * reading->capacity);
  entries->rows = arena_resize(reading->arena, entries->rows, kept, capacity, sizeof(int32_t));
  entries->columns = arena_resize(reading->arena, entries->columns, kept, capacity, sizeof(int32_t));
  if (options->values != VALUES_IGNORED)
    entries->values = arena_resize(reading->arena, entries->values, kept, capacity, sizeof(float));
  if (options->times != TIMES_IGNORED)
    entries->times = arena_resize(reading->arena, entries->times, kept, capacity, sizeof(double));
  return arena_status(reading->arena);
}

static Status parse_block(void *context, int64_t index, Span bytes) {
  const Batch *batch = context;
  int64_t next = batch->starts[index];
  Status status = records_parse(&batch->reading->reader, bytes, batch->text->blocks[index].first_line,
                                &batch->reading->entries, &next);
  batch->ends[index] = next;
  return status;
}

static Status read_batch(Reading *reading, const Text *text) {
  SCOPED Arena scratch = {0};
  Entries *entries = &reading->entries;
  Batch batch = {reading, text, NEW(&scratch, int64_t, text->block_count + 1),
                 NEW(&scratch, int64_t, text->block_count)};
  TRY(arena_status(&scratch));
  batch.starts[0] = entries->count;
  for (int64_t i = 0; i < text->block_count; i++)
    batch.starts[i + 1] = batch.starts[i] + text->blocks[i].lines;
  TRY(reserve(reading, batch.starts[text->block_count] - entries->count));
  TRY(text_visit(text, parse_block, &batch));
  // Blank lines leave gaps.
  for (int64_t i = 0; i < text->block_count; i++) {
    if (entries->count == batch.starts[i])
      entries->count = batch.ends[i];
    else
      for (int64_t at = batch.starts[i]; at < batch.ends[i]; at++)
        entries_put(entries, entries->count++, entries, at);
  }
  return NULL;
}

static Status end_batch(Reading *reading) {
  int64_t batches = reading->batches++;
  if ((batches & (batches - 1)) == 0)
    reading->batch_ends =
        arena_resize(reading->scratch, reading->batch_ends, batches, 2 * batches + 1, sizeof(int64_t));
  TRY(arena_status(reading->scratch));
  reading->batch_ends[batches] = reading->entries.count;
  return NULL;
}

// A symmetric file lists one triangle. Rows and columns then have the same names, which are numbers.
static Status mirror(Reading *reading, int64_t first) {
  Entries *entries = &reading->entries;
  TRY(reserve(reading, entries->count - first));
  Entries transposed = entries_transposed(*entries);
  for (int64_t at = first; at < transposed.count; at++) {
    if (entries->rows[at] >= SMALL_NAME_LIMIT || entries->columns[at] >= SMALL_NAME_LIMIT)
      return REFUSE("%s: a symmetric matrix may have at most %d rows", reading->reader.path,
                    SMALL_NAME_LIMIT - 1);
    name_table_add_small(reading->reader.row_table, entries->columns[at]);
    name_table_add_small(reading->reader.column_table, entries->rows[at]);
    if (entries->rows[at] != entries->columns[at]) entries_put(entries, entries->count++, &transposed, at);
  }
  return end_batch(reading);
}

static Status read_file(Reading *reading, const char *path) {
  SCOPED_TEXT Text text = {0};
  Layout *layout = &reading->reader.layout;
  TRY(text_open(&text, reading->comm, path, reading->reader.options->encoding));
  reading->reader.path = text.path;
  TRY(layout_detect(text.path, text.head, reading->reader.options, layout));
  reading->has_blocks |= layout->in_blocks;
  text_begin(&text, layout->data_offset, layout->separator);
  int64_t first = reading->entries.count;
  while (!text.ended) {
    TRY(text_next_batch(&text));
    TRY(read_batch(reading, &text));
    TRY(end_batch(reading));
  }
  if (!layout->is_matrix_market) return NULL;
  int64_t count = reading->entries.count - first;
  TRY(comm_reduce_integers(reading->comm, &count, 1, COMM_SUM));
  if (count != layout->declared_count)
    return REFUSE("%s: the header promises %lld entries, and there are %lld", text.path,
                  (long long)layout->declared_count, (long long)count);
  return layout->is_symmetric ? mirror(reading, first) : NULL;
}

// Gives each entry the column of the heading above it, which an earlier rank may have read.
static Status apply_headings(Reading *reading) {
  Entries *entries = &reading->entries;
  Comm *comm = reading->comm;
  int64_t last = entries->count - 1;
  while (last >= 0 && entries->rows[last] != NO_CODE) last--;
  int32_t heading = last >= 0 ? entries->columns[last] : NO_CODE, *headings = NULL;
  TRY(comm_gather(comm, reading->scratch, &heading, sizeof heading, (void **)&headings));
  for (int rank = 0; rank < comm->rank; rank++)
    if (headings[rank] != NO_CODE) heading = headings[rank];
  int64_t kept = 0;
  for (int64_t at = 0; at < entries->count; at++) {
    if (entries->columns[at] == NO_CODE) entries->columns[at] = heading;
    if (entries->rows[at] == NO_CODE)
      heading = entries->columns[at];
    else
      entries_put(entries, kept++, entries, at);
  }
  entries->count = kept;
  return NULL;
}

Status delimited_read(Comm *comm, Arena *arena, const char *const *paths, int path_count,
                      const TripleOptions *options, Triples *triples) {
  SCOPED Arena scratch = {0};
  SCOPED_TABLE NameTable *row_table = NULL;
  SCOPED_TABLE NameTable *column_table = NULL;
  TRY(name_table_create(&row_table));
  TRY(name_table_create(&column_table));
  Reading reading = {comm, arena, &scratch,
                     .reader = {.options = options, .row_table = row_table, .column_table = column_table}};
  for (int i = 0; i < path_count; i++) TRY(read_file(&reading, paths[i]));
  Entries *entries = &reading.entries;
  TRY(partition_names(comm, row_table, arena, &triples->row_names, entries->rows, entries->count));
  TRY(partition_names(comm, column_table, arena, &triples->column_names, entries->columns, entries->count));
  TRY(partition_restore_order(comm, arena, entries, reading.batch_ends, reading.batches));
  if (reading.has_blocks) TRY(apply_headings(&reading));
  triples->entries = *entries;
  return NULL;
}
