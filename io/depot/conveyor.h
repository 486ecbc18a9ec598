// Takes blocks of data through a device that cannot hold them all. A block's arrays form a load, which waits
// in a depot and is brought to one of two slots, while the device still works on the load in the other.
// Without a depot, every load stays on the device and bringing it does nothing.
#pragma once

#include "core/device.h"
#include "io/depot/shelf.h"

enum { LOAD_ARRAYS = 4 };

typedef struct {
  struct {
    void *pointer;  // The address of the pointer that kernels are given, which must not move.
    int64_t place, bytes;
  } arrays[LOAD_ARRAYS];
  int count;
} Load;

typedef struct {
  Device *device;
  Depot *depot;
  int64_t block_entries;  // For Windows.most.
  char *slots[2], *stage;
  int64_t slot_bytes;
  int turn;
  Arena device_memory, memory;
} Conveyor;

Conveyor conveyor_make(Device *device, Depot *depot, int64_t block_entries);
void conveyor_close(Conveyor *conveyor);

// Whether host arrays can go once they are put on.
static inline bool conveyor_copies(const Conveyor *conveyor) {
  return conveyor->depot || device_is_gpu(conveyor->device);
}

// Adds a host array to the load, and has `*pointer` lead to it on the device: from now on in `arena`, or
// else whenever the load has been brought.
Status conveyor_put(Conveyor *conveyor, Arena *arena, Load *load, void *pointer, const void *host,
                    int64_t bytes);
// The same for what lies in the depot already.
void conveyor_refer(Load *load, void *pointer, int64_t place, int64_t bytes);

// `next`, unless NULL, is the load that will be brought after this one.
Status conveyor_bring(Conveyor *conveyor, const Load *load, const Load *next);
// Keeps what the kernels have made of the load's first array.
Status conveyor_keep(Conveyor *conveyor, const Load *load);
