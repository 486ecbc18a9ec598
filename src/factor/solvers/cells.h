// Lays ratings out for stochastic gradient descent: see Descent in factor/kernels.h.
#pragma once

#include "factor/solvers/solver.h"

// Some users' ratings of one rank's range of items.
typedef struct {
  Grid grid;
  const int64_t *starts;
  const int32_t *rows, *columns;
  const float *values;
  Load load;
} Cells;

// Fills cells[r × pitch] for each rank r's range of items, on the run's conveyor.
Status cells_create(Run *run, const Sparse *ratings, Grid grid, Cells *cells, int64_t pitch);
