// A Sparse with a `rack` is shelved: its offsets are in memory, and its other arrays in a depot. It is worked
// on through windows, which are plain matrices of some rows each. A matrix in memory is its own one window,
// so code that goes through windows serves both.
#pragma once

#include "io/depot/rack.h"

static inline Depot *shelf_depot(const Sparse *matrix) { return matrix->rack ? matrix->rack->depot : NULL; }

// Where the window that starts at `row` ends: after `most` entries at the latest, but after one row at least.
int32_t window_end(const Sparse *matrix, int32_t row, int64_t most);

// Larger windows are no faster, and would push the scratch file out of the page cache.
enum { LARGEST_WINDOW = 1 << 25 };

// The entries of a window: up to half of the room, which leaves the rest for what is made of them.
static inline int64_t window_entries(const Depot *depot) {
  return larger(1, smaller(LARGEST_WINDOW, depot->room / 2));
}

//   SCOPED_WINDOWS Windows windows = {.matrix = matrix};
//   while (windows_next(&windows)) ... windows.part ...
//   TRY(windows_status(&windows));
typedef struct {
  const Sparse *matrix;
  const Sparse *beside;  // NULL, or a matrix with the same first row, of which `other` has the same rows.
  int64_t most;          // Entries in a window. With 0, as the depot's room allows.
  bool only_offsets;     // A shelved matrix's other arrays stay NULL.
  Sparse part, other;
  int64_t at;  // Where the part's entries start in the matrix.
  bool has_begun;
  Arena memory;  // Freed when the window moves.
  Status status;
} Windows;

bool windows_next(Windows *windows);
Status windows_status(Windows *windows);
void windows_close(Windows *windows);
#define SCOPED_WINDOWS __attribute__((cleanup(windows_close)))

// After the part's values were changed.
Status windows_keep_values(const Windows *windows);

// Puts a matrix together from what is made of another's windows. Without a depot it takes one part, as it is.
typedef struct {
  Arena *arena;
  Depot *depot;
  int64_t capacity;  // No fewer than the entries of all parts.
  int32_t rows;      // Of all parts.
  Sparse whole;
} Shelver;

static inline Shelver shelver_like(Arena *arena, const Sparse *matrix) {
  return (Shelver){arena, shelf_depot(matrix), matrix->count, .rows = matrix->rows};
}

// The arena to make the next part in.
static inline Arena *shelver_arena(const Shelver *shelver, Windows *windows) {
  return shelver->depot ? &windows->memory : shelver->arena;
}

Status shelver_add(Shelver *shelver, const Sparse *part);

// As sparse_release and sparse_unite, for shelved matrices too.
void shelf_release(Arena *arena, Sparse *matrix);
Status shelf_unite(Arena *arena, const Sparse *first, const Sparse *second, Sparse *both);
