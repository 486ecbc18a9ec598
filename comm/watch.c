#include "comm/watch.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/basics.h"

enum { DRAFT_LIMIT = 8 };

struct Watch {
  pthread_t thread;
  int signals, closing;
  atomic_bool defers;
  atomic_int asked;
  char *_Atomic drafts[DRAFT_LIMIT];
};

static void remove_drafts(const Watch *watch) {
  for (int i = 0; i < DRAFT_LIMIT && watch->drafts[i]; i++) unlink(watch->drafts[i]);
}

static void take_signal(Watch *watch) {
  struct signalfd_siginfo about;
  if (read(watch->signals, &about, sizeof about) != sizeof about) return;
  int number = (int)about.ssi_signo;
  if (watch->defers && !(number == SIGINT && watch->asked == SIGINT)) {
    if (!watch->asked) watch->asked = number;
    return;
  }
  struct sigaction action;
  sigaction(number, NULL, &action);
  if (action.sa_handler == SIG_IGN) return;
  remove_drafts(watch);
  sigset_t all;
  sigfillset(&all);
  raise(number);
  pthread_sigmask(SIG_UNBLOCK, &all, NULL);
}

static void *keep_watch(void *argument) {
  Watch *watch = argument;
  struct pollfd events[] = {{watch->closing, POLLIN, 0}, {watch->signals, POLLIN, 0}};
  while (!events[0].revents)
    if (poll(events, LENGTH(events), -1) > 0 && events[1].revents) take_signal(watch);
  return NULL;
}

static void watch_free(Watch *watch) {
  close(watch->signals);
  close(watch->closing);
  for (int i = 0; i < DRAFT_LIMIT; i++) free(watch->drafts[i]);
  free(watch);
}

Status watch_start(Watch **watch) {
  Watch *made = calloc(1, sizeof *made);
  if (!made) return FAIL("out of host memory");
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  made->signals = signalfd(-1, &signals, SFD_CLOEXEC);
  made->closing = eventfd(0, EFD_CLOEXEC);
  int error =
      made->signals < 0 || made->closing < 0 ? errno : pthread_create(&made->thread, NULL, keep_watch, made);
  if (error) watch_free(made);
  *watch = error ? NULL : made;
  return error ? FAIL("cannot start a thread: %s", strerror(error)) : NULL;
}

void watch_stop(Watch *watch) {
  if (!watch) return;
  eventfd_write(watch->closing, 1);
  pthread_join(watch->thread, NULL);
  watch_free(watch);
}

void watch_defer_signals(Watch *watch) {
  if (watch) watch->defers = true;
}

int watch_signal(const Watch *watch) { return watch ? watch->asked : 0; }

void watch_draft(Watch *watch, const char *path) {
  for (int i = 0; watch && i < DRAFT_LIMIT; i++)
    if (!watch->drafts[i]) {
      watch->drafts[i] = strdup(path);
      return;
    }
}
