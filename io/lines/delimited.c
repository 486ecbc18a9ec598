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
  Pile *pile;  // Gets its depot when the entries outgrow the room, and from then on each batch.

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

static Status move_to_pile(Reading *reading) {
  Entries *all = &reading->entries;
  bool is_first = !reading->pile->depot;
  reading->pile->depot = reading->reader.options->depot;
  for (int64_t batch = 0, at = 0; batch < reading->batches; at = reading->batch_ends[batch++])
    TRY(pile_add(reading->pile,
                 &(Entries){reading->batch_ends[batch] - at, all->rows + at, all->columns + at,
                            all->values ? all->values + at : NULL, all->times ? all->times + at : NULL}));
  reading->batches = all->count = 0;
  if (!is_first) return NULL;
  // From now on, they hold only one batch.
  entries_release(reading->arena, all);
  reading->capacity = 0;
  return NULL;
}

static Status end_batch(Reading *reading) {
  const Depot *depot = reading->reader.options->depot;
  int64_t batches = reading->batches++, most = reading->entries.count;
  if ((batches & (batches - 1)) == 0)
    reading->batch_ends =
        arena_resize(reading->scratch, reading->batch_ends, batches, 2 * batches + 1, sizeof(int64_t));
  TRY(arena_status(reading->scratch));
  reading->batch_ends[batches] = reading->entries.count;
  TRY(comm_reduce_integers(reading->comm, &most, 1, COMM_MAX));
  return reading->pile->depot || (depot && most > depot->room) ? move_to_pile(reading) : NULL;
}

// A symmetric file lists one triangle, and each entry's mirror image follows it. Rows and columns then have
// the same names, which are numbers.
static Status mirror(Reading *reading, int64_t first) {
  Entries *entries = &reading->entries;
  int64_t images = 0;
  for (int64_t at = first; at < entries->count; at++) {
    if (entries->rows[at] >= SMALL_NAME_LIMIT || entries->columns[at] >= SMALL_NAME_LIMIT)
      return REFUSE("%s: a symmetric matrix may have at most %d rows", reading->reader.path,
                    SMALL_NAME_LIMIT - 1);
    name_table_add_small(reading->reader.row_table, entries->columns[at]);
    name_table_add_small(reading->reader.column_table, entries->rows[at]);
    images += entries->rows[at] != entries->columns[at];
  }
  TRY(reserve(reading, images));
  Entries transposed = entries_transposed(*entries);
  for (int64_t at = entries->count - 1, to = entries->count += images; at >= first; at--) {
    if (entries->rows[at] != entries->columns[at]) entries_put(entries, --to, &transposed, at);
    entries_put(entries, --to, entries, at);
  }
  return NULL;
}

static int64_t batch_bytes(const Reading *reading) {
  // A line has no fewer than half as many bytes.
  enum { LINE_BYTES = 8 };
  const Depot *depot = reading->reader.options->depot;
  if (!depot) return 0;
  return LINE_BYTES * (reading->pile->depot ? smaller(LARGEST_WINDOW, depot->room) : depot->room);
}

static Status read_file(Reading *reading, const char *path) {
  SCOPED_TEXT Text text = {0};
  Layout *layout = &reading->reader.layout;
  TRY(text_open(&text, reading->comm, path, reading->reader.options->encoding));
  reading->reader.path = text.path;
  TRY(layout_detect(text.path, text.head, reading->reader.options, layout));
  reading->has_blocks |= layout->in_blocks;
  text_begin(&text, layout->data_offset, layout->separator);
  text.batch_bytes = batch_bytes(reading);
  int64_t count = 0;
  while (!text.ended) {
    int64_t first = reading->entries.count;
    TRY(text_next_batch(&text));
    TRY(read_batch(reading, &text));
    count += reading->entries.count - first;
    if (layout->is_symmetric) TRY(mirror(reading, first));
    const Depot *before = reading->pile->depot;
    TRY(end_batch(reading));
    if (reading->pile->depot != before) text.batch_bytes = batch_bytes(reading);
  }
  if (!layout->is_matrix_market) return NULL;
  TRY(comm_reduce_integers(reading->comm, &count, 1, COMM_SUM));
  if (count != layout->declared_count)
    return REFUSE("%s: the header promises %lld entries, and there are %lld", text.path,
                  (long long)layout->declared_count, (long long)count);
  return NULL;
}

// Gives each entry the column of the heading above it, which an earlier rank or batch may have had.
static Status apply_headings(Comm *comm, Entries *entries, int32_t *latest) {
  SCOPED Arena scratch = {0};
  int64_t last = entries->count - 1;
  while (last >= 0 && entries->rows[last] != NO_CODE) last--;
  int32_t heading = last >= 0 ? entries->columns[last] : NO_CODE, *headings = NULL;
  TRY(comm_gather(comm, &scratch, &heading, sizeof heading, (void **)&headings));
  for (int rank = 0; rank < comm->size; rank++) {
    if (rank == comm->rank && *latest != NO_CODE) heading = *latest;
    if (headings[rank] != NO_CODE) *latest = headings[rank];
  }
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

static Status number_entries(Reading *reading, Triples *triples) {
  SCOPED Arena maps = {0};
  Comm *comm = reading->comm;
  const RecordReader *reader = &reading->reader;
  int32_t *rows = NULL, *columns = NULL, heading = NO_CODE;
  TRY(partition_unite_names(comm, reader->row_table));
  TRY(partition_unite_names(comm, reader->column_table));
  TRY(name_table_list(reader->row_table, reading->arena, &triples->row_names, &maps, &rows));
  TRY(name_table_list(reader->column_table, reading->arena, &triples->column_names, &maps, &columns));
  for (int64_t batch = 0; batch < triples->pile.batch_count; batch++) {
    SCOPED Arena scratch = {0};
    Entries entries;
    TRY(pile_take(&triples->pile, batch, &scratch, &entries));
    codes_to_numbers(entries.rows, entries.count, rows);
    codes_to_numbers(entries.columns, entries.count, columns);
    if (!triples->pile.depot)
      TRY(partition_restore_order(comm, reading->arena, &entries, reading->batch_ends, reading->batches));
    if (reading->has_blocks) TRY(apply_headings(comm, &entries, &heading));
    // Only the names have changed, which spares writing the rest.
    if (triples->pile.depot && !reading->has_blocks)
      entries = (Entries){entries.count, entries.rows, .columns = entries.columns};
    TRY(pile_put_back(&triples->pile, batch, &entries));
  }
  return NULL;
}

Status delimited_read(Comm *comm, Arena *arena, const char *const *paths, int path_count,
                      const TripleOptions *options, Triples *triples) {
  SCOPED Arena scratch = {0};
  SCOPED_TABLE NameTable *row_table = NULL;
  SCOPED_TABLE NameTable *column_table = NULL;
  TRY(name_table_create(&row_table));
  TRY(name_table_create(&column_table));
  triples->pile = (Pile){.arena = arena};
  Reading reading = {comm, arena, &scratch, .pile = &triples->pile,
                     .reader = {.options = options, .row_table = row_table, .column_table = column_table}};
  for (int i = 0; i < path_count; i++) TRY(read_file(&reading, paths[i]));
  if (triples->pile.depot)
    entries_release(arena, &reading.entries);
  else
    TRY(pile_add(&triples->pile, &reading.entries));
  return number_entries(&reading, triples);
}
