#include "itemsets/lookup.h"

enum { WORD = sizeof(int32_t), REPLAYED_WORDS = 64 << 10, WINDOW_WORDS = 256 };

static Status thin_out(Records *records, int64_t words) {
  Words *held = &records->held;
  if (records->stride == 1) TRY(spool_append(&records->all, held->at, held->length * WORD));
  int64_t kept = divide_up(held->length / words, 2);
  for (int64_t i = 1; i < kept; i++) memcpy(held->at + i * words, held->at + 2 * i * words, words * WORD);
  held->length = kept * words;
  records->stride *= 2;
  return NULL;
}

static Status append(Records *records, const Words *added, int64_t words, int64_t held_words) {
  if (records->stride > 1) TRY(spool_append(&records->all, added->at, added->length * WORD));
  for (int64_t at = 0; at < added->length; at += words)
    if (records->count++ % records->stride == 0) words_append(&records->held, added->at + at, words);
  TRY(arena_status(&records->held.memory));
  while (records->held.length > larger(words, held_words)) TRY(thin_out(records, words));
  return NULL;
}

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
    TRY(append(&lookup->by_size[size], &records, size + 1, lookup->held_words));
  }
  return NULL;
}

static Status take(void *context, Find **finds, int64_t count) {
  Lookup *lookup = context;
  for (int64_t i = 0; i < count && lookup->journal.writer.output; i++)
    TRY(ledger_append(&lookup->journal, finds[i]));
  return add_records(lookup, finds, count);
}

Sink lookup_sink(Lookup *lookup) { return (Sink){take, lookup}; }

Status lookup_open(Lookup *lookup, int32_t largest, Checkpoint *checkpoint, Allowance allowance) {
  for (int size = 2; size <= largest; size++)
    lookup->by_size[size] = (Records){.stride = 1, .all = spool_make(allowance.scratch, 0)};
  // An array doubles as it grows.
  lookup->held_words = allowance.bytes / 2 / WORD / (largest - 1);
  TRY(ledger_open(&lookup->journal, checkpoint, "consequents", allowance));
  for (int64_t next = 0; next < lookup->journal.length;)
    TRY(ledger_replay(&lookup->journal, &next, REPLAYED_WORDS, (Sink){add_records, lookup}));
  return NULL;
}

static bool is_after(const int32_t *record, const int32_t *items, int32_t size) {
  int32_t at = size - 1;
  while (at > 0 && record[1 + at] == items[at]) at--;
  return record[1 + at] > items[at];
}

// The last of so many records that does not come after the items.
static int64_t place_among(const int32_t *records, int64_t count, const int32_t *items, int32_t size) {
  int64_t low = 0;
  for (; count > 1; count -= count / 2)
    if (!is_after(records + (low + count / 2) * (size + 1), items, size)) low += count / 2;
  return low;
}

Status lookup_count(const Lookup *lookup, const int32_t *items, int32_t size, int32_t *count) {
  const Records *records = &lookup->by_size[size];
  int64_t words = size + 1, low = place_among(records->held.at, records->held.length / words, items, size);
  *count = records->held.at[low * words];
  if (records->stride == 1) return NULL;
  // Single records are read until the rest fit in a window.
  int32_t window[WINDOW_WORDS];
  low *= records->stride;
  int64_t left = smaller(records->stride, records->count - low);
  for (; left * words > WINDOW_WORDS; left -= left / 2) {
    TRY(spool_read(&records->all, window, (low + left / 2) * words * WORD, words * WORD));
    if (!is_after(window, items, size)) low += left / 2;
  }
  TRY(spool_read(&records->all, window, low * words * WORD, left * words * WORD));
  *count = window[place_among(window, left, items, size) * words];
  return NULL;
}

void lookup_close(Lookup *lookup) {
  for (int size = 0; size < LOOKUP_SIZES; size++) {
    words_free(&lookup->by_size[size].held);
    spool_clear(&lookup->by_size[size].all);
  }
  ledger_close(&lookup->journal);
}
