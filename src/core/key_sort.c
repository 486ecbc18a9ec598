#include "core/key_sort.h"

#include <string.h>

enum { SHORT_LIST = 16, TASK_LIST = 8192, PREFETCH_AHEAD = 16 };

static void insertion_sort(Sortable *list, int64_t count) {
  for (int64_t i = 1; i < count; i++) {
    Sortable moved = list[i];
    int64_t at = i;
    for (; at > 0 && list[at - 1].key > moved.key; at--) list[at] = list[at - 1];
    list[at] = moved;
  }
}

typedef struct {
  const Sortable *at, *end;
} Run;

static const Sortable *first_from(Run run, uint64_t key) {
  while (run.at < run.end) {
    const Sortable *middle = run.at + (run.end - run.at) / 2;
    run = middle->key < key ? (Run){middle + 1, run.end} : (Run){run.at, middle};
  }
  return run.at;
}

// NOLINTBEGIN(misc-no-recursion)
static void merge(Sortable *to, Run a, Run b) {
  if (a.end - a.at < b.end - b.at) {
    merge(to, b, a);
  } else if (a.end - a.at > TASK_LIST) {
    const Sortable *a_cut = a.at + (a.end - a.at) / 2, *b_cut = first_from(b, a_cut->key);
#pragma omp task
    merge(to, (Run){a.at, a_cut}, (Run){b.at, b_cut});
    merge(to + (a_cut - a.at) + (b_cut - b.at), (Run){a_cut, a.end}, (Run){b_cut, b.end});
#pragma omp taskwait
  } else {
    while (a.at < a.end && b.at < b.end) {
      bool takes_b = b.at->key < a.at->key;
      *to++ = *(takes_b ? b.at : a.at);
      a.at += !takes_b;
      b.at += takes_b;
    }
    Run rest = a.at < a.end ? a : b;
    memcpy(to, rest.at, (rest.end - rest.at) * sizeof *to);
  }
}

// The result is in `to`; `from` starts with the same list.
static void merge_sort(Sortable *to, Sortable *from, int64_t count) {
  int64_t ordered = 1, half = count / 2;
  while (ordered < count && to[ordered - 1].key <= to[ordered].key) ordered++;
  if (ordered >= count) return;
  if (count <= SHORT_LIST) {
    insertion_sort(to, count);
    return;
  }
  if (count <= TASK_LIST) {
    merge_sort(from, to, half);
    merge_sort(from + half, to + half, count - half);
  } else {
#pragma omp task
    merge_sort(from, to, half);
    merge_sort(from + half, to + half, count - half);
#pragma omp taskwait
  }
  merge(to, (Run){from, from + half}, (Run){from + half, from + count});
}

typedef struct {
  Sortable *list, *spare;
  int64_t count;
  const Keys *keys;
  int level;
} Part;

static Part part_of(Part whole, int64_t first, int64_t end) {
  return (Part){whole.list + first, whole.spare + first, end - first, whole.keys, whole.level};
}

static void fetch_keys(Part part) {
  for (int64_t i = 0; i < part.count; i++) {
    if (i + PREFETCH_AHEAD < part.count) __builtin_prefetch(part.list[i + PREFETCH_AHEAD].thing);
    part.list[i].key = part.keys->key_at(part.keys->context, part.list[i].thing, part.level);
    part.spare[i] = part.list[i];
  }
}

static int64_t end_of_tie(Part part, int64_t at) {
  for (uint64_t key = part.list[at].key; at < part.count && part.list[at].key == key;) at++;
  return at;
}

static void sort_part(Part part);

static void break_ties(Part part) {
  if (++part.level == part.keys->levels) return;
  for (int64_t first = 0, end = 0; first < part.count; first = end)
    if ((end = end_of_tie(part, first)) > first + 1) sort_part(part_of(part, first, end));
}

static void sort_part(Part part) {
  if (part.count <= TASK_LIST) {
    fetch_keys(part);
    merge_sort(part.list, part.spare, part.count);
    break_ties(part);
    return;
  }
#pragma omp taskloop
  for (int64_t first = 0; first < part.count; first += TASK_LIST)
    fetch_keys(part_of(part, first, smaller(first + TASK_LIST, part.count)));
  merge_sort(part.list, part.spare, part.count);
  for (int64_t first = 0, end = 0; first < part.count; first = end) {
    end = end_of_tie(part, smaller(first + TASK_LIST, part.count - 1));
#pragma omp task firstprivate(first, end)
    break_ties(part_of(part, first, end));
  }
}
// NOLINTEND(misc-no-recursion)

Status sort_by_keys(Sortable *list, int64_t count, const Keys *keys) {
  SCOPED Arena scratch = {0};
  Sortable *spare = NEW(&scratch, Sortable, count);
  TRY(arena_status(&scratch));
#pragma omp parallel if (count > TASK_LIST)
#pragma omp single
  sort_part((Part){list, spare, count, keys, 0});
  return NULL;
}
