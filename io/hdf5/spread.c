#include "io/hdf5/spread.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/checkpoint/records.h"
#include "io/depot/scratch.h"
#include "io/hdf5/anndata_write.h"
#include "io/hdf5/handles.h"

// A last chunk takes its full room, so a small array gets small ones. HDF5 finds a chunk's address by going
// through all before it, so a huge array gets huge ones.
int64_t spread_chunk(int64_t expected) {
  enum { LEAST = 1 << 10, USUAL = 1 << 20, MOST = 1 << 27, MANY_CHUNKS = 1 << 12 };
  return larger(larger(LEAST, smaller(USUAL, expected / 8)), smaller(MOST, expected / MANY_CHUNKS));
}

static int64_t chunks_of(const SpreadArray *array) { return divide_up(array->bytes, array->chunk_bytes); }

static void describe(Store *store, const char *name, SpreadArray *array) {
  HANDLE dataset = H5Dopen2(store->file, name, H5P_DEFAULT);
  HANDLE type = H5Dget_type(dataset);
  HANDLE creation = H5Dget_create_plist(dataset);
  hsize_t chunk = 0;
  store_check_call(store, H5Pget_chunk(creation, 1, &chunk));
  *array =
      (SpreadArray){.chunk_bytes = (int64_t)(chunk * H5Tget_size(type)), .unit = (int64_t)H5Tget_size(type)};
}

static Status create(Spread *spread, const Output *output, const SpreadPlan *plan) {
  Store *store = &spread->store;
  if (spread->comm->rank == 0) {
    anndata_create(store, &spread->alone, output, plan->kind);
    plan->lay_out(store, plan->context);
    for (int i = 0; i < spread->count && !store->status; i++)
      describe(store, spread->names[i], &spread->state.arrays[i]);
    TRY(store_take_failure(store));
  }
  TRY(comm_broadcast(spread->comm, &spread->state, sizeof spread->state));
  return shared_file_open(&spread->file, spread->comm, output);
}

// Adds this rank's share of the array's bytes from `first`, where a chunk starts, to `end`.
static Status add_digests(const Spread *spread, int index, int64_t first, int64_t end, uint64_t *digest) {
  enum { BLOCK_BYTES = 64 << 10 };
  const int64_t size = spread->state.arrays[index].chunk_bytes;
  uint64_t sum = 0;
  Status status = NULL;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
  for (int64_t start = first + spread->comm->rank * size; start < end; start += spread->comm->size * size)
    for (int64_t at = 0, length = smaller(size, end - start); at < length; at += BLOCK_BYTES) {
      char block[BLOCK_BYTES];
      int64_t address = spread->addresses[index][start / size] + at,
              count = smaller(BLOCK_BYTES, length - at);
      Status fault = file_read_at(spread->file.descriptor, spread->file.output->draft, block, address, count);
      if (!fault) sum += XXH3_64bits_withSeed(block, count, address);
#pragma omp critical
      status = status_first(status, fault);
    }
  *digest += sum;
  return status;
}

// Of all the numbers. Whole chunks are read only once.
static Status digest_numbers(Spread *spread, uint64_t *digest) {
  SCOPED Arena scratch = {0};
  struct {
    uint64_t whole, rest;
  } mine = {0}, *all = NULL;
  for (int i = 0; i < spread->count; i++) {
    SpreadArray *array = &spread->state.arrays[i];
    int64_t sealed = array->sealed_chunks * array->chunk_bytes;
    array->sealed_chunks = array->bytes / array->chunk_bytes;
    TRY(add_digests(spread, i, sealed, array->sealed_chunks * array->chunk_bytes, &mine.whole));
    TRY(add_digests(spread, i, array->sealed_chunks * array->chunk_bytes, array->bytes, &mine.rest));
  }
  TRY(comm_gather(spread->comm, &scratch, &mine, sizeof mine, (void **)&all));
  *digest = 0;
  for (int rank = 0; rank < spread->comm->size; rank++) {
    spread->state.digest += all[rank].whole;
    *digest += all[rank].rest;
  }
  *digest += spread->state.digest;
  return NULL;
}

static int by_offset(const void *a, const void *b) {
  int64_t first = ((const Placed *)a)->offset, second = ((const Placed *)b)->offset;
  return (first > second) - (first < second);
}

// The parts of the file's first `length` bytes that no chunk covers. Their bytes are left to the caller.
static Status find_gaps(const Spread *spread, Arena *arena, int64_t length, Placed **gaps, int64_t *count) {
  *count = 1;
  for (int i = 0; i < spread->count; i++) *count += chunks_of(&spread->state.arrays[i]);
  Placed *chunks = *gaps = NEW(arena, Placed, *count);
  TRY(arena_status(arena));
  *chunks++ = (Placed){.offset = length};
  for (int i = 0; i < spread->count; i++)
    for (int64_t chunk = 0; chunk < chunks_of(&spread->state.arrays[i]); chunk++)
      *chunks++ = (Placed){spread->addresses[i][chunk], {NULL, (size_t)spread->state.arrays[i].chunk_bytes}};
  qsort(*gaps, *count, sizeof **gaps, by_offset);
  for (int64_t i = 0, from = 0; i < *count; i++) {
    Placed chunk = (*gaps)[i];
    (*gaps)[i] = (Placed){from, {NULL, (size_t)(chunk.offset - from)}};
    from = chunk.offset + (int64_t)chunk.bytes.length;
  }
  return NULL;
}

static int64_t chunk_bytes_in_all(const Spread *spread) {
  int64_t bytes = 0;
  for (const SpreadArray *array = spread->state.arrays; array < spread->state.arrays + spread->count; array++)
    bytes += chunks_of(array) * array->chunk_bytes;
  return bytes;
}

static Status copy_structure(Spread *spread, Arena *arena, Span *structure) {
  Store *store = &spread->store;
  hsize_t length = 0;
  Placed *gaps = NULL;
  int64_t count = 0;
  if (store_check_call(store, H5Fflush(store->file, H5F_SCOPE_LOCAL)))
    store_check_call(store, H5Fget_filesize(store->file, &length));
  TRY(store_take_failure(store));
  TRY(find_gaps(spread, arena, (int64_t)length, &gaps, &count));
  structure->length = length - chunk_bytes_in_all(spread);
  char *to = NEW(arena, char, (int64_t)structure->length);
  TRY(arena_status(arena));
  structure->bytes = to;
  for (const Placed *gap = gaps; gap < gaps + count; to += gap++->bytes.length)
    TRY(file_read_at(spread->file.descriptor, store->output->draft, to, gap->offset,
                     (int64_t)gap->bytes.length));
  return NULL;
}

static Status restore_structure(Spread *spread, const Source *source) {
  SCOPED Arena scratch = {0};
  const char *from = NULL;
  Placed *gaps = NULL;
  int64_t bytes = 0, count = 0;
  TRY(records_recall(source, &scratch, "output_structure", &from, &bytes, 1));
  TRY(find_gaps(spread, &scratch, bytes + chunk_bytes_in_all(spread), &gaps, &count));
  for (Placed *gap = gaps; gap < gaps + count; from += gap++->bytes.length) gap->bytes.bytes = from;
  TRY(shared_file_write(&spread->file, gaps, count, false));
  Store *store = &spread->store;
  HANDLE access = access_properties();
  *store = (Store){&spread->alone, spread->file.output,
                   .file = H5Fopen(spread->file.output->draft, H5F_ACC_RDWR, access)};
  store_check_call(store, store->file);
  return store_take_failure(store);
}

static const char *addresses_name(Arena *arena, int index) {
  return arena_format(arena, "output_chunks_%d", index);
}

static Status reopen(Spread *spread, const Output *output, const Checkpoint *checkpoint) {
  const Source *source = &checkpoint->source;
  uint64_t saved = 0, found = 0;
  TRY(record_recall(source, "output_arrays", &spread->state, sizeof spread->state));
  TRY(record_recall(source, "output_digest", &saved, sizeof saved));
  for (int i = 0; i < spread->count; i++) {
    const char *name = addresses_name(&spread->memory, i);
    TRY(arena_status(&spread->memory));
    TRY(records_recall(source, &spread->memory, name, &spread->addresses[i], &(int64_t){0}, sizeof(int64_t)));
    spread->state.arrays[i].sealed_chunks = 0;
  }
  spread->state.digest = 0;
  TRY(shared_file_open(&spread->file, spread->comm, output));
  TRY(digest_numbers(spread, &found));
  if (found != saved)
    return REFUSE("%s is damaged, as its checksum shows; remove %s to start again", output->draft,
                  checkpoint->options.path);
  return spread->comm->rank == 0 ? restore_structure(spread, source) : NULL;
}

Status spread_save(Spread *spread, Store *store, Arena *arena) {
  Span structure = {0};
  uint64_t digest = 0;
  TRY(comm_agree(spread->comm, shared_file_sync(&spread->file)));
  if (spread->comm->rank == 0) TRY(copy_structure(spread, arena, &structure));
  TRY(digest_numbers(spread, &digest));
  for (int i = 0; i < spread->count; i++) {
    const char *name = addresses_name(arena, i);
    TRY(arena_status(arena));
    TRY(records_store_once(store, arena, name, spread->addresses[i], chunks_of(&spread->state.arrays[i]),
                           sizeof(int64_t)));
  }
  TRY(records_store_once(store, arena, "output_arrays", &spread->state, 1, sizeof spread->state));
  TRY(records_store_once(store, arena, "output_digest", &digest, 1, sizeof digest));
  return records_store_once(store, arena, "output_structure", structure.bytes, (int64_t)structure.length, 1);
}

Status spread_open(Spread *spread, Comm *comm, Output *output, Checkpoint *checkpoint,
                   const SpreadPlan *plan) {
  *spread = (Spread){comm, {.size = 1}, .names = plan->names, .count = plan->count};
  bool is_kept = checkpoint && checkpoint_is_on(checkpoint);
  bool continues = is_kept && checkpoint_holding(checkpoint, "output_arrays");
  output->is_kept = continues;
  TRY(continues ? reopen(spread, output, checkpoint) : create(spread, output, plan));
  if (is_kept) TRY(checkpoint_keep_output(checkpoint, output));
  if (is_kept && comm->rank == 0) journals_set_manner(&checkpoint->journals, OUTPUT_JOURNAL, JOURNAL_PATCHED);
  return NULL;
}

static Status extend(Spread *spread, int index, int64_t first_chunk) {
  Store *store = &spread->store;
  const SpreadArray *array = &spread->state.arrays[index];
  HANDLE dataset = H5Dopen2(store->file, spread->names[index], H5P_DEFAULT);
  store_check_call(store, H5Dset_extent(dataset, (hsize_t[]){array->bytes / array->unit}));
  for (int64_t chunk = first_chunk; chunk < chunks_of(array) && !store->status; chunk++) {
    haddr_t address = HADDR_UNDEF;
    store_check_call(
        store, H5Dget_chunk_info_by_coord(dataset, (hsize_t[]){chunk * array->chunk_bytes / array->unit},
                                          &(unsigned){0}, &address, &(hsize_t){0}));
    store_check_call(store, spread->addresses[index][chunk] = (int64_t)address);
  }
  return store_take_failure(store);
}

static Status grow(Spread *spread, int index, int64_t elements) {
  SpreadArray *array = &spread->state.arrays[index];
  int64_t old = chunks_of(array), **addresses = &spread->addresses[index];
  array->bytes += elements * array->unit;
  int64_t fresh = chunks_of(array) - old;
  if (fresh) *addresses = arena_resize(&spread->memory, *addresses, old, old + fresh, sizeof **addresses);
  TRY(arena_status(&spread->memory));
  if (spread->comm->rank == 0) TRY(extend(spread, index, old));
  return fresh ? comm_broadcast(spread->comm, *addresses + old, fresh * (int64_t)sizeof **addresses) : NULL;
}

// Cuts elements that go to `first` and on at the ends of the chunks.
static Placed *place(const Spread *spread, int index, int64_t first, const char *elements, int64_t count,
                     Placed *piece) {
  const SpreadArray *array = &spread->state.arrays[index];
  for (int64_t at = first * array->unit, end = at + count * array->unit, bytes = 0; at < end;
       at += bytes, elements += bytes) {
    int64_t within = at % array->chunk_bytes;
    bytes = smaller(end - at, array->chunk_bytes - within);
    *piece++ =
        (Placed){spread->addresses[index][at / array->chunk_bytes] + within, {elements, (size_t)bytes}};
  }
  return piece;
}

static bool is_by_entry(int index) { return index == SPREAD_INDICES || index == SPREAD_VALUES; }

Status spread_append(Spread *spread, int64_t rows, const int64_t *offsets, const void *const *arrays) {
  SCOPED Arena scratch = {0};
  Comm *comm = spread->comm;
  const SpreadArray *shapes = spread->state.arrays;
  // Rows, and entries.
  int64_t mine[2] = {rows, offsets[rows]}, (*all)[2] = NULL, before[2] = {0}, total[2] = {0}, most = 0;
  TRY(comm_gather(comm, &scratch, mine, sizeof mine, (void **)&all));
  for (int rank = 0; rank < comm->size; rank++)
    for (int i = 0; i < 2; i++) {
      before[i] += rank < comm->rank ? all[rank][i] : 0;
      total[i] += all[rank][i];
    }
  for (int i = 0; i < spread->count; i++)
    most += (mine[is_by_entry(i)] + 1) * shapes[i].unit / shapes[i].chunk_bytes + 3;
  Placed *pieces = NEW(&scratch, Placed, most), *end = pieces;
  int64_t *ends = NEW(&scratch, int64_t, rows);
  TRY(arena_status(&scratch));
  if (!shapes[SPREAD_OFFSETS].bytes) {
    static const int64_t zero = 0;
    TRY(grow(spread, SPREAD_OFFSETS, 1));
    end = place(spread, SPREAD_OFFSETS, 0, (const char *)&zero, comm->rank == 0, end);
  }
  int64_t first_entry = shapes[SPREAD_INDICES].bytes / shapes[SPREAD_INDICES].unit + before[1];
  for (int64_t row = 0; row < rows; row++) ends[row] = first_entry + offsets[row + 1];
  for (int i = 0; i < spread->count; i++) {
    int64_t first = shapes[i].bytes / shapes[i].unit + before[is_by_entry(i)];
    TRY(grow(spread, i, total[is_by_entry(i)]));
    end = place(spread, i, first, i == SPREAD_OFFSETS ? ends : arrays[i - SPREAD_INDICES],
                mine[is_by_entry(i)], end);
  }
  return shared_file_write(&spread->file, pieces, end - pieces, comm->size > 1);
}

Status spread_close(Spread *spread, Status status) {
  Comm *comm = spread->comm;
  Store *store = &spread->store;
  if (!status) status = store_take_failure(store);
  if (!status) status = shared_file_sync(&spread->file);
  shared_file_close(&spread->file);
  arena_free(&spread->memory);
  status = comm_agree(comm, status);
  if (store->output) {
    store->status = status_first(status, store->status);
    status = store_finish(store);
  }
  status = comm_agree(comm, status);
  // See store_finish.
  if (status && status->exit_code != EXIT_STOPPED) comm->skips_finalize = true;
  return status;
}
