#include "itemsets/counter.h"

#include <omp.h>

static void upload_slice(Counter *counter, int64_t index) {
  const Database *database = counter->database;
  const Slice *slice = &database->slices[index];
  device_upload(&counter->job->device, counter->device_room, 0, database->room, slice_bytes(database, slice));
  slice_locate(database, slice, counter->device_room, &counter->batch.bitmaps, &counter->batch.lists);
}

Status counter_open(Counter *counter, Job *job, Database *database) {
  *counter = (Counter){job, database, .device_memory = {.device = &job->device}};
  if (!device_is_gpu(&job->device)) return NULL;
  if (!(counter->kernels = device_kernels(&job->device, "itemset_kernels")))
    return FAIL("the %s module cannot mine itemsets", job->device.backend->name);
  counter->device_room = NEW(&counter->device_memory, char, database->room_bytes);
  TRY(arena_status(&counter->device_memory));
  if (database->slice_count == 1) upload_slice(counter, 0);
  return NULL;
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

static Status count_on_cpu(Counter *counter, Walker *walkers, const Tasks *tasks) {
  const Request *requests = counter->requests.at;
  const Batch *batch = &counter->batch;
  counter->batch.cells = counter->cells.at;
#pragma omp parallel for schedule(dynamic)
  for (int64_t i = 0; i < tasks->count; i++) {
    const Node *node = tasks->at[i].node;
    Viewer *viewer = &walkers[omp_get_thread_num()].viewer;
    int64_t count = (int64_t)(requests[i].end - node->first) * requests[i].reach;
    if (!batch->continues) memset(batch->cells + requests[i].cell, 0, count * sizeof(double));
    viewer->scratch.top = (Mark){0};
    if (count) view_add_pairs(viewer, node, &requests[i], batch->cells + requests[i].cell);
  }
  for (int i = 0; i < omp_get_max_threads(); i++) TRY(walker_status(&walkers[i]));
  return NULL;
}

static Status upload_batch(Counter *counter, const Tasks *tasks) {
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
  return NULL;
}

// A GPU counts one slice while the next is being read.
static Status count_slices(Counter *counter, Walker *walkers, const Tasks *tasks) {
  Database *database = counter->database;
  if (counter->kernels) TRY(upload_batch(counter, tasks));
  for (int64_t slice = 0; slice < database->slice_count; slice++) {
    TRY(database_load(database, slice));
    counter->batch.continues = slice > 0;
    if (!counter->kernels) {
      TRY(count_on_cpu(counter, walkers, tasks));
      continue;
    }
    if (database->slice_count > 1) upload_slice(counter, slice);
    counter->kernels->count(&counter->job->device, &counter->batch);
  }
  return NULL;
}

Status counter_run(Counter *counter, Walker *walkers, Tasks *tasks, int64_t most_cells) {
  Batch *batch = &counter->batch;
  TRY(plan(counter, walkers->goal, tasks, most_cells));
  if (!batch->cell_count) return NULL;
  TRY(count_slices(counter, walkers, tasks));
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
