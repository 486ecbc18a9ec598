#include "core/name_table.h"

#include <omp.h>
#include <stdlib.h>
#include <utf8proc.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/key_sort.h"

enum {
  SMALL_NAME_DIGITS = 8,
  FIRST_SLOTS = 16,
  FIRST_BLOCK_BYTES = 256 << 10,
  RECORD_CHUNK_BYTES = 16 << 10,
  CODES_AT_ONCE = 256,
  PREFETCH_AHEAD = 32,
  LONG_NAME_LIMIT = 1000000000
};

typedef struct {
  uint32_t hash;
  int32_t code;
  uint32_t length;
  char bytes[];
} Record;

typedef struct {
  size_t mask;
  _Atomic(const Record *) records[];
} Slots;

// Lookups take no lock: records never move, and outgrown slots stay readable until the table is freed.
typedef struct NameShard {
  _Alignas(64) _Atomic(Slots *) slots;
  _Alignas(64) omp_lock_t lock;
  size_t count, spare_bytes;
  char *spare;
  int32_t next_code;
} NameShard;

// Lookups land anywhere, so everything comes out of a few large blocks, which get huge pages.
static Status take_memory(NameTable *table, size_t bytes, void **taken) {
  Status status = NULL;
#pragma omp critical(name_table_memory)
  {
    if (bytes > table->spare_bytes) {
      table->spare_bytes = table->block_bytes =
          larger(FIRST_BLOCK_BYTES, (int64_t)(bytes + table->block_bytes * 2));
      table->spare = NEW(&table->memory, char, (int64_t)table->block_bytes);
    }
    if (!(status = arena_status(&table->memory))) {
      *taken = table->spare;
      table->spare += bytes;
      table->spare_bytes -= bytes;
    }
  }
  return status;
}

Status name_table_create(NameTable **table) {
  NameTable *made = *table = calloc(1, sizeof **table);
  if (!made) return FAIL("out of host memory");
  made->small_seen = NEW(&made->memory, _Atomic char, SMALL_NAME_LIMIT);
  made->shards = NEW(&made->memory, NameShard, NAME_SHARDS);
  for (int i = 0; made->shards && i < NAME_SHARDS; i++) omp_init_lock(&made->shards[i].lock);
  return arena_status(&made->memory);
}

void name_table_free(NameTable **table) {
  if (!*table) return;
  for (int i = 0; (*table)->shards && i < NAME_SHARDS; i++) omp_destroy_lock(&(*table)->shards[i].lock);
  arena_free(&(*table)->memory);
  free(*table);
  *table = NULL;
}

static bool is_small(Span name, int32_t *value) {
  if (name.length == 0 || name.length > SMALL_NAME_DIGITS || (name.bytes[0] == '0' && name.length > 1))
    return false;
  *value = 0;
  for (size_t i = 0; i < name.length; i++) {
    if (name.bytes[i] < '0' || name.bytes[i] > '9') return false;
    *value = *value * 10 + (name.bytes[i] - '0');
  }
  return *value < SMALL_NAME_LIMIT;
}

static Status check_name(Span name) {
  if (name.length > NAME_BYTES_LIMIT)
    return REFUSE("an identifier is longer than %d bytes", NAME_BYTES_LIMIT);
  for (size_t at = 0; at < name.length;) {
    utf8proc_int32_t character = 0;
    utf8proc_ssize_t used = utf8proc_iterate((const utf8proc_uint8_t *)name.bytes + at,
                                             (utf8proc_ssize_t)(name.length - at), &character);
    if (used < 0 || character == 0)
      return REFUSE("an identifier is not UTF-8 text; name the file's encoding with --encoding");
    at += used;
  }
  return NULL;
}

static const Record *find(Slots *slots, Span name, uint32_t hash) {
  if (!slots) return NULL;
  for (size_t at = hash & slots->mask;; at = (at + 1) & slots->mask) {
    const Record *record = atomic_load_explicit(&slots->records[at], memory_order_acquire);
    if (!record || (record->hash == hash && spans_equal(name, (Span){record->bytes, record->length})))
      return record;
  }
}

static void place(Slots *slots, const Record *record) {
  size_t at = record->hash & slots->mask;
  while (slots->records[at]) at = (at + 1) & slots->mask;
  atomic_store_explicit(&slots->records[at], record, memory_order_release);
}

static Status make_room(NameTable *table, NameShard *shard, size_t record_bytes) {
  Slots *old = shard->slots;
  if (!old || 2 * shard->count > old->mask) {
    size_t capacity = old ? 4 * (old->mask + 1) : FIRST_SLOTS;
    Slots *grown = NULL;
    TRY(take_memory(table, sizeof(Slots) + capacity * sizeof(Record *), (void **)&grown));
    grown->mask = capacity - 1;
    for (size_t i = 0; old && i <= old->mask; i++) {
      __builtin_prefetch(old->records[(i + PREFETCH_AHEAD) & old->mask]);
      if (old->records[i]) place(grown, old->records[i]);
    }
    shard->slots = grown;
  }
  if (record_bytes > shard->spare_bytes) {
    TRY(take_memory(table, RECORD_CHUNK_BYTES, (void **)&shard->spare));
    shard->spare_bytes = RECORD_CHUNK_BYTES;
  }
  return NULL;
}

// Many at once, or all threads would queue for the table's counter.
static Status take_codes(NameTable *table, NameShard *shard) {
  if (table->long_codes >= LONG_NAME_LIMIT + NAME_SHARDS * CODES_AT_ONCE)
    return REFUSE("more than %d identifiers", LONG_NAME_LIMIT);
  shard->next_code = SMALL_NAME_LIMIT + atomic_fetch_add(&table->long_codes, CODES_AT_ONCE);
  return NULL;
}

// Under the shard's lock.
static Status insert(NameTable *table, NameShard *shard, Span name, uint32_t hash, const Record **found) {
  if ((*found = find(shard->slots, name, hash))) return NULL;
  TRY(check_name(name));
  if (shard->count % CODES_AT_ONCE == 0) TRY(take_codes(table, shard));
  size_t bytes = round_up((int64_t)(sizeof(Record) + name.length), _Alignof(Record));
  TRY(make_room(table, shard, bytes));
  Record *record = (Record *)shard->spare;
  shard->spare += bytes;
  shard->spare_bytes -= bytes;
  shard->count++;
  *record = (Record){hash, shard->next_code++, (uint32_t)name.length};
  memcpy(record->bytes, name.bytes, name.length);
  place(shard->slots, record);
  *found = record;
  return NULL;
}

static NameShard *shard_of(const NameTable *table, uint64_t hash) {
  return &table->shards[(hash >> 32) % NAME_SHARDS];
}

static Status add_long(NameTable *table, Span name, uint64_t hash, int32_t *code) {
  NameShard *shard = shard_of(table, hash);
  const Record *record =
      find(atomic_load_explicit(&shard->slots, memory_order_acquire), name, (uint32_t)hash);
  if (!record) {
    omp_set_lock(&shard->lock);
    Status status = insert(table, shard, name, (uint32_t)hash, &record);
    omp_unset_lock(&shard->lock);
    TRY(status);
  }
  *code = record->code;
  return NULL;
}

Status name_table_add(NameTable *table, Span name, int32_t *code) {
  if (!is_small(name, code)) return add_long(table, name, XXH3_64bits(name.bytes, name.length), code);
  name_table_add_small(table, *code);
  return NULL;
}

// Where the search for a name starts, or NULL.
static _Atomic(const Record *) *first_slot(const NameTable *table, uint64_t hash) {
  Slots *slots = atomic_load_explicit(&shard_of(table, hash)->slots, memory_order_acquire);
  return slots ? &slots->records[(uint32_t)hash & slots->mask] : NULL;
}

void name_queue_add(NameQueue *queue, NameTable *table, Span name, int32_t *code) {
  if (is_small(name, code))
    name_table_add_small(table, *code);
  else
    name_queue_add_long(queue, table, name, code);
}

void name_queue_add_long(NameQueue *queue, NameTable *table, Span name, int32_t *code) {
  uint64_t hash = XXH3_64bits(name.bytes, name.length);
  __builtin_prefetch(first_slot(table, hash));
  WaitingName *waiting = &queue->waiting[queue->count++];
  *waiting = (WaitingName){table, name, .hash = hash};
  waiting->code = code;
}

Status name_queue_flush(NameQueue *queue, Span *refused) {
  const WaitingName *end = queue->waiting + queue->count;
  queue->count = 0;
  for (const WaitingName *waiting = queue->waiting; waiting < end; waiting++) {
    _Atomic(const Record *) *slot = first_slot(waiting->table, waiting->hash);
    if (slot) __builtin_prefetch(atomic_load_explicit(slot, memory_order_relaxed));
  }
  for (const WaitingName *waiting = queue->waiting; waiting < end; waiting++) {
    Status status = add_long(waiting->table, waiting->name, waiting->hash, waiting->code);
    if (!status) continue;
    *refused = waiting->name;
    return status;
  }
  return NULL;
}

Status name_table_add_all(NameTable *table, const Names *names, int32_t *codes) {
  Status status = NULL;
#pragma omp parallel for
  for (int32_t i = 0; i < names->count; i++) {
    int32_t code = 0;
    Status added = name_table_add(table, name_span(names, i), &code);
    if (codes) codes[i] = code;
    if (!added) continue;
#pragma omp critical
    status = status_first(status, added);
  }
  return status;
}

int64_t name_table_code_limit(const NameTable *table) {
  return SMALL_NAME_LIMIT + (int64_t)table->long_codes;
}

int name_compare(Span a, Span b) {
  int order = is_small(b, &(int32_t){0}) - is_small(a, &(int32_t){0});
  if (order || a.length == b.length) return order ? order : memcmp(a.bytes, b.bytes, a.length);
  return a.length < b.length ? -1 : 1;
}

// In the same order: two bytes of length, and then the name.
static uint64_t key_at(const void *context, const void *thing, int level) {
  const Record *record = thing;
  uint64_t key = level ? 0 : record->length;
  for (int64_t at = larger(0, 8 * level - 2); at < 8 * level + 6; at++)
    key = key << 8 | (at < record->length ? (uint8_t)record->bytes[at] : 0);
  return key;
}

static int64_t list_small(const NameTable *table, int32_t *values) {
  int64_t count = 0;
  for (int32_t page = 0; page < LENGTH(table->small_pages); page++) {
    if (!table->small_pages[page]) continue;
    for (int32_t value = page * SMALL_NAME_PAGE; value < (page + 1) * SMALL_NAME_PAGE; value++)
      if (table->small_seen[value]) values[count++] = value;
  }
  return count;
}

static Status list_long(const NameTable *table, Arena *arena, Sortable **records, int64_t *count) {
  int64_t starts[NAME_SHARDS + 1] = {0};
  for (int i = 0; i < NAME_SHARDS; i++) starts[i + 1] = starts[i] + (int64_t)table->shards[i].count;
  Sortable *list = *records = NEW(arena, Sortable, *count = starts[NAME_SHARDS]);
  TRY(arena_status(arena));
#pragma omp parallel for
  for (int shard = 0; shard < NAME_SHARDS; shard++) {
    Slots *slots = table->shards[shard].slots;
    for (int64_t i = 0, at = starts[shard]; at < starts[shard + 1]; i++)
      at += (list[at].thing = slots->records[i]) != NULL;
  }
  return sort_by_keys(list, *count, &(Keys){key_at, NULL, 1 + NAME_BYTES_LIMIT / 8});
}

static Span spell(int32_t value, char digits[SMALL_NAME_DIGITS]) {
  char *end = digits + SMALL_NAME_DIGITS, *first = end;
  do *--first = (char)('0' + value % 10);
  while (value /= 10);
  return (Span){first, (size_t)(end - first)};
}

Status name_table_list(NameTable *table, Arena *arena, Names *names, Arena *keeper, int32_t **by_code) {
  SCOPED Arena scratch = {0};
  int32_t *small = NEW(&scratch, int32_t, SMALL_NAME_LIMIT);
  int32_t *numbers = *by_code = NEW(keeper, int32_t, name_table_code_limit(table));
  TRY(arena_status(keeper));
  Sortable *records = NULL;
  int64_t long_count = 0;
  TRY(list_long(table, &scratch, &records, &long_count));
  int64_t small_count = list_small(table, small), count = small_count + long_count;

  char *digits = NEW(&scratch, char, small_count *SMALL_NAME_DIGITS);
  Span *spans = NEW(&scratch, Span, count);
  TRY(arena_status(&scratch));
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++) {
    const Record *record = i < small_count ? NULL : records[i - small_count].thing;
    spans[i] =
        record ? (Span){record->bytes, record->length} : spell(small[i], digits + i * SMALL_NAME_DIGITS);
    numbers[record ? record->code : small[i]] = (int32_t)i;
  }
  return names_from_spans(arena, spans, count, names);
}

void codes_to_numbers(int32_t *codes, int64_t count, const int32_t *by_code) {
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++)
    if (codes[i] >= 0) codes[i] = by_code[codes[i]];
}

Status name_table_number(NameTable *table, Arena *arena, Names *names, int32_t *codes, int64_t code_count) {
  SCOPED Arena scratch = {0};
  int32_t *by_code = NULL;
  TRY(name_table_list(table, arena, names, &scratch, &by_code));
  codes_to_numbers(codes, code_count, by_code);
  return NULL;
}
