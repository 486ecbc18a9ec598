#include "itemsets/sorter.h"

#include <omp.h>
#include <stdlib.h>

enum {
  MERGED_RUNS = 64,
  RUN_WORDS = sizeof(SortedRun) / sizeof(int32_t),
  MOST_HELD_BYTES = 128 << 20,  // Sorting them cannot be interrupted.
  LARGEST_BATCH = 1 << 20
};

typedef struct {
  double key;
  Find *find;
} Keyed;

// One of the sorted sequences that a merge reads: part of an array, or a run in the ledger.
typedef struct {
  Keyed head;  // No find once the sequence has ended.
  const Keyed *next, *end;
  SortedRun *run;  // The head is its next.
  Words room;
  int64_t used, room_words;
} Feed;

static SortedRun *runs_of(const Sorter *sorter) { return (SortedRun *)sorter->runs.at; }
static int64_t run_count(const Sorter *sorter) { return sorter->runs.length / RUN_WORDS; }

static int compare_keys(const Sorter *sorter, const Keyed *a, const Keyed *b) {
  if (a->key != b->key) return a->key > b->key ? -1 : 1;
  return sorter->compare ? sorter->compare(sorter->context, a->find, b->find) : 0;
}

static int compare_held(const void *left, const void *right, void *sorter) {
  const Keyed *a = left, *b = right;
  int order = compare_keys(sorter, a, b);
  return order ? order : a->find < b->find ? -1 : 1;
}

static Status advance(const Sorter *sorter, Feed *feed) {
  SortedRun *run = feed->run;
  int64_t passed = run && feed->head.find ? find_words(feed->head.find->size) : 0;
  feed->head = feed->next != feed->end ? *feed->next++ : (Keyed){0};
  if (!run || (run->next += passed) == run->end) return NULL;
  if ((feed->used += passed) == feed->room.length) {
    TRY(ledger_read(&sorter->ledger, run->next, run->end, feed->room_words, &feed->room));
    feed->used = 0;
  }
  Find *find = (Find *)(feed->room.at + feed->used);
  feed->head = (Keyed){sorter->key(sorter->context, find), find};
  return NULL;
}

// Of equal finds, the earlier feed's comes first.
static bool precedes(const Sorter *sorter, const Feed *a, const Feed *b) {
  if (!a->head.find || !b->head.find) return a->head.find != NULL;
  int order = compare_keys(sorter, &a->head, &b->head);
  return order ? order < 0 : a < b;
}

static void sift_down(const Sorter *sorter, Feed **heap, int64_t count, int64_t at) {
  Feed *moved = heap[at];
  for (int64_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && precedes(sorter, heap[child + 1], heap[child]);
    if (!precedes(sorter, heap[child], moved)) break;
    heap[at] = heap[child];
  }
  heap[at] = moved;
}

// Where a merge puts its finds: in the batch until that has `words`, or with NULL in the ledger.
typedef struct {
  Words *batch;
  int64_t words;
  int64_t taken;
  bool has_ended;
} Outlet;

static Status merge(Sorter *sorter, Feed *feeds, int64_t count, Outlet *outlet) {
  SCOPED Arena scratch = {0};
  Feed **heap = NEW(&scratch, Feed *, count);
  TRY(arena_status(&scratch));
  for (int64_t i = 0; i < count; i++) TRY(advance(sorter, heap[i] = &feeds[i]));
  for (int64_t i = count - 1; i >= 0; i--) sift_down(sorter, heap, count, i);
  for (int64_t words = 0;; outlet->taken++) {
    const Find *find = count ? heap[0]->head.find : NULL;
    outlet->has_ended = !find || outlet->taken == sorter->wanted;
    if (outlet->has_ended || words >= outlet->words) return NULL;
    words += find_words(find->size);
    if (outlet->batch)
      words_append(outlet->batch, find, find_words(find->size));
    else
      TRY(ledger_append(&sorter->ledger, find));
    TRY(advance(sorter, heap[0]));
    sift_down(sorter, heap, count, 0);
  }
}

// Turns the finds in memory into a run. Each thread sorts a part.
static Status write_run(Sorter *sorter) {
  SCOPED Arena scratch = {0};
  int64_t count = sorter->held_count, start = sorter->ledger.length;
  if (!count) return NULL;
  int parts = (int)smaller(omp_get_max_threads(), divide_up(count, 4096));
  Keyed *keyed = NEW(&scratch, Keyed, count);
  Feed *feeds = NEW(&scratch, Feed, parts);
  TRY(arena_status(&scratch));
  for (int64_t i = 0, at = 0; i < count; at += find_words(keyed[i++].find->size))
    keyed[i].find = (Find *)(sorter->held.at + at);
#pragma omp parallel for
  for (int part = 0; part < parts; part++) {
    Keyed *from = keyed + share_start(count, parts, part), *end = keyed + share_start(count, parts, part + 1);
    for (Keyed *one = from; one < end; one++) one->key = sorter->key(sorter->context, one->find);
    qsort_r(from, end - from, sizeof *from, compare_held, sorter);
    feeds[part] = (Feed){.next = from, .end = end};
  }
  TRY(merge(sorter, feeds, parts, &(Outlet){.words = INT64_MAX}));
  sorter->held.length = sorter->held_count = 0;
  words_append(&sorter->runs, &(SortedRun){start, sorter->ledger.length}, RUN_WORDS);
  return arena_status(&sorter->runs.memory);
}

Status sorter_add(Sorter *sorter, const Find *find) {
  // The array of finds doubles as it grows, and sorting takes a second array of keys.
  int64_t bytes =
      2 * (sorter->held.length * (int64_t)sizeof(int32_t) + sorter->held_count * (int64_t)sizeof(Keyed));
  if (bytes > smaller(MOST_HELD_BYTES, sorter->memory / 2)) TRY(write_run(sorter));
  words_append(&sorter->held, find, find_words(find->size));
  sorter->held_count++;
  return arena_status(&sorter->held.memory);
}

// Goes through the runs group by group, and again if need be, until one merge can take them all.
static void begin_merge(Sorter *sorter) {
  int64_t runs = run_count(sorter), first = sorter->merge.first + 1 < runs ? sorter->merge.first : 0;
  int64_t count = smaller(smaller(MERGED_RUNS, runs - first), runs - MERGED_RUNS + 1);
  sorter->merge =
      runs <= MERGED_RUNS ? (Merge){.count = runs} : (Merge){first, count, sorter->ledger.length, 0};
}

static void end_merge(Sorter *sorter) {
  Merge *done = &sorter->merge;
  SortedRun *group = runs_of(sorter) + done->first;
  *group = (SortedRun){done->start, sorter->ledger.length};
  memmove(group + 1, group + done->count, (run_count(sorter) - done->first - done->count) * sizeof *group);
  sorter->runs.length -= (done->count - 1) * RUN_WORDS;
  *done = (Merge){.first = done->first + 1};
}

Status sorter_advance(Sorter *sorter, Sink sink, bool *has_ended) {
  TRY(write_run(sorter));
  TRY(ledger_flush(&sorter->ledger));
  words_free(&sorter->held);
  sorter->held = (Words){0};
  Merge *current = &sorter->merge;
  if (!current->count) begin_merge(sorter);
  bool is_last = current->count == run_count(sorter);
  SCOPED_WORDS Words batch = {0};
  Outlet outlet = {is_last ? &batch : NULL, larger(8 << 10, smaller(LARGEST_BATCH, sorter->memory / 64)),
                   .taken = current->taken};
  Feed feeds[MERGED_RUNS];
  for (int64_t i = 0; i < current->count; i++)
    feeds[i] = (Feed){.run = runs_of(sorter) + current->first + i, .room_words = outlet.words / MERGED_RUNS};
  Status status = merge(sorter, feeds, current->count, &outlet);
  for (int64_t i = 0; i < current->count; i++) words_free(&feeds[i].room);
  TRY(status_first(status, arena_status(&batch.memory)));
  current->taken = outlet.taken;
  *has_ended = is_last && outlet.has_ended;
  if (is_last) return finds_hand_over(&batch, sink);
  if (outlet.has_ended) end_merge(sorter);
  return NULL;
}

Status sorter_store(Sorter *sorter, Store *store) {
  TRY(write_run(sorter));
  store_numbers(store, "runs", NULL, STORED_INT64, sorter->runs.at, 2 * run_count(sorter));
  store_numbers(store, "merge", NULL, STORED_INT64, &sorter->merge, sizeof(Merge) / sizeof(int64_t));
  return ledger_flush(&sorter->ledger);
}

Status sorter_open(Sorter *sorter, Checkpoint *checkpoint, const char *scratch) {
  TRY(ledger_open(&sorter->ledger, checkpoint, "sorted", (Allowance){sorter->memory / 2, scratch}));
  if (!checkpoint->is_resumed) return NULL;
  const Source *source = &checkpoint->source;
  Slab runs = {0};
  TRY(source_describe(source, "runs", &runs));
  if (!words_extend(&sorter->runs, runs.rows / 2 * RUN_WORDS)) return arena_status(&sorter->runs.memory);
  TRY(source_read_into(source, "runs", STORED_INT64, sorter->runs.at, 2 * run_count(sorter)));
  return source_read_into(source, "merge", STORED_INT64, &sorter->merge, sizeof(Merge) / sizeof(int64_t));
}

void sorter_close(Sorter *sorter) {
  ledger_close(&sorter->ledger);
  words_free(&sorter->held);
  words_free(&sorter->runs);
}
