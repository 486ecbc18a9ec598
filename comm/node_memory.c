#include "comm/node_memory.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A file without a name, which goes with its last user and needs no room in /dev/shm.
typedef struct {
  int process, descriptor;
  ino_t inode;
} Offer;

static int make_offer(size_t count, Offer *offer) {
  struct stat about = {0};
  int descriptor = memfd_create("lode", MFD_CLOEXEC);
  if (descriptor >= 0 && ftruncate(descriptor, (off_t)count) == 0) fstat(descriptor, &about);
  *offer = (Offer){getpid(), descriptor, about.st_ino};
  return descriptor;
}

static int accept_offer(const Offer *offer) {
  char path[64];
  struct stat about;
  snprintf(path, sizeof path, "/proc/%d/fd/%d", offer->process, offer->descriptor);
  // In a container of its own, that number is another process's.
  return stat(path, &about) == 0 && about.st_ino == offer->inode ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

Status node_memory_open(Comm *comm, size_t count, NodeMemory *memory) {
  *memory = (NodeMemory){0};
  if (comm->size == 1) return NULL;
  TRY(comm_agree(comm, NULL));
  MPI_Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  Offer offer = {.descriptor = -1};
  struct stat about;
  bool wants = count > 0 && comm->local_size > 1;
  int descriptor = wants && comm->local_rank == 0 ? make_offer(count, &offer) : -1;
  MPI_Bcast(&offer, sizeof offer, MPI_BYTE, 0, node);
  if (wants && comm->local_rank > 0) descriptor = accept_offer(&offer);
  void *bytes = fstat(descriptor, &about) == 0 && (size_t)about.st_size == count
                    ? mmap(NULL, count, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                    : MAP_FAILED;
  int all_have = bytes != MAP_FAILED;
  MPI_Allreduce(MPI_IN_PLACE, &all_have, 1, MPI_INT, MPI_MIN, node);
  MPI_Comm_free(&node);
  if (descriptor >= 0) close(descriptor);
  if (bytes != MAP_FAILED) *memory = (NodeMemory){bytes, count};
  if (all_have)
    madvise(bytes, count, MADV_HUGEPAGE);
  else
    node_memory_close(memory);
  return NULL;
}

void node_memory_close(NodeMemory *memory) {
  if (memory->bytes) munmap(memory->bytes, memory->count);
  *memory = (NodeMemory){0};
}
