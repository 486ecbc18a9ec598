#include "itemsets/lookup.h"

enum { WORD = sizeof(int32_t), REPLAYED_WORDS = 64 << 10, WINDOW_WORDS = 256 };

static Status add_records(void *context, Find **finds, int64_t count) {
  Lookup *lookup = context;
  SCOPED_WORDS Words records = {0};
  uint64_t sizes = 0;
  for (int64_t i = 0; i < count; i++) sizes |= (uint64_t)1 << finds[i]->size;
  for (; sizes; sizes &= sizes - 1, records.length = 0) {
    int size = __builtin_ctzll(sizes);
    for (int64_t i = 0; i < count; i++) {
      if (finds[i]->size != size) continue;
      words_append(&records, &finds[i]->count, 1);
      words_append(&records, finds[i]->items, size);
    }
    TRY(arena_status(&records.memory));
    TRY(spool_append(&lookup->by_size[size], records.at, records.length * WORD));
  }
  return NULL;
}

static Status take(void *context, Find **finds, int64_t count) {
  Lookup *lookup = context;
  for (int64_t i = 0; i < count && lookup->journal.writer.output; i++)
    TRY(ledger_append(&lookup->journal, finds[i]));
  return add_records(lookup, finds, count);
}

Sink lookup_sink(Lookup *lookup) { return (Sink){take, lookup, NULL}; }

Status lookup_open(Lookup *lookup, int32_t largest, Checkpoint *checkpoint, Allowance allowance) {
  for (int size = 2; size <= largest; size++)
    lookup->by_size[size] = spool_make(allowance.scratch, allowance.bytes / (largest - 1));
  TRY(ledger_open(&lookup->journal, checkpoint, "consequents", allowance));
  for (int64_t next = 0; next < lookup->journal.length;)
    TRY(ledger_replay(&lookup->journal, &next, REPLAYED_WORDS, (Sink){add_records, lookup, NULL}));
  return NULL;
}

static bool is_after(const int32_t *record, const int32_t *items, int32_t size) {
  int32_t at = size - 1;
  while (at > 0 && record[1 + at] == items[at]) at--;
  return record[1 + at] > items[at];
}

// Single records are read until the rest fit in a window.
Status lookup_count(const Lookup *lookup, const int32_t *items, int32_t size, int32_t *count) {
  const Spool *spool = &lookup->by_size[size];
  int32_t window[WINDOW_WORDS];
  int64_t words = size + 1, low = 0, left = spool->size / WORD / words;
  for (; left * words > WINDOW_WORDS; left -= left / 2) {
    TRY(spool_read(spool, window, (low + left / 2) * words * WORD, words * WORD));
    if (!is_after(window, items, size)) low += left / 2;
  }
  TRY(spool_read(spool, window, low * words * WORD, left * words * WORD));
  for (low = 0; left > 1; left -= left / 2)
    if (!is_after(window + (low + left / 2) * words, items, size)) low += left / 2;
  *count = window[low * words];
  return NULL;
}

void lookup_close(Lookup *lookup) {
  for (int size = 0; size < LOOKUP_SIZES; size++) spool_clear(&lookup->by_size[size]);
  ledger_close(&lookup->journal);
}
