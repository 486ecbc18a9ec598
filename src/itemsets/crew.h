// Carries out one round of tasks on all threads and ranks.
#pragma once

#include "itemsets/counter.h"
#include "itemsets/press.h"

// What rank 0 tells the others before a round.
typedef struct {
  int64_t words;  // About how much a rank may write.
  int64_t cells;  // And count in a batch.
  double seconds;
  int32_t least;  // The goal's, which may have risen.
  bool is_over, pauses, calls_gpu, settles_device;
} Orders;

typedef struct {
  Job *job;
  Counter *counter;
  Walker *walkers;
  Press *presses;
  int walker_count;
  Words outgoing, incoming;
  Tasks received;
  Alarm alarm;
  Arena memory;
} Crew;

Status crew_create(Crew *crew, Counter *counter, const Goal *goal, Printer printer);
void crew_free(Crew *crew);

// On rank 0: puts what a search begins with on the agenda, with the root's children as at most `parts` nodes.
Status crew_start(Crew *crew, int64_t parts, Agenda *agenda);

// Whether classes are counted a level at a time, in batches, and not walked to the bottom.
static inline bool crew_batches(const Crew *crew) {
  return crew->counter->kernels || crew->counter->database->is_split;
}

// Collective. Rank 0 gives the tasks, and gets at least the first done. Their pieces last until the next
// round.
Status crew_work(Crew *crew, const Orders *orders, Tasks *tasks);
