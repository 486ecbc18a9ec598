#include "itemsets/agenda.h"

#include "core/parallel_copy.h"
#include "io/hdf5/growing.h"

enum { WORD = sizeof(int32_t), COPIED_WORDS = 64 << 10 };

Status tasks_list(Tasks *tasks, const int32_t *pieces, int64_t words, int64_t most, int64_t window) {
  tasks->count = 0;
  for (int64_t at = 0; at < smaller(words, window) && tasks->count < most; at += pieces[at]) {
    __builtin_prefetch(pieces + smaller(at + 512, words));
    if (!piece_is_node(pieces + at)) continue;
    if (tasks->count == tasks->capacity) {
      tasks->capacity = 2 * tasks->capacity + 64;
      tasks->at = arena_resize(&tasks->memory, tasks->at, tasks->count, tasks->capacity, sizeof(Task));
      TRY(arena_status(&tasks->memory));
    }
    tasks->at[tasks->count++] = (Task){.node = (const Node *)(pieces + at)};
  }
  return NULL;
}

void agenda_free(Agenda *agenda) {
  arena_free(&agenda->memory);
  words_free(&agenda->staged);
  spool_clear(&agenda->backlog);
  *agenda = (Agenda){0};
}

Status agenda_push(Agenda *agenda, const int32_t *pieces, int64_t words) {
  if (words > agenda->head || !agenda->at) {
    int64_t kept = agenda_words(agenda), capacity = 2 * (kept + words);
    int32_t *grown = NEW(&agenda->memory, int32_t, capacity);
    TRY(arena_status(&agenda->memory));
    if (kept) parallel_copy(grown + capacity - kept, agenda_front(agenda), kept * sizeof(int32_t));
    arena_release(&agenda->memory, agenda->at);
    agenda->at = grown;
    agenda->head = capacity - kept;
    agenda->capacity = capacity;
  }
  agenda->head -= words;
  parallel_copy(agenda_front(agenda), pieces, words * sizeof(int32_t));
  return NULL;
}

Status agenda_refill(Agenda *agenda, int64_t words) {
  int64_t left = (agenda->backlog.size - agenda->backlog_taken) / WORD, whole = 0;
  if (!left || agenda_words(agenda)) return NULL;
  int32_t first = 0;
  TRY(spool_read(&agenda->backlog, &first, agenda->backlog_taken, WORD));
  words = smaller(left, larger(words, first));
  int32_t *pieces = words_reserve(&agenda->staged, words);
  TRY(arena_status(&agenda->staged.memory));
  TRY(spool_read(&agenda->backlog, pieces, agenda->backlog_taken, words * WORD));
  while (whole < words && whole + pieces[whole] <= words) whole += pieces[whole];
  agenda->backlog_taken += whole * WORD;
  return agenda_push(agenda, pieces, whole);
}

Status agenda_store(const Agenda *agenda, Store *store) {
  SCOPED Arena scratch = {0};
  int32_t *room = NEW(&scratch, int32_t, COPIED_WORDS);
  TRY(arena_status(&scratch));
  const Growing type = {.type = STORED_INT32};
  growing_create(store, "agenda", type, COPIED_WORDS / 16);
  if (agenda_words(agenda)) growing_append(store, "agenda", type, agenda_front(agenda), agenda_words(agenda));
  for (int64_t at = agenda->backlog_taken; at < agenda->backlog.size; at += (int64_t)COPIED_WORDS * WORD) {
    int64_t words = smaller(COPIED_WORDS, (agenda->backlog.size - at) / WORD);
    TRY(spool_read(&agenda->backlog, room, at, words * WORD));
    growing_append(store, "agenda", type, room, words);
  }
  return NULL;
}

Status agenda_recall(Agenda *agenda, const Source *source) {
  Slab all = {0};
  TRY(source_describe(source, "agenda", &all));
  for (int64_t first = 0; first < all.rows; first += COPIED_WORDS) {
    SCOPED Arena scratch = {0};
    Slab part = {STORED_INT32, all.rows, 0, first, smaller(COPIED_WORDS, all.rows - first), NULL};
    TRY(source_read(source, &scratch, "agenda", &part));
    TRY(spool_append(&agenda->backlog, part.values, part.count * WORD));
  }
  return NULL;
}

// Where the pieces start that lie between a task's node and the one before it.
static const int32_t *gap_before(const Agenda *agenda, const Task *tasks, int64_t index) {
  return index ? (const int32_t *)tasks[index - 1].node + tasks[index - 1].node->words : agenda_front(agenda);
}

Status agenda_splice(Agenda *agenda, Tasks *tasks) {
  enum { WORTH_SHARING = 64 << 10 };
  Task *all = tasks->at;
  int64_t count = tasks->count, words = 0;
  while (count > 0 && !all[count - 1].is_done) count--;
#pragma omp parallel for if (count > MANY_TASKS)
  for (int64_t i = 0; i < count; i++) {
    if (!all[i].is_done) {
      all[i].pieces = (const int32_t *)all[i].node;
      all[i].words = all[i].node->words;
    }
    all[i].offset = (const int32_t *)all[i].node - gap_before(agenda, all, i);
  }
  for (int64_t i = 0; i < count; i++) {
    all[i].offset += words;
    words = all[i].offset + all[i].words;
  }
  int32_t *staged = words_reserve(&agenda->staged, words);
  TRY(arena_status(&agenda->staged.memory));
#pragma omp parallel for schedule(dynamic, 1 + count / 256) if (words > WORTH_SHARING)
  for (int64_t i = 0; i < count; i++) {
    const int32_t *gap = gap_before(agenda, all, i);
    int64_t gap_words = (const int32_t *)all[i].node - gap;
    memcpy(staged + all[i].offset - gap_words, gap, gap_words * sizeof(int32_t));
    if (all[i].words) memcpy(staged + all[i].offset, all[i].pieces, all[i].words * sizeof(int32_t));
  }
  agenda->head = gap_before(agenda, all, count) - agenda->at;
  return agenda_push(agenda, staged, words);
}

static bool starts_with_run(const Agenda *agenda) {
  return agenda_words(agenda) > 0 && !piece_is_node(agenda_front(agenda));
}

Status agenda_drain(Agenda *agenda, Sink sink, int64_t batch_words, int64_t *found) {
  if (!starts_with_run(agenda)) return NULL;
  // The staging array is idle, and its pages are there already.
  Find **finds = (Find **)words_reserve(&agenda->staged, batch_words + 2);
  TRY(arena_status(&agenda->staged.memory));
  int64_t count = 0, words = 0;
  while (starts_with_run(agenda)) {
    int32_t *run = agenda_front(agenda);
    agenda->head += *run;
    for (int64_t at = RUN_HEADER_WORDS; at < *run;) {
      Find *find = finds[count++] = (Find *)(run + at);
      at += find_words(find->size);
      words += find_words(find->size);
      *found += finds_in(find);
      if (words < batch_words) continue;
      TRY(sink.take(sink.context, finds, count));
      count = words = 0;
    }
  }
  return count ? sink.take(sink.context, finds, count) : NULL;
}
