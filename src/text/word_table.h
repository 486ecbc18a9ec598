// The hash table that numbers words, for the CPU and the GPU alike: open addressing, without locks.
//
// A thread first stores a new word under a number of its own, and then publishes that number in a slot with
// one compare-and-swap. So some numbers stay unused. Words are handled in cells of 8 bytes, and may be read
// up to WORD_PADDING bytes past their end. They hold no NUL.
#pragma once

#include <string.h>

#include "core/basics.h"

enum { CELL_BYTES = 8, WORD_PADDING = 16, LENGTH_BITS = 12, STORED_BYTES_LIMIT = (1 << LENGTH_BITS) - 1 };
enum { NO_WORD = -2 };

typedef struct __attribute__((aligned(16))) {
  uint64_t entry;  // 0, or from the top: 20 bits of the hash, the length, and 32 bits of number.
  uint64_t
      head;  // Soon after the entry, to spare cache misses: a short word's one cell, or a long one's place.
} WordSlot;

// What has been handed out, or asked for in vain.
typedef struct {
  uint64_t words, cells;
} WordUse;

typedef struct {
  WordSlot *slots;  // Twice word_room, a power of two.
  uint64_t *cells;
  uint64_t *places;  // By number: the first cell, above the length.
  uint64_t *counts;  // By number.
  WordUse *used;
  uint64_t word_room, cell_room;
  uint64_t ignored_hash_bits;  // Tests weaken the hash with it.
} WordTable;

// The numbers and cells that one thread has in hand. It takes `step` numbers at a time.
typedef struct {
  uint64_t step, word, word_end, cell, cell_end;
} WordSupply;

#ifdef __CUDA_ARCH__
PORTABLE uint64_t shared_load(const uint64_t *at) { return *(const volatile uint64_t *)at; }
PORTABLE void shared_store(uint64_t *at, uint64_t value) { *(volatile uint64_t *)at = value; }
PORTABLE void shared_acquire(const uint64_t *at) {
  asm volatile("{ .reg .u64 seen; ld.acquire.gpu.u64 seen, [%0]; }" ::"l"(at) : "memory");
}
PORTABLE uint64_t shared_add(uint64_t *at, uint64_t value) {
  return atomicAdd((unsigned long long *)at, value);
}
PORTABLE uint64_t shared_claim(uint64_t *at, uint64_t value) {
  __threadfence();
  return atomicCAS((unsigned long long *)at, 0, value);
}
PORTABLE uint64_t load_unaligned(const uint8_t *at) {
  const uint64_t *aligned = (const uint64_t *)((uintptr_t)at & ~(uintptr_t)7);
  int shift = (int)((uintptr_t)at & 7) * 8;
  return aligned[0] >> shift | aligned[1] << 1 << (63 - shift);
}
#else
// NOLINTBEGIN(readability-non-const-parameter): the built-ins write through their pointers.
PORTABLE uint64_t shared_load(const uint64_t *at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
PORTABLE void shared_store(uint64_t *at, uint64_t value) { __atomic_store_n(at, value, __ATOMIC_RELAXED); }
// Makes visible what was written before the value at `at` was.
PORTABLE void shared_acquire(const uint64_t *at) { __atomic_load_n(at, __ATOMIC_ACQUIRE); }
PORTABLE uint64_t shared_add(uint64_t *at, uint64_t value) {
  return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
}
// Replaces a 0, and returns what was there.
PORTABLE uint64_t shared_claim(uint64_t *at, uint64_t value) {
  uint64_t found = 0;
  __atomic_compare_exchange_n(at, &found, value, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  return found;
}
// NOLINTEND(readability-non-const-parameter)
PORTABLE uint64_t load_unaligned(const uint8_t *at) {
  uint64_t cell = 0;
  memcpy(&cell, at, sizeof cell);
  return cell;
}
#endif

// The cell that starts at byte `at`, filled up with zeros.
PORTABLE uint64_t word_cell(const uint8_t *word, int length, int at) {
  int spare = at + CELL_BYTES - length;
  return load_unaligned(word + at) & ~(uint64_t)0 >> 8 * (spare > 0 ? spare : 0);
}

// One multiplication for each cell, and one to finish. results/text-hashes.tsv compares it with others.
PORTABLE uint64_t word_hash(const uint8_t *word, int length) {
  const uint64_t odd = 0xd6e8feb86659fd93U;
  uint64_t hash = 0;
  for (int at = 0; at < length; at += CELL_BYTES) {
    hash = (hash ^ word_cell(word, length, at)) * odd;
    hash ^= hash >> 32;
  }
  hash *= odd;
  return hash ^ hash >> 32;
}

PORTABLE uint64_t table_hash(const WordTable *table, const uint8_t *word, int length) {
  return word_hash(word, length) & ~table->ignored_hash_bits;
}
PORTABLE WordSlot *slot_at(const WordTable *table, uint64_t probe) {
  return &table->slots[probe & (2 * table->word_room - 1)];
}
PORTABLE int place_length(uint64_t place) { return (int)(place & STORED_BYTES_LIMIT); }

PORTABLE bool slot_holds(const WordTable *table, const WordSlot *slot, uint32_t number, const uint8_t *word,
                         int length) {
  uint64_t head = shared_load(&slot->head);
  if (head && length <= CELL_BYTES) return head == word_cell(word, length, 0);
  shared_acquire(&slot->entry);
  const uint64_t *cell = table->cells + ((head ? head : table->places[number]) >> LENGTH_BITS);
  for (int at = 0; at < length; at += CELL_BYTES)
    if (*cell++ != word_cell(word, length, at)) return false;
  return true;
}

// Stores the word under the supply's next number, without using that up. False if the table is full.
PORTABLE bool word_draft(const WordTable *table, WordSupply *supply, const uint8_t *word, int length) {
  uint64_t cells = divide_up(length, CELL_BYTES);
  if (supply->word == supply->word_end) {
    supply->word = shared_add(&table->used->words, supply->step);
    supply->word_end = supply->word + supply->step;
  }
  if (supply->cell + cells > supply->cell_end) {
    supply->cell = shared_add(&table->used->cells, cells + supply->step - 1);
    supply->cell_end = supply->cell + cells + supply->step - 1;
  }
  if (supply->word >= table->word_room || supply->cell + cells > table->cell_room) return false;
  for (uint64_t i = 0; i < cells; i++)
    table->cells[supply->cell + i] = word_cell(word, length, (int)i * CELL_BYTES);
  table->places[supply->word] = supply->cell << LENGTH_BITS | (uint64_t)length;
  return true;
}

// The word's number. A new word is added, unless `supply` is NULL or the table is full: then NO_WORD.
PORTABLE int32_t word_number(const WordTable *table, WordSupply *supply, const uint8_t *word, int length,
                             uint64_t hash) {
  uint64_t label = hash >> (32 + LENGTH_BITS) << LENGTH_BITS | (uint64_t)length;
  for (uint64_t probe = hash;; probe++) {
    WordSlot *slot = slot_at(table, probe);
    uint64_t entry = shared_load(&slot->entry);
    if (!entry) {
      if (!supply || !word_draft(table, supply, word, length)) return NO_WORD;
      entry = shared_claim(&slot->entry, label << 32 | supply->word);
      if (!entry) {
        shared_store(&slot->head,
                     length <= CELL_BYTES ? word_cell(word, length, 0) : table->places[supply->word]);
        supply->cell += divide_up(length, CELL_BYTES);
        return (int32_t)supply->word++;
      }
    }
    if (entry >> 32 == label && slot_holds(table, slot, (uint32_t)entry, word, length)) return (int32_t)entry;
  }
}

// Enters a slot of a smaller table, whose words this one has taken over.
PORTABLE void slot_move(const WordTable *table, WordSlot old) {
  if (!old.entry) return;
  int length = place_length(old.entry >> 32);
  uint64_t head[2] = {old.head, 0};
  const uint64_t *cells = length <= CELL_BYTES ? head : table->cells + (old.head >> LENGTH_BITS);
  uint64_t probe = table_hash(table, (const uint8_t *)cells, length);
  while (shared_claim(&slot_at(table, probe)->entry, old.entry)) probe++;
  slot_at(table, probe)->head = old.head;
}
