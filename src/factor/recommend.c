#include "factor/recommend.h"

#include "comm/partition.h"
#include "core/search.h"
#include "factor/solvers/solver.h"
#include "io/table.h"

static Status download_biases(Device *device, Arena *arena, const Model *model, Side side, void **biases) {
  size_t bytes = model->vectors[side].count * real_bytes(model->design.precision);
  *biases = NEW(arena, char, (int64_t)bytes);
  TRY(arena_status(arena));
  return device_download(device, *biases, model->vectors[side].biases, 0, bytes);
}

static Status make_search(Arena *arena, Arena *memory, const Model *model, Side side, const Sparse *excluded,
                          const int64_t *allowed, int64_t top, Search *search) {
  const Vectors *items = &model->vectors[ITEMS];
  void *biases = NULL;
  float *offsets = NEW(arena, float, items->count);
  TRY(download_biases(memory->device, arena, model, ITEMS, &biases));
  for (int32_t i = 0; i < items->count; i++)
    offsets[i] = allowed && !allowed[i] ? -INFINITY
                 : side == USERS        ? (float)real_get(model->design.precision, biases, i)
                                        : 0;
  *search = (Search){.precision = model->design.precision,
                     .queries = model->vectors[side],
                     .candidates = *items,
                     .offsets = device_view(memory, offsets, items->count, sizeof *offsets),
                     .by_cosine = side == ITEMS,
                     .top = (int32_t)smaller(top, items->count)};
  if (!excluded) return arena_status(memory);
  Sparse pattern = *excluded;
  pattern.values = NULL;
  return matrix_place(memory, &pattern, &search->excluded);
}

Status recommend_search(Arena *arena, Arena *memory, const Model *model, const Sparse *seen,
                        const int64_t *allowed, int64_t top, Search *search) {
  return make_search(arena, memory, model, USERS, seen, allowed, top, search);
}

Status recommend_fold_in(Job *job, Arena *arena, Arena *memory, const ModelFile *file, const Dataset *ratings,
                         Model *model) {
  Comm *comm = &job->comm;
  *model = file->model;
  Labels *labels = &model->labels;
  TRY(names_unite(arena, &file->model.labels.row_names, &ratings->labels.row_names, &labels->row_names));
  TRY(bounds_even(arena, labels->row_names.count, comm->size, &labels->bounds));
  TRY(model_allocate(memory, model));
  for (Side side = USERS; side < SIDES; side++) TRY(model_file_load(file, &job->device, side, model));
  TRY(dataset_align(comm, arena, &ratings->matrix, &ratings->labels, labels, UNKNOWNS_DROPPED,
                    &model->trained));
  if (model->design.implicit) model_weigh(&model->design, &model->trained);
  return als_fold_in(job, model, &model->trained);
}

typedef struct {
  const Model *model;
  const Request *request;
  int64_t *bounds;  // Who serves which query.
  Search search;
  Objective objective;
  void *user_biases;
  double seconds;
  // The batch being written.
  const int32_t *numbers;
  Ranked *results;
} Lists;

static void write_line(Line *line, int64_t index, const void *context) {
  const Lists *lists = context;
  const Model *model = lists->model;
  Ranked entry = lists->results[index];
  if (entry.index == NOTHING_RANKED) return;
  int32_t query = lists->numbers[index / lists->search.top];
  double score = fmax(-1, fmin(1, entry.score));
  if (lists->request->side == USERS)
    score =
        lists->objective.mean +
        lists->objective.unit * (entry.score + real_get(model->design.precision, lists->user_biases, query));
  line_text(line, name_span(side_names(&model->labels, lists->request->side), query));
  line_integer(line, index % lists->search.top + 1);
  line_text(line, name_span(&model->labels.column_names, entry.index));
  line_float(line, (float)score);
  if (lists->request->titles) line_text(line, name_span(lists->request->titles, entry.index));
}

// The ranks' lines are written in the ranks' order. So a batch takes queries for as long as their owners do
// not go back and none gets too many, and the table's order is the request's.
static Status write_batch(Job *job, Lists *lists, Table *table, int64_t *next) {
  SCOPED Arena scratch = {0};
  const Request *request = lists->request;
  int64_t limit = search_batch(&lists->search), mine = 0, run = 0;
  for (int64_t present = 0; *next < request->count; ++*next, run++) {
    int64_t owner = range_of(lists->bounds, job->comm.size, request->numbers[*next]);
    if (owner < present || (owner == present && run == limit)) break;
    if (owner > present) run = 0;
    present = owner;
    if (owner == job->comm.rank && mine++ == 0) lists->numbers = request->numbers + *next;
  }
  job_phase(job, "score");
  TRY(search_run(&job->device, &scratch, lists->search, lists->numbers, mine, &lists->results,
                 &lists->seconds));
  job_phase(job, "write");
  return table_append(table, mine * lists->search.top, write_line, lists);
}

// An item is not among those like it.
static Status exclude_self(const Comm *comm, Arena *arena, int32_t count, int64_t **bounds,
                           Sparse *excluded) {
  *excluded =
      (Sparse){0, count, count, NEW(arena, int64_t, count + 1), .indices = NEW(arena, int32_t, count)};
  TRY(arena_status(arena));

  for (int32_t i = 0; i < count; i++) excluded->offsets[i + 1] = (excluded->indices[i] = i) + 1;
  return bounds_even(arena, count, comm->size, bounds);
}

Status recommend_write(Job *job, const Model *model, const Request *request, const Output *output) {
  SCOPED Arena scratch = {0};
  SCOPED Arena memory = {.device = &job->device};
  Lists lists = {model, request, model->labels.bounds, .objective = model_objective(model)};
  Sparse excluded = model->trained;
  if (request->side == ITEMS)
    TRY(exclude_self(&job->comm, &scratch, model->vectors[ITEMS].count, &lists.bounds, &excluded));
  else
    TRY(download_biases(&job->device, &scratch, model, USERS, &lists.user_biases));
  if (model->withheld.offsets) TRY(sparse_unite(&scratch, &model->trained, &model->withheld, &excluded));
  TRY(make_search(&scratch, &memory, model, request->side, request->include_seen ? NULL : &excluded,
                  request->allowed, request->top, &lists.search));
  const char *header =
      arena_format(&scratch, "%s\trank\titem\tscore%s", request->side == USERS ? "user" : "query",
                   request->titles ? "\ttitle" : "");
  TRY(arena_status(&scratch));

  SCOPED_PROGRESS Progress progress = job_progress(job, "recommend", "lists", request->count);
  Table table;
  Status status = table_open(&table, &job->comm, output, header);
  for (int64_t next = 0; !status && next < request->count; progress_update(&progress, next, ""))
    status = write_batch(job, &lists, &table, &next);
  TRY(table_close(&table, status));
  TRY(comm_reduce_doubles(&job->comm, &lists.seconds, 1, COMM_MAX));
  json_set_number(job->report.result, request->side == USERS ? "users" : "items", (double)request->count);
  json_set_number(job->report.result, "scoring_seconds", lists.seconds);
  return NULL;
}
