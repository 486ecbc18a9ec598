// What is still to be done or written, as pieces in the order of the output. Rank 0 keeps it.
#pragma once

#include "io/depot/spool.h"
#include "io/hdf5/source.h"
#include "io/hdf5/store.h"
#include "itemsets/walk.h"

// A node, and the pieces that a walk has put in its place.
typedef struct {
  const Node *node;
  bool is_done;
  const int32_t *pieces;
  int64_t words;
  int walker;  // With `offset`, where the pieces are while their array can still move.
  int64_t offset;
} Task;

typedef struct {
  Arena memory;
  Task *at;
  int64_t count, capacity;
} Tasks;

// Fewer are not worth waking the threads for, if each takes only a moment.
enum { MANY_TASKS = 2048 };

// Lists the nodes among some pieces: at most `most`, and none that starts past the first `window` words.
Status tasks_list(Tasks *tasks, const int32_t *pieces, int64_t words, int64_t most, int64_t window);

// The pieces fill the array from `head` to its end, so that the front can be replaced.
typedef struct {
  Arena memory;
  int32_t *at;
  int64_t head, capacity;
  Words staged;
  // What an earlier run left comes last. That run may have had more memory, so it is taken bit by bit.
  Spool backlog;
  int64_t backlog_taken;  // Bytes.
} Agenda;

static inline int32_t *agenda_front(const Agenda *agenda) { return agenda->at + agenda->head; }
static inline int64_t agenda_words(const Agenda *agenda) { return agenda->capacity - agenda->head; }
void agenda_free(Agenda *agenda);

// Puts pieces in front.
Status agenda_push(Agenda *agenda, const int32_t *pieces, int64_t words);

// Fills an empty agenda with about so many words of the backlog.
Status agenda_refill(Agenda *agenda, int64_t words);

// All of it, in a checkpoint. What is recalled becomes the backlog.
Status agenda_store(const Agenda *agenda, Store *store);
Status agenda_recall(Agenda *agenda, const Source *source);

// Replaces the node of each task that is done by its pieces. The tasks were listed from the front.
Status agenda_splice(Agenda *agenda, Tasks *tasks);

// Hands over the finds that no node precedes, in batches of about `batch_words`. Adds their number to
// `found`.
Status agenda_drain(Agenda *agenda, Sink sink, int64_t batch_words, int64_t *found);
