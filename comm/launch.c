#include "comm/launch.h"

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *comm_launcher(void) {
  if (getenv("OMPI_COMM_WORLD_SIZE")) return "mpirun";
  if (getenv("PMIX_RANK")) return "PMIx";
  if (getenv("PMI_RANK")) return "PMI";
  return NULL;
}

void comm_library(char *text, size_t size) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  snprintf(text, size, "%.*s", (int)strcspn(version, ",\n"), version);
}

int64_t environment_integer(const char *name) {
  const char *text = getenv(name);
  return text ? strtoll(text, NULL, 10) : 0;
}

// srun with the wrong --mpi starts separate one-rank jobs, which would overwrite each other's output.
static Status check_launch(const Comm *comm) {
  int64_t tasks = environment_integer("SLURM_STEP_NUM_TASKS");
  if (tasks <= 1 || comm->size > 1 || getenv("OMPI_COMM_WORLD_SIZE")) return NULL;
  if (environment_integer("SLURM_PROCID") != 0) return REFUSE("%s", "");
  return REFUSE("srun started %lld tasks that cannot reach each other; launch with srun --mpi=pmix",
                (long long)tasks);
}

static void pass_round(const void *sent, int to, void *received, int from, size_t bytes) {
  MPI_Sendrecv(sent, (int)bytes, MPI_BYTE, to, 0, received, (int)bytes, MPI_BYTE, from, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

// Every rank connects to the next. A lifeline counts only if both ends have it.
static void tie_lifelines(const Comm *comm) {
  Peer peers[PEERS] = {
      [PEER_NEXT] = {.rank = (comm->rank + 1) % comm->size},
      [PEER_PREVIOUS] = {(comm->rank + comm->size - 1) % comm->size, .lifeline = NO_LIFELINE},
      [PEER_SELF] = {.rank = comm->rank}};
  Peer *next = &peers[PEER_NEXT], *previous = &peers[PEER_PREVIOUS];
  Mooring mine = {0}, theirs;
  gethostname(mine.host, HOST_NAME_BYTES - 1);
  pass_round(mine.host, next->rank, previous->host, previous->rank, HOST_NAME_BYTES);
  int listener = lifeline_listen(strcmp(previous->host, mine.host) == 0, &mine), far_end = NO_LIFELINE;
  pass_round(&mine, previous->rank, &theirs, next->rank, sizeof mine);
  next->lifeline = lifeline_connect(strcmp(theirs.host, mine.host) == 0, &theirs);
  pass_round(&next->lifeline, next->rank, &far_end, previous->rank, sizeof far_end);
  if (far_end != NO_LIFELINE) previous->lifeline = lifeline_accept(listener, &mine);
  if (listener != NO_LIFELINE) close(listener);
  pass_round(&previous->lifeline, previous->rank, &far_end, next->rank, sizeof far_end);
  if (far_end == NO_LIFELINE && next->lifeline != NO_LIFELINE) close(next->lifeline);
  if (far_end == NO_LIFELINE) next->lifeline = NO_LIFELINE;
  memcpy(next->host, theirs.host, HOST_NAME_BYTES);
  memcpy(peers[PEER_SELF].host, mine.host, HOST_NAME_BYTES);
  watch_peers(comm->watch, peers);
}

Status comm_open(Comm *comm) {
  *comm = (Comm){.size = 1, .local_size = 1, .launched = comm_launcher() != NULL};
  Status status = watch_start(&comm->watch);
  if (comm->launched) {
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &comm->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &comm->size);
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &comm->local_rank);
    MPI_Comm_size(node, &comm->local_size);
    comm->node = comm->rank;
    MPI_Bcast(&comm->node, 1, MPI_INT, 0, node);
    MPI_Comm_free(&node);
  }
  if (comm->size > 1) tie_lifelines(comm);
  return status ? status : check_launch(comm);
}

void comm_close(Comm *comm) {
  // A launcher kills the rest when one rank exits with an error, so the message has to be out by then.
  if (comm->launched) MPI_Barrier(MPI_COMM_WORLD);
  if (comm->launched && !comm->skips_finalize) MPI_Finalize();
  watch_stop(comm->watch);
}

Status comm_cores(Comm *comm, int *cores) {
  TRY(comm_agree(comm, NULL));
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  int users[CPU_SETSIZE];
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) users[cpu] = CPU_ISSET(cpu, &allowed) != 0;
  if (comm->size > 1) {
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, node);
    MPI_Comm_free(&node);
  }
  double share = 1e-6;
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &allowed)) share += 1.0 / users[cpu];
  int64_t granted = environment_integer("SLURM_CPUS_PER_TASK");
  *cores = (int)larger(1, granted > 0 ? smaller(granted, (int64_t)share) : (int64_t)share);
  return NULL;
}
