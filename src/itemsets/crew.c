#include "itemsets/crew.h"

#include <omp.h>

enum { NOT_DONE = -1 };

// However soon a rank runs out of work, the others go on for long enough to pay for the round.
static const double SHORTEST_SHARED_ROUND = 1e-3;

Status crew_create(Crew *crew, Counter *counter, const Goal *goal, Printer printer) {
  *crew = (Crew){counter->job, counter, .walkers = NULL};
  crew->walkers = NEW(&crew->memory, Walker, omp_get_max_threads());
  crew->presses = NEW(&crew->memory, Press, omp_get_max_threads());
  TRY(arena_status(&crew->memory));
  while (crew->walker_count < omp_get_max_threads()) {
    TRY(press_create(&crew->memory, printer, &crew->presses[crew->walker_count]));
    TRY(walker_create(counter->database, goal, &crew->walkers[crew->walker_count++]));
  }
  return NULL;
}

void crew_free(Crew *crew) {
  for (int i = 0; i < crew->walker_count; i++) {
    walker_free(&crew->walkers[i]);
    press_free(&crew->presses[i]);
  }
  words_free(&crew->outgoing);
  words_free(&crew->incoming);
  arena_free(&crew->received.memory);
  arena_free(&crew->memory);
}

static Status check_threads(const Crew *crew) {
  for (int i = 0; i < crew->walker_count; i++) {
    Status status = crew->presses[i].status;
    crew->presses[i].status = NULL;
    TRY(status_first(status, walker_status(&crew->walkers[i])));
  }
  return NULL;
}

Status crew_start(Crew *crew, int64_t parts, Agenda *agenda) {
  walk_start(crew->walkers, parts);
  press_run(crew->presses, crew->walkers, 0);
  TRY(check_threads(crew));
  return agenda_push(agenda, crew->walkers->pieces.at, crew->walkers->pieces.length);
}

static void note_pieces(const Crew *crew, Task *task, int walker, int64_t offset) {
  press_run(&crew->presses[walker], &crew->walkers[walker], offset);
  *task = (Task){task->node, true, NULL, crew->walkers[walker].pieces.length - offset, walker, offset};
}

static Status locate_pieces(const Crew *crew, Tasks *tasks) {
  TRY(check_threads(crew));
#pragma omp parallel for if (tasks->count > MANY_TASKS)
  for (int64_t i = 0; i < tasks->count; i++) {
    Task *task = &tasks->at[i];
    if (task->words) task->pieces = crew->walkers[task->walker].pieces.at + task->offset;
  }
  return NULL;
}

static Status work_alone(Crew *crew, const Orders *orders, Tasks *tasks) {
  Comm *comm = &crew->job->comm;
  double started = clock_seconds();
  Limits limits = {orders->words / crew->walker_count,
                   started + orders->seconds,
                   false,
                   comm->size > 1 ? comm : NULL,
                   &crew->alarm,
                   started + SHORTEST_SHARED_ROUND};
  _Atomic int64_t next = 0;
#pragma omp parallel
  {
    int thread = omp_get_thread_num();
    Walker *walker = &crew->walkers[thread];
    for (int64_t i = next++; i < tasks->count; i = next++) {
      int64_t offset = walker->pieces.length;
      walk_alone(walker, tasks->at[i].node, &limits);
      note_pieces(crew, &tasks->at[i], thread, offset);
      if (walker->pieces.length > limits.words || limits_are_due(&limits, clock_seconds())) break;
    }
    if (next > tasks->count) limits.hungry = true;
  }
  if (limits.comm && clock_seconds() < limits.deadline) comm_raise_alarm(comm, &crew->alarm);
  return locate_pieces(crew, tasks);
}

static Status walk_batch(Crew *crew, Tasks *tasks) {
#pragma omp parallel for schedule(dynamic, 1 + tasks->count / 512)
  for (int64_t i = 0; i < tasks->count; i++) {
    int thread = omp_get_thread_num();
    int64_t offset = crew->walkers[thread].pieces.length;
    View counted = counter_view(crew->counter, tasks, i);
    walk_counted(&crew->walkers[thread], tasks->at[i].node, &counted);
    note_pieces(crew, &tasks->at[i], thread, offset);
  }
  return locate_pieces(crew, tasks);
}

// On a rank that has all the transactions.
static Status work_here(Crew *crew, const Orders *orders, Tasks *tasks) {
  if (!crew_batches(crew)) return work_alone(crew, orders, tasks);
  TRY(counter_run(crew->counter, crew->walkers, tasks, orders->cells));
  return walk_batch(crew, tasks);
}

static void pack_nodes(Words *to, const Tasks *tasks, int first, int step) {
  for (int64_t i = first; i < tasks->count; i += step)
    words_append(to, tasks->at[i].node, tasks->at[i].node->words);
}

static Status list_received(Crew *crew, const Words *nodes) {
  return tasks_list(&crew->received, nodes->at, nodes->length, INT64_MAX, INT64_MAX);
}

// Every rank counts every task in its own transactions, and rank 0 goes on from the sums.
static Status add_counts(Crew *crew, const Orders *orders, Tasks *tasks) {
  Comm *comm = &crew->job->comm;
  Words *nodes = &crew->outgoing;
  pack_nodes(nodes, tasks, 0, 1);
  int64_t words = nodes->length;
  TRY(comm_broadcast(comm, &words, sizeof words));
  words_extend(nodes, words - nodes->length);
  TRY(arena_status(&nodes->memory));
  TRY(comm_broadcast(comm, nodes->at, words * (int64_t)sizeof(int32_t)));
  TRY(list_received(crew, nodes));
  TRY(counter_run(crew->counter, crew->walkers, &crew->received, orders->cells));
  if (comm->rank != 0) return NULL;
  tasks->count = crew->received.count;
  return walk_batch(crew, tasks);
}

// Moves words between rank 0, where rank r's are starts[r] to starts[r + 1] of `hub`, and each rank's `own`.
static Status trade(Comm *comm, Words *hub, const int64_t *starts, Words *own, bool outward) {
  SCOPED Arena scratch = {0};
  Message *many = NEW(&scratch, Message, comm->size);
  Words *receiver = outward ? own : hub;
  receiver->length = 0;
  words_extend(receiver, outward      ? starts[comm->rank + 1] - starts[comm->rank]
                         : comm->rank ? 0
                                      : starts[comm->size]);
  TRY(status_first(arena_status(&scratch),
                   status_first(arena_status(&hub->memory), arena_status(&own->memory))));
  int count = comm->rank == 0 ? comm->size : 0;
  for (int rank = 0; rank < count; rank++)
    many[rank] =
        (Message){rank, hub->at + starts[rank], (starts[rank + 1] - starts[rank]) * (int64_t)sizeof(int32_t)};
  Message one = {0, own->at, own->length * (int64_t)sizeof(int32_t)};
  return outward ? comm_exchange(comm, many, count, &one, 1) : comm_exchange(comm, &one, 1, many, count);
}

// The tasks are dealt like cards. Each comes back as its length, or NOT_DONE, and its pieces.
static Status share_tasks(Crew *crew, const Orders *orders, Tasks *tasks) {
  SCOPED Arena scratch = {0};
  Comm *comm = &crew->job->comm;
  int64_t *starts = NEW(&scratch, int64_t, comm->size + 1);
  TRY(arena_status(&scratch));
  for (int rank = 0; rank < comm->size; rank++) {
    pack_nodes(&crew->outgoing, tasks, rank, comm->size);
    starts[rank + 1] = crew->outgoing.length;
  }
  TRY(comm_broadcast(comm, starts, (comm->size + 1) * (int64_t)sizeof *starts));
  TRY(trade(comm, &crew->outgoing, starts, &crew->incoming, true));
  TRY(list_received(crew, &crew->incoming));
  int64_t dealt = crew->received.count;
  TRY(work_here(crew, orders, &crew->received));

  crew->outgoing.length = 0;
  for (int64_t i = 0; i < dealt; i++) {
    const Task *task = &crew->received.at[i];
    words_append(&crew->outgoing, &(int32_t){task->is_done ? (int32_t)task->words : NOT_DONE}, 1);
    words_append(&crew->outgoing, task->pieces, task->words);
  }
  TRY(comm_clear_alarm(comm, &crew->alarm));
  TRY(comm_starts(comm, crew->outgoing.length, starts));
  TRY(trade(comm, &crew->incoming, starts, &crew->outgoing, false));
  for (int64_t i = 0; i < tasks->count; i++) {
    const int32_t *reply = crew->incoming.at + starts[i % comm->size];
    tasks->at[i] = (Task){tasks->at[i].node, *reply != NOT_DONE, reply + 1, .words = larger(0, *reply)};
    starts[i % comm->size] += 1 + tasks->at[i].words;
  }
  return NULL;
}

Status crew_work(Crew *crew, const Orders *orders, Tasks *tasks) {
  crew->outgoing.length = 0;
  for (int i = 0; i < crew->walker_count; i++) crew->walkers[i].pieces.length = 0;
  if (crew->job->comm.size == 1) return work_here(crew, orders, tasks);
  return (crew->counter->database->is_split ? add_counts : share_tasks)(crew, orders, tasks);
}
