// A second thread that does one task at a time behind its owner, such as reading ahead or writing out.
// Its tasks may use OpenMP, but not MPI.
#pragma once

#include <pthread.h>

#include "core/basics.h"
#include "core/status.h"

typedef Status WorkerTask(void *context);

// Starts as all zeros, and must not move once it has had a task.
typedef struct {
  pthread_t thread;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  WorkerTask *task;
  void *context;
  Status status;
  int threads;
  bool running, closing;
} Worker;

// Waits for the task before, and returns its failure instead of starting this one.
Status worker_start(Worker *worker, WorkerTask *task, void *context);
Status worker_wait(Worker *worker);
// Lets the last task finish, and drops its outcome.
void worker_close(Worker *worker);
