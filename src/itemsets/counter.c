#include "itemsets/counter.h"

#include <omp.h>

Status counter_open(Counter *counter, Job *job, const Database *database) {
  *counter = (Counter){job, database, .device_memory = {.device = &job->device}};
  if (!device_is_gpu(&job->device)) return NULL;
  if (!(counter->kernels = device_kernels(&job->device, "itemset_kernels")))
    return FAIL("the %s module cannot mine itemsets", job->device.backend->name);
  Arena *memory = &counter->device_memory;
  Bitmaps *bitmaps = &counter->batch.bitmaps;
  const Lists *lists = &database->lists;
  *bitmaps = database->bitmaps;
  bitmaps->bits = device_view(memory, bitmaps->bits, bitmaps->items * bitmaps->words, sizeof(uint64_t));
  if (!database->is_dense)
    counter->batch.lists =
        (Lists){device_view(memory, lists->entries, database->entry_count, sizeof(int32_t)),
                device_view(memory, lists->starts, database->width + 1, sizeof(int64_t)),
                device_view(memory, lists->rows, lists->starts[database->width], sizeof(uint32_t))};
  return arena_status(memory);
}

void counter_close(Counter *counter) {
  arena_free(&counter->device_memory);
  arena_free(&counter->memory);
}

static Status make_room(Arena *arena, Room *room, int64_t count, size_t unit) {
  int64_t bytes = count * (int64_t)unit;
  if (room->at && bytes <= room->bytes) return NULL;
  arena_release(arena, room->at);
  *room = (Room){arena_allocate(arena, 2 * bytes, 1), 2 * bytes};
  return arena_status(arena);
}

// With its own units of work, not yet those before it.
static Request request_for(const Counter *counter, const Goal *goal, const Node *node, int32_t end) {
  const Database *database = counter->database;
  Request request = walk_request(database, goal, node, end);
  int32_t children = end - node->first, mapped = database->bitmaps.items;
  request.cell = (int64_t)children * request.reach;
  if (!request.cell) return request;
  // The columns of sparse data rise.
  if (database->is_dense ||
      (node_rarest(node) < mapped && node_item(node, (int32_t)larger(end, request.reach) - 1) < mapped))
    request.tile = (int32_t)(divide_up(children, TILE) * divide_up(request.reach, TILE));
  else
    request.scan = node->path_size ? 1 : children;
  return request;
}

static Status plan(Counter *counter, const Goal *goal, Tasks *tasks, int64_t most_cells) {
  TRY(make_room(&counter->memory, &counter->requests, tasks->count, sizeof(Request)));
  Request *requests = counter->requests.at;
  Batch *batch = &counter->batch;
#pragma omp parallel for if (tasks->count > MANY_TASKS)
  for (int64_t i = 0; i < tasks->count; i++) {
    const Node *node = tasks->at[i].node;
    int32_t end = (int32_t)smaller(node->end, node->first + larger(1, most_cells / node->width));
    requests[i] = request_for(counter, goal, node, end);
    requests[i].node = (const int32_t *)node - (const int32_t *)tasks->at[0].node;
  }
  batch->count = batch->tiles = batch->scans = 0;
  for (batch->cell_count = 0; batch->count < tasks->count; batch->count++) {
    Request *request = &requests[batch->count], own = *request;
    if (batch->count > 0 && batch->cell_count + own.cell > most_cells) break;
    request->cell = batch->cell_count;
    request->tile = batch->tiles;
    request->scan = batch->scans;
    batch->cell_count += own.cell;
    batch->tiles += own.tile;
    batch->scans += own.scan;
  }
  tasks->count = batch->count;
  return make_room(&counter->memory, &counter->cells, batch->cell_count, sizeof(double));
}

static void count_request(Viewer *viewer, const Node *node, const Request *request, double *cells) {
  if (!request->reach) return;
  viewer->scratch.top = (Mark){0};
  View view;
  view_open(viewer, node, &view);
  Answer answer = {TAKE(&viewer->scratch, int32_t, request->reach),
                   TAKE(&viewer->scratch, int32_t, request->reach), 0};
  if (!answer.columns || !answer.counts) return;
  for (int32_t child = node->first; child < request->end; child++, cells += request->reach) {
    view_count(viewer, &view,
               &(Question){child, .reach = request->guarded ? request->reach : child, .least = 1}, &answer);
    memset(cells, 0, request->reach * sizeof *cells);
    for (int32_t i = 0; i < answer.width; i++) cells[answer.columns[i]] = answer.counts[i];
  }
}

static Status count_on_cpu(Counter *counter, Walker *walkers, const Tasks *tasks) {
  const Request *requests = counter->requests.at;
  counter->batch.cells = counter->cells.at;
#pragma omp parallel for schedule(dynamic)
  for (int64_t i = 0; i < tasks->count; i++)
    count_request(&walkers[omp_get_thread_num()].viewer, tasks->at[i].node, &requests[i],
                  counter->batch.cells + requests[i].cell);
  for (int i = 0; i < omp_get_max_threads(); i++) TRY(walker_status(&walkers[i]));
  return NULL;
}

static Status count_on_gpu(Counter *counter, const Tasks *tasks) {
  Device *device = &counter->job->device;
  Batch *batch = &counter->batch;
  const Request *requests = counter->requests.at;
  int64_t words = requests[batch->count - 1].node + tasks->at[batch->count - 1].node->words;
  TRY(make_room(&counter->device_memory, &counter->device_nodes, words, sizeof(int32_t)));
  TRY(make_room(&counter->device_memory, &counter->device_requests, batch->count, sizeof(Request)));
  TRY(make_room(&counter->device_memory, &counter->device_cells, batch->cell_count, sizeof(double)));
  batch->nodes = counter->device_nodes.at;
  batch->requests = counter->device_requests.at;
  batch->cells = counter->device_cells.at;
  device_upload(device, counter->device_nodes.at, 0, tasks->at[0].node, words * sizeof(int32_t));
  device_upload(device, counter->device_requests.at, 0, requests, batch->count * sizeof(Request));
  counter->kernels->count(device, batch);
  return NULL;
}

Status counter_run(Counter *counter, Walker *walkers, Tasks *tasks, int64_t most_cells) {
  Batch *batch = &counter->batch;
  TRY(plan(counter, walkers->goal, tasks, most_cells));
  if (!batch->cell_count) return NULL;
  TRY(counter->kernels ? count_on_gpu(counter, tasks) : count_on_cpu(counter, walkers, tasks));
  if (counter->database->is_split) TRY(link_sum(&counter->job->link, batch->cells, batch->cell_count));
  if (!counter->kernels) return NULL;
  return device_download(&counter->job->device, counter->cells.at, batch->cells, 0,
                         batch->cell_count * sizeof(double));
}

View counter_view(const Counter *counter, const Tasks *tasks, int64_t index) {
  const Request *request = (const Request *)counter->requests.at + index;
  return (View){VIEW_COUNTED, .cells = (const double *)counter->cells.at + request->cell,
                .first = tasks->at[index].node->first, .end = request->end, .reach = request->reach};
}
