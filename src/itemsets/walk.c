#include "itemsets/walk.h"

#include <omp.h>

#include "core/progress.h"

// A child with fewer members than SMALL_CLASS is quicker done than handed over. What is left of a larger
// class goes into several nodes, so that idle threads find work.
enum { SMALL_CLASS = 8, NODES_PER_CLASS = 4 };

// A longer run of finds is cut, so that any piece fits in the least memory.
enum { LONGEST_RUN = 8 << 10 };

// A walk lasts at least this many seconds. For an idle thread it stops only after a few times as long as
// opening its view took.
static const double SHORTEST_WALK = 2e-4, WALK_PER_OPENING = 4;

// As Node, with the path and the extras in the walker.
typedef struct {
  const int32_t *items, *counts;
  int32_t width, first, end;
  int32_t antecedent_size, antecedent_count;
  int32_t least;
} Class;

Status walker_create(const Database *database, const Goal *goal, Walker *walker) {
  *walker = (Walker){.goal = goal};
  TRY(viewer_create(database, &walker->viewer));
  Arena *memory = &walker->viewer.scratch.memory;
  walker->path = NEW(memory, int32_t, database->longest + 1);
  walker->extras = NEW(memory, int32_t, database->longest + 1);
  return tally_create(memory, database->longest, &walker->tally);
}

void walker_free(Walker *walker) {
  arena_free(&walker->viewer.scratch.memory);
  words_free(&walker->pieces);
}

Status walker_status(const Walker *walker) {
  TRY(arena_status(&walker->viewer.scratch.memory));
  return arena_status(&walker->pieces.memory);
}

static bool is_guarded(const Goal *goal, int32_t antecedent_size) {
  return goal->kind != GOAL_ALL && antecedent_size == 0;
}

// The columns that have to be counted with child `column`, which has `size` items.
static int32_t reach_of(const Goal *goal, const Class *parent, int32_t size, int32_t column) {
  if (is_guarded(goal, parent->antecedent_size)) return parent->width > 1 ? parent->width : 0;
  bool is_full = parent->antecedent_size && size - parent->antecedent_size >= goal->max_consequent;
  return is_full || size >= goal->max_size ? 0 : column;
}

Request walk_request(const Database *database, const Goal *goal, const Node *node, int32_t end) {
  Class class = {.width = node->width, .antecedent_size = node->antecedent_size};
  return (Request){.end = end,
                   .reach = reach_of(goal, &class, database->required_count + node->path_size + 1, end - 1),
                   .guarded = is_guarded(goal, node->antecedent_size)};
}

// The size of the itemset at hand, without the items that are free to be in it or not.
static int32_t size_of(const Walker *walker) {
  return walker->viewer.database->required_count + walker->path_size +
         (walker->goal->kind == GOAL_ALL ? 0 : walker->extra_size);
}

static bool needs_view(const Walker *walker, const Class *class) {
  return reach_of(walker->goal, class, size_of(walker) + 1, class->end - 1) > 0;
}

// Inserts into `count` rising items. A path falls, so it is read from its end.
static int32_t insert_items(int32_t *to, int32_t count, const int32_t *items, int32_t more) {
  while (more-- > 0) {
    int32_t at = count++;
    for (; at > 0 && to[at - 1] > items[more]; at--) to[at] = to[at - 1];
    to[at] = items[more];
  }
  return count;
}

static void report(Walker *walker, const Class *parent, int32_t count) {
  const Goal *goal = walker->goal;
  const Database *database = walker->viewer.database;
  int32_t size = size_of(walker), antecedent = parent->antecedent_size;
  if (goal->only_counts)
    tally_add(&walker->tally, size, goal->kind == GOAL_ALL ? walker->extra_size : 0, count);
  if (goal->only_counts || size < goal->min_size || size > goal->max_size) return;
  Words *pieces = &walker->pieces;
  if (walker->open_run < 0 || pieces->length - walker->open_run > LONGEST_RUN) {
    walker->open_run = pieces->length;
    words_append(pieces, (int32_t[]){RUN_HEADER_WORDS, 0}, RUN_HEADER_WORDS);
  }
  Find *find = (Find *)words_extend(pieces, find_words(size));
  if (!find) return;
  pieces->at[walker->open_run] += (int32_t)find_words(size);
  *find = (Find){size, count, antecedent, parent->antecedent_count, 0};
  insert_items(find->items, 0, walker->path, antecedent);
  int32_t *rest = find->items + antecedent;
  size = insert_items(rest, 0, walker->path + antecedent, walker->path_size - antecedent);
  size = insert_items(rest, size, walker->extras, walker->extra_size);
  insert_items(rest, size, database->required, database->required_count);
}

// Writes the children from `first` on as nodes.
static void postpone(Walker *walker, const Class *class, int32_t first, int64_t parts) {
  Words *pieces = &walker->pieces;
  int32_t children = class->end - first;
  parts = smaller(parts, children);
  walker->open_run = -1;
  for (int64_t part = 0; part < parts; part++) {
    int32_t end = first + (int32_t)share_start(children, parts, part + 1);
    int32_t width = is_guarded(walker->goal, class->antecedent_size) ? class->width : end;
    int32_t listed = walker->path_size ? width : 0;
    Node node = {NODE_WORDS + walker->path_size + walker->extra_size + 2 * listed,
                 width,
                 walker->path_size,
                 walker->extra_size,
                 first + (int32_t)share_start(children, parts, part),
                 end,
                 class->antecedent_size,
                 class->antecedent_count};
    words_append(pieces, &node, NODE_WORDS);
    words_append(pieces, walker->path, walker->path_size);
    words_append(pieces, walker->extras, walker->extra_size);
    words_append(pieces, class->items, listed);
    words_append(pieces, class->counts, listed);
  }
}

bool limits_are_due(Limits *limits, double now) {
  const double pause = 1e-4;
  if (limits->comm && omp_get_thread_num() == 0 && now > limits->next_listening) {
    limits->next_listening = now + pause;
    if (comm_hears_alarm(limits->comm, limits->alarm)) limits->deadline = 0;
  }
  return now > limits->deadline;
}

static bool should_stop(Walker *walker, int32_t column) {
  Limits *limits = walker->limits;
  if (!limits || !walker->has_advanced) return false;
  if (walker->has_stopped || walker->pieces.length > limits->words) return walker->has_stopped = true;
  if (column < SMALL_CLASS) return false;
  double now = clock_seconds();
  return walker->has_stopped =
             now > walker->earliest_stop &&
             (limits_are_due(limits, now) || (limits->hungry && now > walker->earliest_handover));
}

// NOLINTBEGIN(misc-no-recursion): the depth is the size of an itemset.
static void visit(Walker *walker, const Class *parent, const View *view, int32_t column);

static void walk(Walker *walker, const Class *class, const View *view) {
  int32_t end = class->end, column = class->first, extra_size = walker->extra_size;
  if (view->kind == VIEW_COUNTED) end = view->end;
  if (view->kind == VIEW_NONE && needs_view(walker, class)) end = column;
  Mark mark = walker->viewer.scratch.top;
  for (; column < end && !should_stop(walker, column); column++) {
    walker->has_advanced = true;
    if (class->counts[column] < class->least) continue;
    walker->path[walker->path_size++] = class->items[column];
    visit(walker, class, view, column);
    walker->path_size--;
    walker->extra_size = extra_size;
    walker->viewer.scratch.top = mark;
  }
  if (column < class->end)
    postpone(walker, class, column, walker->limits && class->end > SMALL_CLASS ? NODES_PER_CLASS : 1);
}

// Walks the class that the answer's columns form. The first `child.end` of them are its members.
static void descend(Walker *walker, const Class *parent, const View *view, const Question *question,
                    const Answer *answer, Class child) {
  int32_t *items = TAKE(&walker->viewer.scratch, int32_t, answer->width);
  if (!items) return;
  for (int32_t i = 0; i < answer->width; i++) items[i] = parent->items[answer->columns[i]];
  child.items = items;
  child.counts = answer->counts;
  child.width = answer->width;
  View narrowed;
  narrowed.kind = VIEW_NONE;
  if (needs_view(walker, &child)) {
    walker->classes++;
    view_narrow(&walker->viewer, view, question, answer, child.end, &narrowed);
  }
  // If the first members are frequent all together, nothing without the last of them is maximal.
  if (walker->goal->kind == GOAL_MAXIMAL)
    child.first =
        view_frequent_run(&walker->viewer, &narrowed, child.counts, child.end, question->count, child.least) -
        1;
  walk(walker, &child, &narrowed);
}

static bool take_answer(Walker *walker, int32_t room, Answer *answer) {
  answer->columns = TAKE(&walker->viewer.scratch, int32_t, 2 * room);
  answer->counts = answer->columns ? answer->columns + room : NULL;
  answer->width = 0;
  return answer->columns != NULL;
}

static int32_t confident_count(const Goal *goal, int32_t antecedent_count) {
  return (int32_t)larger(goal->least, ratio_of(goal->confidence, antecedent_count));
}

// Lists the rules of the antecedent at hand. Returns false if no larger antecedent can have any.
static bool visit_consequents(Walker *walker, const Class *parent, const View *view, const Question *question,
                              const Answer *answer) {
  const Goal *goal = walker->goal;
  int32_t least = confident_count(goal, question->count);
  bool has_wanted = false, has_rule = false;
  Answer confident;
  if (!take_answer(walker, answer->width, &confident)) return false;
  for (int32_t i = 0; i < answer->width; i++) {
    bool wanted = !goal->consequents || goal->consequents[parent->items[answer->columns[i]]];
    has_wanted |= wanted;
    if (answer->counts[i] < least || (!wanted && goal->max_consequent == 1)) continue;
    has_rule |= wanted;
    confident.columns[confident.width] = answer->columns[i];
    confident.counts[confident.width++] = answer->counts[i];
  }
  if (has_rule)
    descend(walker, parent, view, question, &confident,
            (Class){.end = confident.width,
                    .antecedent_size = walker->path_size,
                    .antecedent_count = question->count,
                    .least = least});
  return has_wanted;
}

// Moves the members that occur whenever the child does to the extras.
static void absorb(Walker *walker, const Class *parent, int32_t count, Answer *answer) {
  int32_t kept = 0, width = answer->width;
  for (int32_t i = 0; i < width; i++) {
    int32_t column = answer->columns[i], found = answer->counts[i];
    if (found == count) walker->extras[walker->extra_size++] = parent->items[column];
    answer->columns[kept] = column;
    answer->counts[kept] = found;
    kept += found != count;
  }
  answer->width = kept;
}

// With the rarest member last, the child that has the most members has the fewest transactions.
static void sort_members(Answer *answer, int32_t members) {
  for (int32_t i = 1; i < members; i++) {
    int32_t column = answer->columns[i], count = answer->counts[i], at = i;
    for (; at > 0 && answer->counts[at - 1] < count; at--) {
      answer->columns[at] = answer->columns[at - 1];
      answer->counts[at] = answer->counts[at - 1];
    }
    answer->columns[at] = column;
    answer->counts[at] = count;
  }
}

static int32_t members_in(const Answer *answer, int32_t column) {
  int32_t members = 0;
  while (members < answer->width && answer->columns[members] < column) members++;
  return members;
}

static bool is_covered(const Answer *answer, const Question *question) {
  bool covered = false;
  for (int32_t i = members_in(answer, question->column); i < answer->width; i++)
    covered |= answer->counts[i] == question->count;
  return covered;
}

// For a child that has no members left.
static bool has_frequent_guard(Walker *walker, const View *view, const Question *question,
                               const Answer *answer) {
  return answer->width > 0 &&
         (answer->counts[0] > 0 || view_has_frequent_guard(&walker->viewer, view, question));
}

static void visit(Walker *walker, const Class *parent, const View *view, int32_t column) {
  const Goal *goal = walker->goal;
  bool closes = goal->kind == GOAL_CLOSED || goal->kind == GOAL_MAXIMAL;
  bool is_antecedent = goal->kind == GOAL_RULES && !parent->antecedent_size;
  Question question = {column, parent->counts[column], reach_of(goal, parent, size_of(walker), column),
                       parent->least, closes};
  Answer answer;
  if (!take_answer(walker, question.reach, &answer)) return;
  if (question.reach > 0) view_count(&walker->viewer, view, &question, &answer);
  // The closure of an itemset that a guard covers is found under that guard.
  if (closes && is_covered(&answer, &question)) return;
  if (goal_absorbs(goal)) absorb(walker, parent, question.count, &answer);
  int32_t members = members_in(&answer, column), size = size_of(walker);

  if (is_antecedent) {
    if (!visit_consequents(walker, parent, view, &question, &answer)) return;
  } else if (goal->kind != GOAL_MAXIMAL ||
             (!members && !has_frequent_guard(walker, view, &question, &answer))) {
    report(walker, parent, question.count);
  }

  int32_t further =
      (is_antecedent ? answer.width : members) + (goal->kind == GOAL_ALL ? walker->extra_size : 0);
  if (!members || size + is_antecedent >= goal->max_size || size + further < goal->min_size) return;
  // Lists need their columns in the items' order.
  if (goal->only_counts && walker->viewer.database->is_dense) sort_members(&answer, members);
  descend(walker, parent, view, &question, &answer,
          (Class){.end = members,
                  .antecedent_size = parent->antecedent_size,
                  .antecedent_count = parent->antecedent_count,
                  .least = parent->least});
}
// NOLINTEND(misc-no-recursion)

static Class enter(Walker *walker, const Node *node, Limits *limits) {
  const Database *database = walker->viewer.database;
  const Goal *goal = walker->goal;
  memcpy(walker->path, node_path(node), node->path_size * sizeof(int32_t));
  memcpy(walker->extras, node_extras(node), node->extra_size * sizeof(int32_t));
  walker->path_size = node->path_size;
  walker->extra_size = node->extra_size;
  walker->open_run = -1;
  walker->limits = limits;
  walker->has_advanced = walker->has_stopped = false;
  scratch_reset(&walker->viewer.scratch);
  return (Class){node->path_size ? node_items(node) : database->items,
                 node->path_size ? node_items(node) + node->width : database->counts,
                 node->width,
                 node->first,
                 node->end,
                 node->antecedent_size,
                 node->antecedent_count,
                 node->antecedent_size ? confident_count(goal, node->antecedent_count) : goal->least};
}

void walk_start(Walker *walker, int64_t parts) {
  const Database *database = walker->viewer.database;
  const Goal *goal = walker->goal;
  Class root = {database->items, database->counts, database->width, .end = database->width};
  if (database->transactions < goal->least) return;
  walker->extra_size = database->extra_count;
  walker->open_run = -1;
  memcpy(walker->extras, database->extras, database->extra_count * sizeof(int32_t));
  bool extends = false;
  for (int32_t item = 0; item < root.width; item++) extends |= root.counts[item] > 0;
  if (goal->kind != GOAL_MAXIMAL || !extends) report(walker, &root, database->transactions);
  if (extends && size_of(walker) < goal->max_size) postpone(walker, &root, 0, parts);
}

// For a class that is too large for a view: the counts of its first children alone.
static void count_in_place(Walker *walker, const Node *node, View *view) {
  enum { CELLS = 8 << 10 };
  Viewer *viewer = &walker->viewer;
  int32_t end = (int32_t)smaller(node->end, node->first + larger(1, CELLS / node->width));
  Request request = walk_request(viewer->database, walker->goal, node, end);
  int64_t count = (int64_t)(end - node->first) * request.reach;
  double *cells = TAKE(&viewer->scratch, double, count);
  if (!cells) return;
  memset(cells, 0, count * sizeof *cells);
  if (count) view_add_pairs(viewer, node, &request, cells);
  *view = (View){VIEW_COUNTED, .cells = cells, .first = node->first, .end = end, .reach = request.reach};
}

void walk_alone(Walker *walker, const Node *node, Limits *limits) {
  Class class = enter(walker, node, limits);
  View view = {.kind = VIEW_NONE};
  double started = clock_seconds();
  if (needs_view(walker, &class)) {
    view_open(&walker->viewer, node, &view);
    if (view.kind == VIEW_NONE) count_in_place(walker, node, &view);
  }
  double opening = clock_seconds() - started;
  walker->earliest_stop = started + SHORTEST_WALK + opening;
  walker->earliest_handover = started + SHORTEST_WALK + WALK_PER_OPENING * opening;
  walk(walker, &class, &view);
}

void walk_counted(Walker *walker, const Node *node, const View *counted) {
  Class class = enter(walker, node, NULL);
  walk(walker, &class, counted);
}
