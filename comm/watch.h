// A thread that stays awake wherever the rank is busy or stuck. It takes SIGTERM, SIGINT and SIGUSR1, and
// ends the process when a failed run does not end by itself, or when another rank has died. It leaves no
// draft behind, and sees to it that the ranks together tell one cause.
#pragma once

#include "comm/lifeline.h"
#include "core/status.h"

typedef struct Watch Watch;

// Comes before any other thread is started, so that none of those receives the signals.
Status watch_start(Watch **watch);
// The rest accepts NULL.
void watch_stop(Watch *watch);

// From now on a signal only asks the run to stop. A second SIGINT still ends it at once.
void watch_defer_signals(Watch *watch);
// The first signal that has asked, or 0.
int watch_signal(Watch *watch);

// Names a file to remove if the process is cut short.
void watch_draft(Watch *watch, const char *path);

typedef struct {
  int rank, lifeline;
  char host[HOST_NAME_BYTES];
} Peer;

typedef enum { PEER_NEXT, PEER_PREVIOUS, PEER_SELF, PEERS } PeerPlace;

// Joins the ring of ranks, and takes over the lifelines.
void watch_peers(Watch *watch, const Peer peers[PEERS]);

// Asks `probe` every second for the cause of a failure, until it is replaced by NULL.
typedef const char *WatchProbe(void *context);
void watch_probe(Watch *watch, WatchProbe *probe, void *context);

// The run has failed, and the process will end soon, whatever it waits for. An empty message tells nothing.
void watch_failure(Watch *watch, const Failure *failure);

// The run is over. Prints the failure, unless it is NULL or empty; nothing is told after this.
void watch_conclude(Watch *watch, const Failure *failure);
