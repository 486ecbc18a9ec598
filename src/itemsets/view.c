#include "itemsets/view.h"

#include <stdlib.h>

#include "core/cpu/backend.h"
#include "core/integers.h"

// Rows lie all over memory, so each is asked for this many rows before it is read.
enum { LOOKAHEAD = 20 };

static const BitKernels *bit_kernels(void) {
  typedef BitKernels Table;
  CPU_BUILDS(DECLARE_BUILD, bit_kernels_single)
  static const Table *const builds[] = {CPU_BUILDS(LIST_BUILD, bit_kernels_single)};
  CpuLevel level = cpu_level();
#ifdef __x86_64__
  if (level == CPU_AVX512 && !__builtin_cpu_supports("avx512vpopcntdq")) level = CPU_AVX2;
  if (!__builtin_cpu_supports("bmi2")) level = CPU_BASELINE;
#endif
  return builds[level];
}

Status viewer_create(const Database *database, Viewer *viewer) {
  *viewer = (Viewer){database, bit_kernels(), .scratch = {.limit = database->view_bytes}};
  viewer->marks = NEW(&viewer->scratch.memory, int32_t, database->width);
  return arena_status(&viewer->scratch.memory);
}

// Some rows of lists, as far as column `reach`.
typedef struct {
  const int32_t *entries;
  const uint32_t *rows;
  int64_t count;
  int32_t reach;
} Rows;

static Rows rows_with(const Lists *lists, int32_t column, int32_t reach) {
  int64_t first = lists->starts[column];
  return (Rows){lists->entries, lists->rows + first, lists->starts[column + 1] - first, reach};
}

static inline const int32_t *row_at(const Rows *rows, int64_t index) {
  const int32_t *coming = rows->entries + rows->rows[smaller(index + LOOKAHEAD, rows->count - 1)];
  __builtin_prefetch(coming);
  __builtin_prefetch(coming + 12);
  return rows->entries + rows->rows[index];
}

static void count_lists(Viewer *viewer, const Lists *lists, Question question, Answer *answer) {
  Rows rows = rows_with(lists, question.column, question.reach);
  int32_t *marks = viewer->marks, width = 0;
  for (int64_t i = 0; i < rows.count; i++)
    for (const int32_t *at = row_at(&rows, i); *at < rows.reach; at++)
      if (++marks[*at] == question.least && *at != question.column) answer->columns[width++] = *at;
  // Many columns are put in order sooner by a pass over the marks.
  if (rows.reach > 32 * width)
    qsort(answer->columns, width, sizeof(int32_t), compare_numbers);
  else
    for (int32_t column = 0, next = 0; next < width; column++) {
      answer->columns[next] = column;
      next += marks[column] >= question.least && column != question.column;
    }
  for (int32_t i = 0; i < width; i++) answer->counts[i] = marks[answer->columns[i]];
  answer->width = width;
  // Among very many columns, the rows are the shorter way to the marks.
  if (rows.reach < 256 * rows.count)
    memset(marks, 0, rows.reach * sizeof *marks);
  else
    for (int64_t i = 0; i < rows.count; i++)
      for (const int32_t *at = row_at(&rows, i); *at < rows.reach; at++) marks[*at] = 0;
}

static inline void answer_add(Answer *answer, int32_t column, int32_t count, bool wanted) {
  answer->columns[answer->width] = column;
  answer->counts[answer->width] = count;
  answer->width += wanted;
}

static void count_bitmaps(const BitKernels *bits, const View *view, Question question, Answer *answer) {
  int32_t column = question.column, members = (int32_t)smaller(column, question.reach);
  int32_t guards = question.reach - column - 1;
  Bitmap child = view->columns[column];
  const Bitmap *above = view->columns + column + 1;
  Answer found = *answer;
  if (guards > 0 && question.only_covers && bits->covered(view->mask, child, above, guards, view->words)) {
    answer_add(answer, column + 1, question.count, true);
    return;
  }
  if (view->pairs)
    memcpy(found.counts, view->pairs + column * view->members, members * sizeof(int32_t));
  else
    bits->count(view->mask, child, view->columns, members, view->words, found.counts);
  for (int32_t i = 0; i < members; i++)
    answer_add(&found, i, found.counts[i], found.counts[i] >= question.least);
  if (question.only_covers) {
    for (int32_t i = column + 1; i < question.reach; i++) answer_add(&found, i, 0, true);
  } else if (guards > 0) {
    bits->count(view->mask, child, above, guards, view->words, found.counts + column + 1);
    for (int32_t i = column + 1; i < question.reach; i++)
      answer_add(&found, i, found.counts[i], found.counts[i] >= question.least);
  }
  answer->width = found.width;
}

void view_count(Viewer *viewer, const View *view, const Question *question, Answer *answer) {
  answer->width = 0;
  if (view->kind == VIEW_BITMAPS) count_bitmaps(viewer->bits, view, *question, answer);
  if (view->kind == VIEW_LISTS) count_lists(viewer, &view->lists, *question, answer);
  if (view->kind != VIEW_COUNTED) return;
  const double *cells = view->cells + (int64_t)(question->column - view->first) * view->reach;
  for (int32_t i = 0; i < question->reach; i++)
    if (cells[i] >= question->least && i != question->column) answer_add(answer, i, (int32_t)cells[i], true);
}

// Goes through the bitmaps a stretch at a time. A guard drops out once it lacks more of the child's
// transactions than a frequent one could, which most do early. The child leads them, and lacks none.
bool view_has_frequent_guard(Viewer *viewer, const View *view, const Question *question) {
  enum { STRETCH_WORDS = 256 };
  int32_t width = question->reach - question->column;
  Bitmap *columns = TAKE(&viewer->scratch, Bitmap, width);
  int32_t *counts = TAKE(&viewer->scratch, int32_t, width), *lacking = TAKE(&viewer->scratch, int32_t, width);
  if (!columns || !counts || !lacking) return false;
  memcpy(columns, view->columns + question->column, width * sizeof *columns);
  memset(lacking, 0, width * sizeof *lacking);
  for (int64_t at = 0; at < view->words && width > 1; at += STRETCH_WORDS) {
    int64_t words = smaller(STRETCH_WORDS, view->words - at);
    viewer->bits->count(view->mask + at, columns[0], columns, width, words, counts);
    int32_t kept = 0;
    for (int32_t i = 0; i < width; i++) {
      columns[kept] = columns[i] + words;
      lacking[kept] = lacking[i] + counts[0] - counts[i];
      kept += lacking[kept] <= question->count - question->least;
    }
    width = kept;
  }
  return width > 1;
}

// With the spare word that condensing needs.
static int64_t words_for(int64_t bits) { return round_up(bits + 64, VECTOR_BITS) / 64; }

// Room for bitmaps of `bits` transactions, with a full mask. One spare bitmap lies before the first.
// Without room, the view stays as it is.
static uint64_t *new_bitmaps(Scratch *scratch, int32_t width, int64_t bits, View *view) {
  int64_t words = words_for(bits);
  if (!scratch_affords(scratch, (width + 2) * words * 8)) return NULL;
  uint64_t *mask = TAKE(scratch, uint64_t, (width + 2) * words);
  Bitmap *columns = TAKE(scratch, Bitmap, width);
  if (!mask || !columns) return NULL;
  memset(mask, 0xff, words * sizeof *mask);
  for (int32_t i = 0; i < width; i++) columns[i] = mask + (i + 2) * words;
  *view = (View){VIEW_BITMAPS, .words = words, .mask = mask, .columns = columns};
  return mask + 2 * words;
}

// In both projections, a column's mark is its new number + 1, or 0 if it is dropped.
static void project_to_bitmaps(Viewer *viewer, Rows rows, int32_t width, View *view) {
  uint64_t *bits = new_bitmaps(&viewer->scratch, width, rows.count, view);
  if (!bits) return;
  const int32_t *marks = viewer->marks;
  int64_t words = view->words;
  memset(bits - words, 0, (width + 1) * words * sizeof *bits);
  for (int64_t i = 0; i < rows.count; i++) {
    uint64_t *word = bits - words + i / 64, bit = (uint64_t)1 << i % 64;
    for (const int32_t *at = row_at(&rows, i); *at < rows.reach; at++) word[marks[*at] * words] |= bit;
  }
}

static void project_to_lists(Viewer *viewer, Rows rows, int32_t width, int64_t most_entries, View *view) {
  if (!scratch_affords(&viewer->scratch, 8 * most_entries + 4 * rows.count)) return;
  int32_t *entries = TAKE(&viewer->scratch, int32_t, most_entries + rows.count + 1);
  uint32_t *listed = TAKE(&viewer->scratch, uint32_t, most_entries);
  int64_t *starts = TAKE(&viewer->scratch, int64_t, width + 2), used = 0;
  if (!entries || !listed || !starts) return;
  memset(starts, 0, (width + 2) * sizeof *starts);
  for (int64_t i = 0; i < rows.count; i++) {
    int64_t end = used;
    for (const int32_t *at = row_at(&rows, i); *at < rows.reach; at++) {
      entries[end] = viewer->marks[*at] - 1;
      end += viewer->marks[*at] != 0;
    }
    if (end - used < 2) continue;
    while (used < end) starts[entries[used++] + 2]++;
    entries[used++] = ROW_END;
  }
  for (int32_t i = 0; i < width; i++) starts[i + 2] += starts[i + 1];
  for (int64_t at = 0; at < used; at++)
    for (uint32_t row = (uint32_t)at; entries[at] != ROW_END; at++) listed[starts[entries[at] + 1]++] = row;
  *view = (View){VIEW_LISTS, .lists = {entries, starts, listed}};
}

// The columns rise, and the rows have none of them more often than its count says.
static void project(Viewer *viewer, Rows rows, const int32_t *columns, const int32_t *counts, int32_t width,
                    View *view) {
  int64_t entries = 0;
  for (int32_t i = 0; i < width; i++) {
    viewer->marks[columns[i]] = i + 1;
    entries += smaller(counts[i], rows.count);
  }
  rows.reach = columns[width - 1] + 1;
  if (favours_bitmaps(width, rows.count, entries))
    project_to_bitmaps(viewer, rows, width, view);
  else
    project_to_lists(viewer, rows, width, entries, view);
  for (int32_t i = 0; i < width; i++) viewer->marks[columns[i]] = 0;
}

// Drops the transactions outside the mask if the search below will repay it. Condensing a column costs
// about as much as counting it 12 times, and m members lead to some m³ / 6 counts.
static void condense_if_worthwhile(Viewer *viewer, int32_t width, int32_t members, int32_t count,
                                   View *view) {
  int64_t saved = view->words - words_for(count), m = smaller(members, 1024);
  if (4 * saved < view->words || m * m * m * saved < 72 * view->words * width) return;
  View wide = *view;
  uint64_t *bits = new_bitmaps(&viewer->scratch, width, count, view);
  if (bits) viewer->bits->condense(bits, view->words, wide.mask, wide.columns, width, wide.words);
}

// Bitmaps too long for the nearest cache are read far less often if all pairs are counted at once.
static void count_pairs_if_long(Viewer *viewer, int32_t members, View *view) {
  enum { LONG_WORDS = 512, MOST_MEMBERS = 128 };
  if (view->kind != VIEW_BITMAPS || view->words < LONG_WORDS || members > MOST_MEMBERS) return;
  int32_t *pairs = TAKE(&viewer->scratch, int32_t, members * members);
  if (pairs) viewer->bits->count_pairs(view->mask, view->columns, members, view->words, pairs);
  view->pairs = pairs;
  view->members = members;
}

static void narrow_bitmaps(Viewer *viewer, const View *view, const Question *question, const Answer *kept,
                           int32_t members, View *child) {
  if (!scratch_affords(&viewer->scratch, 8 * view->words)) return;
  uint64_t *mask = TAKE(&viewer->scratch, uint64_t, view->words);
  Bitmap *columns = TAKE(&viewer->scratch, Bitmap, kept->width);
  if (!mask || !columns) return;
  viewer->bits->intersect(mask, view->mask, view->columns[question->column], view->words);
  for (int32_t i = 0; i < kept->width; i++) columns[i] = view->columns[kept->columns[i]];
  *child = (View){VIEW_BITMAPS, .words = view->words, .mask = mask, .columns = columns};
  condense_if_worthwhile(viewer, kept->width, members, question->count, child);
}

void view_narrow(Viewer *viewer, const View *view, const Question *question, const Answer *kept,
                 int32_t members, View *child) {
  child->kind = VIEW_NONE;
  if (view->kind == VIEW_LISTS)
    project(viewer, rows_with(&view->lists, question->column, 0), kept->columns, kept->counts, kept->width,
            child);
  if (view->kind == VIEW_BITMAPS) narrow_bitmaps(viewer, view, question, kept, members, child);
  count_pairs_if_long(viewer, members, child);
}

int32_t view_frequent_run(Viewer *viewer, const View *view, const int32_t *counts, int32_t members,
                          int32_t total, int32_t least) {
  // At worst, no transaction lacks more than one of the columns.
  int32_t run = 0, count = total;
  while (run < members && (count -= total - counts[run]) >= least) run++;
  uint64_t *joint =
      view->kind == VIEW_BITMAPS && run < members ? TAKE(&viewer->scratch, uint64_t, view->words) : NULL;
  if (!joint) return run;
  Bitmap mask = view->mask;
  for (int32_t i = 0; i < members; i++, mask = joint) {
    if (i >= run) viewer->bits->count(mask, mask, view->columns + i, 1, view->words, &count);
    if (i >= run && count < least) return i;
    viewer->bits->intersect(joint, mask, view->columns[i], view->words);
  }
  return members;
}

static void open_bitmaps(Viewer *viewer, const Node *node, View *view) {
  const Bitmaps *bitmaps = &viewer->database->bitmaps;
  int64_t words = bitmaps->words;
  uint64_t *mask = TAKE(&viewer->scratch, uint64_t, words);
  Bitmap *columns = TAKE(&viewer->scratch, Bitmap, node->width);
  if (!mask || !columns) return;
  memset(mask, 0xff, words * sizeof *mask);
  for (int32_t i = 0; i < node->path_size; i++)
    viewer->bits->intersect(mask, mask, bitmaps->bits + node_path(node)[i] * words, words);
  for (int32_t i = 0; i < node->width; i++) columns[i] = bitmaps->bits + node_item(node, i) * words;
  *view = (View){VIEW_BITMAPS, .words = words, .mask = mask, .columns = columns};
  // A split database serves one level at a time, which never repays condensing.
  if (!node->path_size || viewer->database->is_split) return;
  int32_t count = 0;
  viewer->bits->count(mask, mask, &view->mask, 1, words, &count);
  condense_if_worthwhile(viewer, node->width, node->end, count, view);
}

static void open_lists(Viewer *viewer, const Node *node, View *view) {
  int32_t rarest = node_rarest(node), *marks = viewer->marks;
  Rows rows = rows_with(&viewer->database->lists, rarest, rarest + 1);
  if (!scratch_affords(&viewer->scratch, 4 * rows.count)) return;
  uint32_t *kept = TAKE(&viewer->scratch, uint32_t, rows.count);
  if (!kept) return;
  for (int32_t i = 0; i < node->path_size; i++) marks[node_path(node)[i]] = 1;
  int64_t count = 0;
  for (int64_t i = 0; i < rows.count; i++) {
    int32_t found = 0;
    for (const int32_t *at = row_at(&rows, i); *at < rows.reach; at++) found += marks[*at];
    kept[count] = rows.rows[i];
    count += found == node->path_size;
  }
  for (int32_t i = 0; i < node->path_size; i++) marks[node_path(node)[i]] = 0;
  // Guards may not have been counted, so the node's counts bound nothing.
  int32_t *counts = TAKE(&viewer->scratch, int32_t, node->width);
  if (!counts) return;
  const int32_t *known = node_items(node) + node->width;
  for (int32_t i = 0; i < node->width; i++) counts[i] = known[i] ? known[i] : INT32_MAX;
  project(viewer, (Rows){rows.entries, kept, count, 0}, node_items(node), counts, node->width, view);
}

void view_open(Viewer *viewer, const Node *node, View *view) {
  view->kind = VIEW_NONE;
  if (viewer->database->is_dense)
    open_bitmaps(viewer, node, view);
  else if (node->path_size)
    open_lists(viewer, node, view);
  else
    *view = (View){VIEW_LISTS, .lists = viewer->database->lists};
}

static void add_bitmap_pairs(Viewer *viewer, const Node *node, const Request *request, double *cells) {
  View view = {.kind = VIEW_NONE};
  open_bitmaps(viewer, node, &view);
  int32_t *counts = TAKE(&viewer->scratch, int32_t, request->reach);
  if (!counts || view.kind == VIEW_NONE) return;
  for (int32_t child = node->first; child < request->end; child++, cells += request->reach) {
    int32_t reach = request->guarded ? request->reach : child;
    viewer->bits->count(view.mask, view.columns[child], view.columns, reach, view.words, counts);
    for (int32_t i = 0; i < reach; i++) cells[i] += counts[i];
  }
}

static void add_root_pairs(const Lists *lists, const Node *node, const Request *request, double *cells) {
  for (int32_t child = node->first; child < request->end; child++, cells += request->reach) {
    Rows rows = rows_with(lists, child, request->guarded ? request->reach : child);
    for (int64_t i = 0; i < rows.count; i++)
      for (const int32_t *at = row_at(&rows, i); *at < rows.reach; at++) cells[*at]++;
  }
}

// Of one row's rising columns.
static void add_row(const Node *node, const Request *request, const int32_t *columns, int32_t count,
                    double *cells) {
  for (int32_t i = 0; i < count && columns[i] < request->end; i++) {
    if (columns[i] < node->first) continue;
    double *row = cells + (int64_t)(columns[i] - node->first) * request->reach;
    for (int32_t j = 0; j < (request->guarded ? count : i); j++) row[columns[j]]++;
  }
}

static void add_list_pairs(Viewer *viewer, const Node *node, const Request *request, double *cells) {
  enum { ON_PATH = -1 };
  int32_t rarest = node_rarest(node), *marks = viewer->marks;
  int32_t *columns = TAKE(&viewer->scratch, int32_t, node->width + 1);
  if (!columns) return;
  const int32_t *items = node_items(node), *path = node_path(node);
  Rows rows =
      rows_with(&viewer->database->lists, rarest, (int32_t)larger(rarest, items[node->width - 1]) + 1);
  for (int32_t i = 0; i < node->width; i++) marks[items[i]] = i + 1;
  for (int32_t i = 0; i < node->path_size; i++) marks[path[i]] = ON_PATH;
  for (int64_t i = 0; i < rows.count; i++) {
    int32_t count = 0, on_path = 0;
    for (const int32_t *at = row_at(&rows, i); *at < rows.reach; at++) {
      columns[count] = marks[*at] - 1;
      count += marks[*at] > 0;
      on_path += marks[*at] == ON_PATH;
    }
    if (on_path == node->path_size) add_row(node, request, columns, count, cells);
  }
  for (int32_t i = 0; i < node->width; i++) marks[items[i]] = 0;
  for (int32_t i = 0; i < node->path_size; i++) marks[path[i]] = 0;
}

void view_add_pairs(Viewer *viewer, const Node *node, const Request *request, double *cells) {
  if (viewer->database->is_dense)
    add_bitmap_pairs(viewer, node, request, cells);
  else if (node->path_size)
    add_list_pairs(viewer, node, request, cells);
  else
    add_root_pairs(&viewer->database->lists, node, request, cells);
}
