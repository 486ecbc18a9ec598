#include "comm/comm.h"

#include <mpi.h>
#include <string.h>

#include "core/progress.h"

// MPI counts are ints, so larger messages go in pieces.
enum { PIECE_BYTES = 1 << 30 };

// MPI's default handler ends every rank when a call fails, so no call's result is checked.

Status comm_agree(Comm *comm, Status status) {
  if (comm->size == 1) return status;
  if (!comm->failed_with) {
    struct {
      int rank, exit_code;
    } first = {status ? comm->rank : comm->size, status ? status->exit_code : 0};
    if (status) watch_failure(comm->watch, status);
    double arrived = clock_seconds();
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_2INT, MPI_MINLOC, MPI_COMM_WORLD);
    comm->seconds_waited += clock_seconds() - arrived;
    comm->failed_with = first.exit_code;
    if (!comm->failed_with) return NULL;
    // Clearing up may get stuck as well, as behind a collective on the GPU.
    watch_failure(comm->watch, first.rank == comm->rank ? status : &(Failure){first.exit_code, ""});
    if (first.rank == comm->rank) return status;
    status_free(status);
    status = NULL;
  }
  return status ? status : failure(comm->failed_with, "%s", "");
}

typedef struct {
  Comm *comm;
  double started;
} Stopwatch;

static void stop(const Stopwatch *stopwatch) {
  stopwatch->comm->seconds_moving += clock_seconds() - stopwatch->started;
}

// Times the rest of a collective.
#define MOVING(comm) __attribute__((cleanup(stop), unused)) Stopwatch stopwatch = {comm, clock_seconds()}

static Status reduce(Comm *comm, void *values, int64_t count, MPI_Datatype type, Reduction reduction) {
  enum { UNIT = 8, PIECE = PIECE_BYTES / UNIT };
  if (comm->size == 1) return NULL;
  TRY(comm_agree(comm, NULL));
  MOVING(comm);
  MPI_Op operation = reduction == COMM_SUM ? MPI_SUM : reduction == COMM_MIN ? MPI_MIN : MPI_MAX;
  for (int64_t at = 0; at < count; at += PIECE)
    MPI_Allreduce(MPI_IN_PLACE, (char *)values + at * UNIT, (int)smaller(PIECE, count - at), type, operation,
                  MPI_COMM_WORLD);
  comm->bytes_sent += count * UNIT;
  return NULL;
}

Status comm_reduce_integers(Comm *comm, int64_t *values, int64_t count, Reduction reduction) {
  return reduce(comm, values, count, MPI_INT64_T, reduction);
}

Status comm_reduce_doubles(Comm *comm, double *values, int64_t count, Reduction reduction) {
  return reduce(comm, values, count, MPI_DOUBLE, reduction);
}

Status comm_broadcast(Comm *comm, void *bytes, int64_t count) {
  if (comm->size == 1) return NULL;
  TRY(comm_agree(comm, NULL));
  MOVING(comm);
  for (int64_t at = 0; at < count; at += PIECE_BYTES)
    MPI_Bcast((char *)bytes + at, (int)smaller(PIECE_BYTES, count - at), MPI_BYTE, 0, MPI_COMM_WORLD);
  if (comm->rank == 0) comm->bytes_sent += count * (comm->size - 1);
  return NULL;
}

Status comm_starts(Comm *comm, int64_t count, int64_t *starts) {
  memset(starts, 0, (comm->size + 1) * sizeof *starts);
  for (int rank = comm->rank + 1; rank <= comm->size; rank++) starts[rank] = count;
  return comm_reduce_integers(comm, starts, comm->size + 1, COMM_SUM);
}

// Counted in elements, which stay below 2^31 where bytes would not.
Status comm_share(Comm *comm, void *array, const int64_t *bounds, size_t unit) {
  if (comm->size == 1) return NULL;
  SCOPED Arena scratch = {0};
  int *counts = NEW(&scratch, int, comm->size), *starts = NEW(&scratch, int, comm->size);
  TRY(comm_agree(comm, arena_status(&scratch)));
  for (int rank = 0; rank < comm->size; rank++) {
    starts[rank] = (int)bounds[rank];
    counts[rank] = (int)(bounds[rank + 1] - bounds[rank]);
  }
  MOVING(comm);
  MPI_Datatype element;
  MPI_Type_contiguous((int)unit, MPI_BYTE, &element);
  MPI_Type_commit(&element);
  MPI_Allgatherv(MPI_IN_PLACE, 0, element, array, counts, starts, element, MPI_COMM_WORLD);
  MPI_Type_free(&element);
  comm->bytes_sent += (int64_t)unit * counts[comm->rank] * (comm->size - 1);
  return NULL;
}

Status comm_gather(Comm *comm, Arena *arena, const void *mine, size_t unit, void **all) {
  *all = arena_allocate(arena, comm->size, unit);
  TRY(comm_agree(comm, arena_status(arena)));
  memcpy((char *)*all + comm->rank * unit, mine, unit);
  if (comm->size > 1) MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, *all, (int)unit, MPI_BYTE, MPI_COMM_WORLD);
  return NULL;
}

static int64_t pieces_in(const Message *messages, int count) {
  int64_t pieces = 0;
  for (int i = 0; i < count; i++) pieces += divide_up(messages[i].count, PIECE_BYTES);
  return pieces;
}

static MPI_Request *post(const Message *messages, int count, bool sending, MPI_Request *request) {
  for (const Message *message = messages; message < messages + count; message++)
    for (int64_t at = 0; at < message->count; at += PIECE_BYTES) {
      char *bytes = (char *)message->bytes + at;
      int size = (int)smaller(PIECE_BYTES, message->count - at);
      if (sending)
        MPI_Isend(bytes, size, MPI_BYTE, message->rank, 0, MPI_COMM_WORLD, request++);
      else
        MPI_Irecv(bytes, size, MPI_BYTE, message->rank, 0, MPI_COMM_WORLD, request++);
    }
  return request;
}

Status comm_exchange(Comm *comm, const Message *sends, int send_count, const Message *receives,
                     int receive_count) {
  if (comm->size == 1) {
    for (int i = 0; i < receive_count; i++)
      if (receives[i].count) memmove(receives[i].bytes, sends[i].bytes, receives[i].count);
    return NULL;
  }
  SCOPED Arena scratch = {0};
  int64_t pieces = pieces_in(sends, send_count) + pieces_in(receives, receive_count);
  MPI_Request *requests = NEW(&scratch, MPI_Request, pieces);
  TRY(comm_agree(comm, arena_status(&scratch)));
  MOVING(comm);
  post(sends, send_count, true, post(receives, receive_count, false, requests));
  MPI_Waitall((int)pieces, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < send_count; i++)
    if (sends[i].rank != comm->rank) comm->bytes_sent += sends[i].count;
  return NULL;
}

enum { ALARM_TAG = 1 };

bool comm_hears_alarm(Comm *comm, Alarm *alarm) {
  int has_come = alarm->is_heard;
  if (!has_come && comm->size > 1)
    MPI_Iprobe(MPI_ANY_SOURCE, ALARM_TAG, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
  return alarm->is_heard = has_come;
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): a request that is freed needs no wait.
void comm_raise_alarm(Comm *comm, Alarm *alarm) {
  if (comm_hears_alarm(comm, alarm)) return;
  *alarm = (Alarm){true, true};
  for (int rank = 0; rank < comm->size; rank++) {
    if (rank == comm->rank) continue;
    MPI_Request request;
    MPI_Isend(NULL, 0, MPI_BYTE, rank, ALARM_TAG, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
  }
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

Status comm_clear_alarm(Comm *comm, Alarm *alarm) {
  int64_t raised = alarm->is_raised;
  TRY(comm_reduce_integers(comm, &raised, 1, COMM_SUM));
  for (raised -= alarm->is_raised; raised > 0; raised--)
    MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, ALARM_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  *alarm = (Alarm){0};
  return NULL;
}

Status comm_pass(Comm *comm, Arena *arena, Span sent, int to, int from, Span *received) {
  int64_t sent_length = (int64_t)sent.length, length = 0;
  int sends = to != COMM_NOBODY, receives = from != COMM_NOBODY;
  TRY(comm_exchange(comm, &(Message){to, &sent_length, sizeof sent_length}, sends,
                    &(Message){from, &length, sizeof length}, receives));
  char *bytes = receives ? NEW(arena, char, length) : NULL;
  TRY(arena_status(arena));
  if (receives) *received = (Span){bytes, (size_t)length};
  return comm_exchange(comm, &(Message){to, (void *)sent.bytes, sent_length}, sends,
                       &(Message){from, bytes, length}, receives);
}

Status comm_deal(Comm *comm, Deal sent, Deal received, size_t unit) {
  SCOPED Arena scratch = {0};
  Message *sends = NEW(&scratch, Message, comm->size), *receives = NEW(&scratch, Message, comm->size);
  TRY(arena_status(&scratch));
  for (int rank = 0; rank < comm->size; rank++) {
    sends[rank] = deal_message(sent, rank, unit);
    receives[rank] = deal_message(received, rank, unit);
  }
  return comm_exchange(comm, sends, comm->size, receives, comm->size);
}
