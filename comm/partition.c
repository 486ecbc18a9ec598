#include "comm/partition.h"

void bounds_balance(const int64_t *weights, int64_t first, int64_t end, int parts, int64_t *bounds) {
  int64_t left = 0, row = first;
  for (int64_t i = first; i < end; i++) left += weights[i];
  // Each part aims at its share of what is left, so one heavy row does not starve the parts after it.
  for (int part = 0; part < parts; part++) {
    bounds[part] = row;
    int64_t wanted = left / (parts - part), taken = 0;
    while (row < end && (taken == 0 || taken + weights[row] / 2 < wanted)) taken += weights[row++];
    left -= taken;
  }
  bounds[parts] = end;
}

Status bounds_even(Arena *arena, int64_t count, int parts, int64_t **bounds) {
  *bounds = NEW(arena, int64_t, parts + 1);
  TRY(arena_status(arena));
  for (int part = 0; part <= parts; part++) (*bounds)[part] = share_start(count, parts, part);
  return NULL;
}

Status partition_rows(Comm *comm, Arena *arena, const Entries *entries, int32_t rows, int64_t **bounds) {
  *bounds = NEW(arena, int64_t, comm->size + 1);
  TRY(arena_status(arena));
  (*bounds)[comm->size] = rows;
  if (comm->size == 1) return NULL;
  SCOPED Arena scratch = {0};
  int64_t *counts = NEW(&scratch, int64_t, rows);
  TRY(arena_status(&scratch));
  TRY(numbers_count(entries->rows, entries->count, rows, counts));
  TRY(comm_reduce_integers(comm, counts, rows, COMM_SUM));
  bounds_balance(counts, 0, rows, comm->size, *bounds);
  return NULL;
}

// Who sends what where, counted in entries: Message.count is a length, and `starts` says from where.
typedef struct {
  Message *messages;
  int64_t *starts;
  int count;
} Manifest;

typedef struct {
  Manifest sends, receives;
  int64_t received;
  // Unless NULL, the entries are first sorted by these.
  const int32_t *owners;
  SortPlan plan;
} Shipment;

static Status manifest_allocate(Arena *arena, int64_t capacity, Manifest *manifest) {
  *manifest = (Manifest){NEW(arena, Message, capacity), NEW(arena, int64_t, capacity), 0};
  return arena_status(arena);
}

static void manifest_add(Manifest *manifest, int rank, int64_t start, int64_t length) {
  manifest->messages[manifest->count] = (Message){.rank = rank, .count = length};
  manifest->starts[manifest->count++] = start;
}

static Message *messages_over(Arena *arena, const Manifest *manifest, void *array, size_t unit) {
  Message *messages = NEW(arena, Message, manifest->count);
  for (int i = 0; messages && i < manifest->count; i++)
    messages[i] = (Message){manifest->messages[i].rank, (char *)array + manifest->starts[i] * unit,
                            manifest->messages[i].count * (int64_t)unit};
  return messages;
}

static void sort_by_owner(const Shipment *shipment, int ranks, int64_t *cursors, const char *array,
                          size_t unit, int64_t count, char *sorted) {
  int parts = shipment->plan.parts;
#pragma omp parallel for
  for (int part = 0; part < parts; part++) {
    // A cache line apart, as the threads write them all the time.
    int64_t *next = cursors + (int64_t)part * (ranks + 8);
    memcpy(next, shipment->plan.cursors + (int64_t)part * ranks, ranks * sizeof *next);
    for (int64_t i = share_start(count, parts, part), end = share_start(count, parts, part + 1); i < end;
         i++) {
      int64_t at = next[shipment->owners[i]]++;
      if (unit == sizeof(int32_t))
        memcpy(sorted + at * sizeof(int32_t), array + i * sizeof(int32_t), sizeof(int32_t));
      else
        memcpy(sorted + at * sizeof(double), array + i * sizeof(double), sizeof(double));
    }
  }
}

// One array at a time, so that only one is ever held twice.
static Status ship_array(Comm *comm, Arena *arena, const Shipment *shipment, int64_t count, size_t unit,
                         void **array) {
  if (!*array) return NULL;
  SCOPED Arena scratch = {0};
  char *outgoing = *array;
  if (shipment->owners) {
    outgoing = arena_allocate(&scratch, count, unit);
    int64_t *cursors = NEW(&scratch, int64_t, (int64_t)shipment->plan.parts * (comm->size + 8));
    TRY(arena_status(&scratch));
    sort_by_owner(shipment, comm->size, cursors, *array, unit, count, outgoing);
    arena_release(arena, *array);
  }
  char *incoming = arena_allocate(arena, shipment->received, unit);
  TRY(arena_status(arena));
  Message *sends = messages_over(&scratch, &shipment->sends, outgoing, unit);
  Message *receives = messages_over(&scratch, &shipment->receives, incoming, unit);
  TRY(arena_status(&scratch));
  TRY(comm_exchange(comm, sends, shipment->sends.count, receives, shipment->receives.count));
  arena_release(arena, outgoing);
  *array = incoming;
  return NULL;
}

static Status ship(Comm *comm, Arena *arena, const Shipment *shipment, Entries *entries) {
  void *arrays[] = {entries->rows, entries->columns, entries->values, entries->times};
  const size_t units[] = {sizeof(int32_t), sizeof(int32_t), sizeof(float), sizeof(double)};
  for (int i = 0; i < LENGTH(arrays); i++)
    TRY(ship_array(comm, arena, shipment, entries->count, units[i], &arrays[i]));
  *entries = (Entries){shipment->received, arrays[0], arrays[1], arrays[2], arrays[3]};
  return NULL;
}

Status partition_send(Comm *comm, Arena *arena, Entries *entries, const int64_t *bounds) {
  SCOPED Arena scratch = {0};
  int32_t *owners = NEW(&scratch, int32_t, entries->count);
  int64_t *offsets = NEW(&scratch, int64_t, comm->size + 1), *lengths = NEW(&scratch, int64_t, comm->size);
  Message *told = NEW(&scratch, Message, comm->size), *heard = NEW(&scratch, Message, comm->size);
  Shipment shipment = {.owners = owners};
  TRY(manifest_allocate(&scratch, comm->size, &shipment.sends));
  TRY(manifest_allocate(&scratch, comm->size, &shipment.receives));
#pragma omp parallel for
  for (int64_t i = 0; i < entries->count; i++)
    owners[i] = (int32_t)range_of(bounds, comm->size, entries->rows[i]);
  TRY(sort_plan(&scratch, owners, entries->count, 0, comm->size, offsets, &shipment.plan));

  for (int rank = 0; rank < comm->size; rank++) {
    manifest_add(&shipment.sends, rank, offsets[rank], offsets[rank + 1] - offsets[rank]);
    told[rank] = (Message){rank, &shipment.sends.messages[rank].count, sizeof(int64_t)};
    heard[rank] = (Message){rank, &lengths[rank], sizeof(int64_t)};
  }
  TRY(comm_exchange(comm, told, comm->size, heard, comm->size));
  for (int rank = 0; rank < comm->size; rank++) {
    manifest_add(&shipment.receives, rank, shipment.received, lengths[rank]);
    shipment.received += lengths[rank];
  }
  return ship(comm, arena, &shipment, entries);
}

Status partition_matrix(Comm *comm, Arena *arena, Entries entries, const int64_t *bounds, Sparse *matrix) {
  if (comm->size > 1) TRY(partition_send(comm, arena, &entries, bounds));
  int32_t first = (int32_t)bounds[comm->rank];
  return sparse_from_entries(arena, entries, first, (int32_t)bounds[comm->rank + 1] - first, matrix);
}

Status partition_restore_order(Comm *comm, Arena *arena, Entries *entries, const int64_t *round_ends,
                               int64_t rounds) {
  if (comm->size == 1 || rounds <= 1) return NULL;
  SCOPED Arena scratch = {0};
  int64_t *all_ends = NULL, total = 0;
  TRY(comm_gather(comm, &scratch, round_ends, rounds * sizeof(int64_t), (void **)&all_ends));
  for (int rank = 0; rank < comm->size; rank++) total += all_ends[rank * rounds + rounds - 1];
  int64_t first = share_start(total, comm->size, comm->rank);
  Shipment shipment = {.received = share_start(total, comm->size, comm->rank + 1) - first};
  TRY(manifest_allocate(&scratch, rounds + comm->size, &shipment.sends));
  TRY(manifest_allocate(&scratch, rounds * comm->size, &shipment.receives));

  int64_t position = 0;
  for (int64_t round = 0, taker = 0; round < rounds; round++)
    for (int holder = 0; holder < comm->size; holder++) {
      const int64_t *ends = all_ends + holder * rounds;
      for (int64_t at = round ? ends[round - 1] : 0; at < ends[round];) {
        while (share_start(total, comm->size, taker + 1) <= position) taker++;
        int64_t length = smaller(ends[round] - at, share_start(total, comm->size, taker + 1) - position);
        if (holder == comm->rank) manifest_add(&shipment.sends, (int)taker, at, length);
        if (taker == comm->rank) manifest_add(&shipment.receives, holder, position - first, length);
        at += length;
        position += length;
      }
    }
  return ship(comm, arena, &shipment, entries);
}

static Status learn_names(Comm *comm, NameTable *table, int distance) {
  SCOPED Arena scratch = {0};
  Names mine;
  Span offsets, bytes;
  int to = (comm->rank + distance) % comm->size, from = (comm->rank + comm->size - distance) % comm->size;
  TRY(name_table_number(table, &scratch, &mine, NULL, 0));
  TRY(comm_pass(comm, &scratch, (Span){(char *)mine.offsets, (mine.count + 1) * sizeof(int64_t)}, to, from,
                &offsets));
  TRY(comm_pass(comm, &scratch, (Span){mine.bytes, (size_t)mine.offsets[mine.count]}, to, from, &bytes));
  Names theirs = {(int32_t)(offsets.length / sizeof(int64_t)) - 1, (int64_t *)offsets.bytes,
                  (char *)bytes.bytes};
  return name_table_add_all(table, &theirs, NULL);
}

Status partition_unite_names(Comm *comm, NameTable *table) {
  // Each step doubles the number of ranks whose names this one knows.
  for (int distance = 1; distance < comm->size; distance *= 2) TRY(learn_names(comm, table, distance));
  return NULL;
}
