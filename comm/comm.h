// The ranks of a run, and collectives on host memory.
//
// No rank can be left waiting. Every collective begins by agreeing that all ranks are well, and a rank
// that fails joins that agreement on its way out. The others then get a failure with an empty message,
// and the lowest rank that failed tells the cause. Where they cannot agree in time, comm/watch.h ends them.
#pragma once

#include "comm/watch.h"
#include "core/arena.h"

typedef struct {
  int rank, size;
  int local_rank, local_size;  // On this node.
  int node;                    // Its first rank.
  bool launched;               // By mpirun or srun.
  int failed_with;             // The exit code, once the ranks have agreed that the run failed.
  bool skips_finalize;         // Set on all ranks or none.
  int64_t bytes_sent;
  double seconds_waited;  // For slower ranks to reach a collective.
  double seconds_moving;  // Bytes, once all have reached it.
  Watch *watch;
} Comm;

// Succeeds only if `status` is success on every rank.
Status comm_agree(Comm *comm, Status status);

typedef enum { COMM_SUM, COMM_MIN, COMM_MAX } Reduction;

Status comm_reduce_integers(Comm *comm, int64_t *values, int64_t count, Reduction reduction);
Status comm_reduce_doubles(Comm *comm, double *values, int64_t count, Reduction reduction);
Status comm_broadcast(Comm *comm, void *bytes, int64_t count);

// Sets starts[0..size] to where each rank's `count` things start when all are laid end to end.
Status comm_starts(Comm *comm, int64_t count, int64_t *starts);

// Rank r holds elements bounds[r] to bounds[r + 1] of `array`; afterwards every rank holds them all.
Status comm_share(Comm *comm, void *array, const int64_t *bounds, size_t unit);

// Gathers `unit` bytes from every rank, in order, on every rank.
Status comm_gather(Comm *comm, Arena *arena, const void *mine, size_t unit, void **all);

// A stretch of memory that goes to, or comes from, another rank or this one.
typedef struct {
  int rank;
  void *bytes;
  int64_t count;
} Message;

// Carries out all sends and receives at once. Both ends must know the sizes. Every rank calls it.
Status comm_exchange(Comm *comm, const Message *sends, int send_count, const Message *receives,
                     int receive_count);

// An array in parts: elements starts[r] to starts[r + 1] go to rank r, or come from it.
typedef struct {
  void *array;
  const int64_t *starts;
} Deal;

static inline Message deal_message(Deal deal, int rank, size_t unit) {
  return (Message){rank, (char *)deal.array + deal.starts[rank] * unit,
                   (deal.starts[rank + 1] - deal.starts[rank]) * (int64_t)unit};
}

Status comm_deal(Comm *comm, Deal sent, Deal received, size_t unit);

// Lets any rank tell the others to end a stretch of work early. Raising and listening do not wait, and are
// for the main thread. The collective comm_clear_alarm ends the stretch. Starts as all zeros.
typedef struct {
  bool is_raised, is_heard;
} Alarm;
void comm_raise_alarm(Comm *comm, Alarm *alarm);
bool comm_hears_alarm(Comm *comm, Alarm *alarm);
Status comm_clear_alarm(Comm *comm, Alarm *alarm);

// Sends bytes to rank `to`, and receives what rank `from` sends, whatever its size. Either may be
// COMM_NOBODY. Every rank calls it.
enum { COMM_NOBODY = -1 };
Status comm_pass(Comm *comm, Arena *arena, Span sent, int to, int from, Span *received);
