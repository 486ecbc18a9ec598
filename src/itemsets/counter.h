// Counts the pairs of many classes at once: on a GPU, or over transactions that ranks share or that come in
// slices.
#pragma once

#include "comm/job.h"
#include "itemsets/agenda.h"

typedef struct {
  void *at;
  int64_t bytes;
} Room;

typedef struct {
  Job *job;
  Database *database;
  const ItemsetKernels *kernels;  // NULL on the CPU.
  Arena memory, device_memory;
  Batch batch;
  Room requests, cells;
  char *device_room;
  Room device_nodes, device_requests, device_cells;
} Counter;

// Puts the database's room on the job's device.
Status counter_open(Counter *counter, Job *job, Database *database);
void counter_close(Counter *counter);

// Counts for as many of the tasks as `most_cells` allows, and drops the others. Their nodes lie in one array,
// in order. Collective if the database is split. The walkers lend their viewers, one for each thread.
Status counter_run(Counter *counter, Walker *walkers, Tasks *tasks, int64_t most_cells);

// The counts for task `index`.
View counter_view(const Counter *counter, const Tasks *tasks, int64_t index);
