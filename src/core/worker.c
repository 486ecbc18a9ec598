#include "core/worker.h"

#include <omp.h>

static void *serve(void *argument) {
  Worker *worker = argument;
  omp_set_dynamic(0);
  omp_set_num_threads(worker->threads);
  pthread_mutex_lock(&worker->lock);
  while (!worker->closing) {
    if (!worker->task) {
      pthread_cond_wait(&worker->changed, &worker->lock);
      continue;
    }
    pthread_mutex_unlock(&worker->lock);
    Status status = worker->task(worker->context);
    pthread_mutex_lock(&worker->lock);
    worker->status = status;
    worker->task = NULL;
    pthread_cond_broadcast(&worker->changed);
  }
  pthread_mutex_unlock(&worker->lock);
  return NULL;
}

Status worker_wait(Worker *worker) {
  if (!worker->running) return NULL;
  pthread_mutex_lock(&worker->lock);
  while (worker->task) pthread_cond_wait(&worker->changed, &worker->lock);
  Status status = worker->status;
  worker->status = NULL;
  pthread_mutex_unlock(&worker->lock);
  return status;
}

static void tell(Worker *worker, WorkerTask *task, void *context) {
  pthread_mutex_lock(&worker->lock);
  worker->task = task;
  worker->context = context;
  worker->closing = !task;
  pthread_cond_broadcast(&worker->changed);
  pthread_mutex_unlock(&worker->lock);
}

Status worker_start(Worker *worker, WorkerTask *task, void *context) {
  TRY(worker_wait(worker));
  if (!worker->running) {
    *worker = (Worker){.lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER,
                       .threads = omp_get_max_threads()};
    if (pthread_create(&worker->thread, NULL, serve, worker) != 0) return FAIL("cannot start a thread");
    worker->running = true;
  }
  tell(worker, task, context);
  return NULL;
}

void worker_close(Worker *worker) {
  if (!worker->running) return;
  status_free(worker_wait(worker));
  tell(worker, NULL, NULL);
  pthread_join(worker->thread, NULL);
  worker->running = false;
}
