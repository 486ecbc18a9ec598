#include "comm/node_memory.h"

#include <fcntl.h>
#include <linux/mman.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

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

// On the border of a huge page, or it could have none.
static char *map(int descriptor, size_t count) {
  char *room = mmap(NULL, count + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return room;
  size_t before = -(uintptr_t)room % HUGE_PAGE;
  if (before) munmap(room, before);
  munmap(room + before + count, HUGE_PAGE - before);
  return mmap(room + before, count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0);
}

// Shared memory gets huge pages only on request, one that has been touched at a time. They spare every rank
// a fault and many misses for each small page.
static void make_pages_huge(const Comm *comm, char *bytes, size_t count) {
  int64_t pages = (int64_t)count / HUGE_PAGE,
          end = share_start(pages, comm->local_size, comm->local_rank + 1);
  int64_t first = share_start(pages, comm->local_size, comm->local_rank);
  for (int64_t page = first; page < end; page++) bytes[page * HUGE_PAGE] = 0;
#ifdef MADV_COLLAPSE
  madvise(bytes + first * HUGE_PAGE, (end - first) * HUGE_PAGE, MADV_COLLAPSE);
#endif
}

Status node_memory_open(Comm *comm, size_t count, NodeMemory *memory) {
  *memory = (NodeMemory){0};
  if (comm->size == 1) return NULL;
  TRY(comm_agree(comm, NULL));
  count = round_up((int64_t)count, HUGE_PAGE);
  MPI_Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  Offer offer = {.descriptor = -1};
  struct stat about;
  bool wants = count > 0 && comm->local_size > 1;
  int descriptor = wants && comm->local_rank == 0 ? make_offer(count, &offer) : -1;
  MPI_Bcast(&offer, sizeof offer, MPI_BYTE, 0, node);
  if (wants && comm->local_rank > 0) descriptor = accept_offer(&offer);
  char *bytes =
      fstat(descriptor, &about) == 0 && (size_t)about.st_size == count ? map(descriptor, count) : MAP_FAILED;
  if (bytes != MAP_FAILED) make_pages_huge(comm, bytes, count);
  int all_have = bytes != MAP_FAILED;
  MPI_Allreduce(MPI_IN_PLACE, &all_have, 1, MPI_INT, MPI_MIN, node);
  MPI_Comm_free(&node);
  if (descriptor >= 0) close(descriptor);
  if (bytes != MAP_FAILED) *memory = (NodeMemory){bytes, count};
  if (!all_have) node_memory_close(memory);
  return NULL;
}

void node_memory_close(NodeMemory *memory) {
  if (memory->bytes) munmap(memory->bytes, memory->count);
  *memory = (NodeMemory){0};
}
