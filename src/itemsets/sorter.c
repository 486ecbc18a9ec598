#include "itemsets/sorter.h"

#include <omp.h>
#include <stdlib.h>

#include "io/spill.h"

typedef struct {
  double key;
  Find *find;
} Keyed;

// One of the sorted sequences that a merge reads: part of an array, or a run on disk.
typedef struct {
  Keyed head;  // No find once the sequence has ended.
  const Keyed *next, *end;
  SortedRun *run;
  Words room;
} Feed;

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
  feed->head = feed->next != feed->end ? *feed->next++ : (Keyed){0};
  if (!feed->run || feed->run->left-- <= 0) return NULL;
  Find start;
  TRY(spill_read(feed->run->file, &start, sizeof start));
  Find *find = (Find *)words_reserve(&feed->room, find_words(start.size));
  TRY(arena_status(&feed->room.memory));
  *find = start;
  TRY(spill_read(feed->run->file, find->items, find->size * sizeof(int32_t)));
  feed->head = (Keyed){sorter->key(sorter->context, find), find};
  return NULL;
}

typedef Status Taker(void *context, const Find *find);

// Of equal finds, the earlier feed's comes first.
static Status merge(const Sorter *sorter, Feed *feeds, int count, Taker *take, void *context) {
  for (int i = 0; i < count; i++) TRY(advance(sorter, &feeds[i]));
  for (int64_t taken = 0; taken < sorter->wanted; taken++) {
    Feed *best = NULL;
    for (Feed *feed = feeds; feed < feeds + count; feed++)
      if (feed->head.find && (!best || compare_keys(sorter, &feed->head, &best->head) < 0)) best = feed;
    if (!best) break;
    TRY(take(context, best->head.find));
    TRY(advance(sorter, best));
  }
  return NULL;
}

// Merges the runs from `first` on with the finds in memory, of which each thread sorts a part. All are used
// up.
static Status empty_into(Sorter *sorter, int first, Taker *take, void *context) {
  SCOPED Arena scratch = {0};
  int64_t count = sorter->held_count;
  int runs = sorter->run_count - first, parts = (int)smaller(omp_get_max_threads(), divide_up(count, 4096));
  Keyed *keyed = NEW(&scratch, Keyed, count);
  Feed *feeds = NEW(&scratch, Feed, runs + parts);
  TRY(arena_status(&scratch));
  for (int64_t i = 0, at = 0; i < count; at += find_words(keyed[i++].find->size))
    keyed[i].find = (Find *)(sorter->held.at + at);
#pragma omp parallel for
  for (int part = 0; part < parts; part++) {
    Keyed *from = keyed + share_start(count, parts, part), *end = keyed + share_start(count, parts, part + 1);
    for (Keyed *one = from; one < end; one++) one->key = sorter->key(sorter->context, one->find);
    qsort_r(from, end - from, sizeof *from, compare_held, sorter);
    feeds[runs + part] = (Feed){.next = from, .end = end};
  }
  for (int i = 0; i < runs; i++) feeds[i].run = &sorter->runs[first + i];
  Status status = merge(sorter, feeds, runs + parts, take, context);
  for (int i = 0; i < runs; i++) {
    words_free(&feeds[i].room);
    fclose(sorter->runs[--sorter->run_count].file);
  }
  sorter->held.length = sorter->held_count = 0;
  return status;
}

static Status write_find(void *context, const Find *find) {
  SortedRun *run = context;
  run->left++;
  return spill_write(run->file, find, find_words(find->size) * sizeof(int32_t));
}

static Status spill(Sorter *sorter) {
  SortedRun run = {0};
  int first = sorter->run_count;
  while (first >= MERGED_RUNS - 1 && sorter->runs[first - (MERGED_RUNS - 1)].generation == run.generation) {
    first -= MERGED_RUNS - 1;
    run.generation++;
  }
  TRY(spill_open(&run.file));
  Status status = empty_into(sorter, first, write_find, &run);
  sorter->runs[sorter->run_count++] = run;
  return status ? status : spill_rewind(run.file);
}

Status sorter_add(Sorter *sorter, const Find *find) {
  // The array of finds doubles as it grows, and sorting takes a second array of keys.
  int64_t bytes =
      2 * (sorter->held.length * (int64_t)sizeof(int32_t) + sorter->held_count * (int64_t)sizeof(Keyed));
  if (bytes > sorter->memory) TRY(spill(sorter));
  words_append(&sorter->held, find, find_words(find->size));
  sorter->held_count++;
  return arena_status(&sorter->held.memory);
}

// Collects finds into batches for the sink.
typedef struct {
  Sink sink;
  Words run;
  int64_t batch_words;
} Outlet;

static Status flush(Outlet *outlet) {
  SCOPED Arena scratch = {0};
  Find **finds = NEW(&scratch, Find *, outlet->run.length / find_words(1));
  TRY(arena_status(&scratch));
  int64_t count = 0;
  for (int64_t at = 0; at < outlet->run.length; at += find_words(finds[count++]->size))
    finds[count] = (Find *)(outlet->run.at + at);
  outlet->run.length = 0;
  return outlet->sink.take(outlet->sink.context, finds, count);
}

static Status pass_on(void *context, const Find *find) {
  Outlet *outlet = context;
  words_append(&outlet->run, find, find_words(find->size));
  TRY(arena_status(&outlet->run.memory));
  return outlet->run.length < outlet->batch_words ? NULL : flush(outlet);
}

Status sorter_finish(Sorter *sorter, Sink sink) {
  enum { LARGEST_BATCH = 1 << 20 };
  Outlet outlet = {sink, .batch_words = smaller(LARGEST_BATCH, sorter->memory / 64)};
  Status status = empty_into(sorter, 0, pass_on, &outlet);
  if (!status) status = flush(&outlet);
  words_free(&outlet.run);
  return status;
}

void sorter_free(Sorter *sorter) {
  while (sorter->run_count > 0) fclose(sorter->runs[--sorter->run_count].file);
  words_free(&sorter->held);
}
