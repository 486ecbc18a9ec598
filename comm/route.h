// Hands each rank only the rows of a shared buffer that it needs. The others keep their old contents there.
#pragma once

#include "comm/link.h"

typedef struct {
  Link *link;
  const int64_t *bounds;  // As in comm/partition.h.
  bool is_whole;          // Most rows are needed, so all are sent: that saves the packing.
  struct {
    int64_t *starts;      // By rank.
    const int32_t *rows;  // On the device.
    void *packed;
  } sent, received;
} Route;

// Both are collective. `is_needed` has a flag for every row; no row will be longer than `row_bytes`.
Status route_plan(Link *link, Arena *memory, Arena *device_memory, const int64_t *bounds,
                  const uint8_t *is_needed, size_t row_bytes, Route *route);
Status route_share(const Route *route, void *buffer, size_t row_bytes);
