// Takes a mining job through its stages, in steps between which it can be saved and stopped.
#pragma once

#include "itemsets/results.h"
#include "itemsets/search.h"

// A job skips those that it does not need.
typedef enum {
  STAGE_CONSEQUENTS,  // A search for the itemsets that rules look up.
  STAGE_SEARCH,
  STAGE_SORT,
  STAGE_STORE,  // HDF5 cannot be cut back to a checkpoint, so it is made from a ledger at the end.
  STAGE_DONE
} Stage;

typedef struct {
  Checkpoint *checkpoint;
  Searcher searcher;
  Results results;
  Listing listing;
  const Output *output;  // NULL if nothing is written.
  Tally total;           // On rank 0, once the course is run.

  Stage stage;
  double worked;  // Seconds, in all runs.
  Goal consequents;
  Tally delivered;
  Ledger unstored;
  int64_t stored;
  bool is_listing;
} Course;

// Collective. Follows the setting of what the searcher, the results and the listing need for opening.
Status course_run(Course *course, Arena *arena);
// Follows whatever the outcome, and puts the output in its place. `notes` go into an HDF5 file.
Status course_close(Course *course, const cJSON *notes, Status status);
