#pragma once

#include "factor/solvers/bands.h"

// Moves what bands_create made, whole, to the arena's device.
static inline Status bands_place(Arena *arena, Precision precision, Bands *bands, void **residuals) {
  int64_t places = bands->groups * GROUP_SIZE;
  bands->starts = device_view(arena, bands->starts, bands->count + 1, sizeof(int64_t));
  bands->rows = device_view(arena, bands->rows, bands->groups, sizeof(int32_t));
  bands->indices = device_view(arena, bands->indices, places, band_index_bytes(bands->width));
  *residuals = device_view(arena, *residuals, places, real_bytes(precision));
  return arena_status(arena);
}
