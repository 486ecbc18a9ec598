#include "comm/watch.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/progress.h"

enum { DRAFT_LIMIT = 8, LINE_BYTES = 2560, TICK_MILLISECONDS = 1000 };

// The ranks have this long to reach their next collective, and so to agree on whose failure is told.
static const double AGREEMENT_SECONDS = 10;
// For another rank, which knows more, to tell the cause first.
static const double HEARSAY_SECONDS = 2;

struct Watch {
  pthread_t thread;
  int signals, waker;
  // The lock guards the rest. The thread holds it whenever it is not waiting.
  pthread_mutex_t lock;
  bool defers, is_closing, is_concluded;
  int asked;
  char *drafts[DRAFT_LIMIT];
  bool has_peers;
  Peer peers[PEERS];
  WatchProbe *probe;
  void *context;
  double deadline;
  int exit_code;
  char line[LINE_BYTES];  // To print at the deadline.
};

static Watch *lock(Watch *watch) {
  if (watch) pthread_mutex_lock(&watch->lock);
  return watch;
}

static void unlock(Watch *const *watch) {
  if (*watch) pthread_mutex_unlock(&(*watch)->lock);
}

#define LOCKED __attribute__((cleanup(unlock)))

// Bad input is the file's fault, so that is named first. Anything else may be the node's.
static void describe(const Watch *watch, PeerPlace place, const Failure *failure, char line[LINE_BYTES]) {
  const Peer *peer =
      watch && watch->has_peers && failure->exit_code != EXIT_STOPPED ? &watch->peers[place] : NULL;
  if (!*failure->message)
    *line = '\0';
  else if (!peer)
    snprintf(line, LINE_BYTES, "lode: %s\n", failure->message);
  else if (failure->exit_code == EXIT_BAD_INPUT)
    snprintf(line, LINE_BYTES, "lode: %s (rank %d on %s)\n", failure->message, peer->rank, peer->host);
  else
    snprintf(line, LINE_BYTES, "lode: rank %d on %s: %s\n", peer->rank, peer->host, failure->message);
}

// The one byte that a lifeline carries is the sender's exit code. Any but 0 goes on round the ring.
static void say_farewell(Watch *watch, int exit_code) {
  for (PeerPlace place = PEER_NEXT; watch->has_peers && place < PEER_SELF; place++)
    if (watch->peers[place].lifeline != NO_LIFELINE)
      send(watch->peers[place].lifeline, &(char){(char)exit_code}, 1, MSG_NOSIGNAL);
}

// Not through stdio, whose lock the stuck thread may hold.
static void clear_up(Watch *watch) {
  if (!watch->is_concluded) dprintf(STDERR_FILENO, "%s", watch->line);
  for (int i = 0; i < DRAFT_LIMIT && watch->drafts[i]; i++) unlink(watch->drafts[i]);
  say_farewell(watch, watch->exit_code);
}

static void end_within(Watch *watch, double seconds, PeerPlace place, const Failure *failure) {
  if (clock_seconds() + seconds >= watch->deadline) return;
  watch->deadline = clock_seconds() + seconds;
  // An earlier failure of this rank's own is the better explanation.
  if (*watch->line && *failure->message) return;
  watch->exit_code = failure->exit_code;
  describe(watch, place, failure, watch->line);
}

// Of a dead rank's two neighbours, the one before it tells.
static void listen_to(Watch *watch, PeerPlace place) {
  Peer *peer = &watch->peers[place];
  char exit_code = 0;
  ssize_t got = recv(peer->lifeline, &exit_code, 1, 0);
  const char *cause = got == 0 || errno == ECONNRESET ? "it crashed or was killed, perhaps for lack of memory"
                                                      : "its node no longer answers";
  if (got <= 0)
    end_within(watch, place == PEER_NEXT ? 0 : HEARSAY_SECONDS, place, &(Failure){EXIT_FAILED, cause});
  if (exit_code) end_within(watch, 0, place, &(Failure){exit_code, ""});
  close(peer->lifeline);
  peer->lifeline = NO_LIFELINE;
}

// A launcher signals all ranks at once, and rank 0 speaks for them.
static void let_rank_zero_tell(Watch *watch) {
  if (!watch->has_peers || watch->peers[PEER_SELF].rank == 0) return;
  struct pollfd events[] = {{watch->peers[PEER_NEXT].lifeline, POLLIN, 0},
                            {watch->peers[PEER_PREVIOUS].lifeline, POLLIN, 0}};
  if (poll(events, LENGTH(events), (int)(1000 * HEARSAY_SECONDS)) > 0) *watch->line = '\0';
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
  char cause[32];
  snprintf(cause, sizeof cause, "ended by SIG%s", sigabbrev_np(number));
  // A rank that has just heard of the end must pass that on at once, or those behind it would speak up.
  bool has_heard = clock_seconds() >= watch->deadline;
  end_within(watch, 0, PEER_SELF, &(Failure){EXIT_FAILED, watch->has_peers ? cause : ""});
  if (!has_heard) let_rank_zero_tell(watch);
  clear_up(watch);
  sigset_t all;
  sigfillset(&all);
  raise(number);
  pthread_sigmask(SIG_UNBLOCK, &all, NULL);
}

static void *keep_watch(void *argument) {
  LOCKED Watch *watch = lock(argument);
  enum { SIGNALS = PEER_SELF, WAKER, EVENTS };
  while (!watch->is_closing) {
    struct pollfd events[EVENTS] = {
        [SIGNALS] = {watch->signals, POLLIN, 0}, [WAKER] = {watch->waker, POLLIN, 0}};
    for (PeerPlace place = PEER_NEXT; place < PEER_SELF; place++)
      events[place] =
          (struct pollfd){watch->has_peers ? watch->peers[place].lifeline : NO_LIFELINE, POLLIN, 0};
    unlock(&watch);
    poll(events, EVENTS, TICK_MILLISECONDS);
    if (lock(watch)->is_closing) break;
    if (events[WAKER].revents) eventfd_read(watch->waker, &(eventfd_t){0});
    for (PeerPlace place = PEER_NEXT; place < PEER_SELF; place++)
      if (events[place].revents) listen_to(watch, place);
    if (events[SIGNALS].revents) take_signal(watch);
    const char *cause = watch->probe ? watch->probe(watch->context) : NULL;
    if (cause) end_within(watch, HEARSAY_SECONDS, PEER_SELF, &(Failure){EXIT_FAILED, cause});
    if (clock_seconds() < watch->deadline) continue;
    clear_up(watch);
    _exit(watch->exit_code);
  }
  return NULL;
}

static void watch_free(Watch *watch) {
  close(watch->signals);
  close(watch->waker);
  for (PeerPlace place = PEER_NEXT; watch->has_peers && place < PEER_SELF; place++)
    if (watch->peers[place].lifeline != NO_LIFELINE) close(watch->peers[place].lifeline);
  for (int i = 0; i < DRAFT_LIMIT; i++) free(watch->drafts[i]);
  free(watch);
}

Status watch_start(Watch **watch) {
  Watch *made = malloc(sizeof *made);
  if (!made) return FAIL("out of host memory");
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  *made = (Watch){.signals = signalfd(-1, &signals, SFD_CLOEXEC),
                  .waker = eventfd(0, EFD_CLOEXEC),
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .deadline = INFINITY};
  int error =
      made->signals < 0 || made->waker < 0 ? errno : pthread_create(&made->thread, NULL, keep_watch, made);
  *watch = error ? NULL : made;
  if (error) watch_free(made);
  return error ? FAIL("cannot start a thread: %s", strerror(error)) : NULL;
}

void watch_stop(Watch *watch) {
  if (!lock(watch)) return;
  watch->is_closing = true;
  say_farewell(watch, 0);
  unlock(&watch);
  eventfd_write(watch->waker, 1);
  pthread_join(watch->thread, NULL);
  watch_free(watch);
}

void watch_defer_signals(Watch *watch) {
  LOCKED Watch *held = lock(watch);
  if (held) held->defers = true;
}

int watch_signal(Watch *watch) {
  LOCKED Watch *held = lock(watch);
  return held ? held->asked : 0;
}

void watch_draft(Watch *watch, const char *path) {
  LOCKED Watch *held = lock(watch);
  int place = 0;
  while (held && place < DRAFT_LIMIT && held->drafts[place]) place++;
  if (held && place < DRAFT_LIMIT) held->drafts[place] = strdup(path);
}

void watch_peers(Watch *watch, const Peer peers[PEERS]) {
  LOCKED Watch *held = lock(watch);
  if (!held) return;
  memcpy(held->peers, peers, sizeof held->peers);
  held->has_peers = true;
  eventfd_write(held->waker, 1);
}

void watch_probe(Watch *watch, WatchProbe *probe, void *context) {
  LOCKED Watch *held = lock(watch);
  if (!held) return;
  held->probe = probe;
  held->context = context;
}

void watch_failure(Watch *watch, const Failure *failure) {
  LOCKED Watch *held = lock(watch);
  if (!held || failure->exit_code == EXIT_STOPPED) return;
  // A rank with nothing to tell waits for the one that has.
  held->deadline = clock_seconds() + AGREEMENT_SECONDS + (*failure->message ? 0 : HEARSAY_SECONDS);
  held->exit_code = failure->exit_code;
  describe(held, PEER_SELF, failure, held->line);
}

void watch_conclude(Watch *watch, const Failure *failure) {
  LOCKED Watch *held = lock(watch);
  char line[LINE_BYTES] = "";
  if (failure) describe(held, PEER_SELF, failure, line);
  fputs(line, stderr);
  if (held) held->is_concluded = true;
}
