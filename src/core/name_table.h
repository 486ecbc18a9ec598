// Collects distinct names from many threads at once, then numbers them.
//
// A name first gets a code, which depends on the threads' timing. Its number depends only on the set of
// names: whole numbers below SMALL_NAME_LIMIT come first, by value; then the rest, by length and bytes.
#pragma once

#include <stdatomic.h>

#include "core/names.h"

// Most identifiers are small whole numbers. Each is its own code, and needs no hashing.
enum { SMALL_NAME_LIMIT = 1 << 24, SMALL_NAME_PAGE = 1 << 12, NAME_SHARDS = 64 };

typedef struct NameTable {
  _Atomic char *small_seen;
  _Atomic char small_pages[SMALL_NAME_LIMIT / SMALL_NAME_PAGE];  // Which stretches of small_seen have any.
  struct NameShard *shards;
  _Atomic int32_t long_codes;  // Handed out, and not all of them used.
  Arena memory;
  char *spare;
  size_t spare_bytes, block_bytes;
} NameTable;

// The order of the numbers, as strcmp gives it.
int name_compare(Span a, Span b);

Status name_table_create(NameTable **table);
void name_table_free(NameTable **table);
#define SCOPED_TABLE __attribute__((cleanup(name_table_free)))

// Adds the name that spells `value` without leading zeros.
static inline int32_t name_table_add_small(NameTable *table, int32_t value) {
  // Looking first keeps the cache line shared among the threads.
  if (!atomic_load_explicit(&table->small_seen[value], memory_order_relaxed)) {
    atomic_store_explicit(&table->small_seen[value], 1, memory_order_relaxed);
    atomic_store_explicit(&table->small_pages[value / SMALL_NAME_PAGE], 1, memory_order_relaxed);
  }
  return value;
}

// Refuses a name that is too long or is not UTF-8.
Status name_table_add(NameTable *table, Span name, int32_t *code);
// Names that wait for their codes, so that the cache misses of a large table overlap. Starts with a count of
// 0.
typedef struct {
  NameTable *table;
  Span name;
  uint64_t hash;
  int32_t *code;
} WaitingName;

enum { NAME_QUEUE_LENGTH = 64 };

typedef struct {
  int count;
  WaitingName waiting[NAME_QUEUE_LENGTH];
} NameQueue;

// The queue needs room. The name and its code have to stay until the flush.
void name_queue_add(NameQueue *queue, NameTable *table, Span name, int32_t *code);
// For a name that is known not to be a small number.
void name_queue_add_long(NameQueue *queue, NameTable *table, Span name, int32_t *code);
Status name_queue_flush(NameQueue *queue, Span *refused);

// `codes` may be NULL.
Status name_table_add_all(NameTable *table, const Names *names, int32_t *codes);

int64_t name_table_code_limit(const NameTable *table);

// Lists the names in order, and turns each of `codes` into its name's number. Negative codes stay.
Status name_table_number(NameTable *table, Arena *arena, Names *names, int32_t *codes, int64_t code_count);
// The same in two steps, for codes that come in batches. `keeper` owns the numbers.
Status name_table_list(NameTable *table, Arena *arena, Names *names, Arena *keeper, int32_t **by_code);
void codes_to_numbers(int32_t *codes, int64_t count, const int32_t *by_code);
