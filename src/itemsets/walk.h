// The search itself: depth first through the classes, on one thread.
//
// Itemsets come in the order of binary counting, with item i as bit i. A walk writes pieces in that order:
// runs of finds, and nodes for whatever it leaves for later. So a walk can stop anywhere, and anyone can go
// on.
#pragma once

#include <stdatomic.h>

#include "comm/comm.h"
#include "core/words.h"
#include "itemsets/tally.h"
#include "itemsets/view.h"

// A piece starts as a Node does. A run has no width, and its finds follow these two words.
enum { RUN_HEADER_WORDS = 2, NODE_WORDS = sizeof(Node) / sizeof(int32_t) };
static inline bool piece_is_node(const int32_t *piece) { return piece[1] != 0; }

// When a walk should leave the rest for later.
typedef struct {
  int64_t words;  // It has written more than this.
  _Atomic double deadline;
  atomic_bool hungry;  // Another thread has nothing to do.
  // For hearing from the other ranks, unless NULL.
  Comm *comm;
  Alarm *alarm;
  double next_listening;
} Limits;

// On any thread: whether the time is up, which it is at once when another rank has nothing to do.
bool limits_are_due(Limits *limits, double now);

typedef struct {
  _Alignas(64) const Goal *goal;
  Viewer viewer;
  Words pieces;
  Tally tally;      // Takes the itemsets if the goal only counts, and finds that are printed.
  int64_t classes;  // How many have been counted.

  int32_t *path, path_size;
  int32_t *extras, extra_size;
  int64_t open_run;  // Where the run starts that the next find joins; negative if there is none.
  Limits *limits;
  double earliest_stop, earliest_handover;
  bool has_advanced, has_stopped;
} Walker;

Status walker_create(const Database *database, const Goal *goal, Walker *walker);
void walker_free(Walker *walker);
// Whether memory has run out.
Status walker_status(const Walker *walker);

// Writes the root's own itemset, and its children as at most `parts` nodes.
void walk_start(Walker *walker, int64_t parts);

// Goes through the node from the database, until the limits stop it.
void walk_alone(Walker *walker, const Node *node, Limits *limits);

// Goes through the node as far as the counts of a batch take it.
void walk_counted(Walker *walker, const Node *node, const View *counted);

// A request for the node's children up to `end`: its reach, and whether it has guards.
Request walk_request(const Database *database, const Goal *goal, const Node *node, int32_t end);
