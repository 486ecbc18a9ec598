// Counts the pairs of many classes at once: on a GPU, or on ranks that each have part of the transactions.
#pragma once

#include "comm/job.h"
#include "itemsets/agenda.h"

typedef struct {
  void *at;
  int64_t bytes;
} Room;

typedef struct {
  Job *job;
  const Database *database;
  const ItemsetKernels *kernels;  // NULL on the CPU.
  Arena memory, device_memory;
  Batch batch;
  Room requests, cells;
  Room device_nodes, device_requests, device_cells;
} Counter;

// Puts the database on the job's device.
Status counter_open(Counter *counter, Job *job, const Database *database);
void counter_close(Counter *counter);

// Counts for as many of the tasks as `most_cells` allows, and drops the others. Their nodes lie in one array,
// in order. Collective if the database is split. The walkers lend their viewers, one for each thread.
Status counter_run(Counter *counter, Walker *walkers, Tasks *tasks, int64_t most_cells);

// The counts for task `index`.
View counter_view(const Counter *counter, const Tasks *tasks, int64_t index);
