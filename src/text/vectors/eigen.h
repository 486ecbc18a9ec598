// The eigenvectors of a small symmetric matrix, from LAPACK, which is loaded only when they are needed.
#pragma once

#include "core/status.h"

Status eigen_check(void);

// Reads the upper triangle of `size` rows, `stride` apart, and replaces the rows with the eigenvectors.
// Their eigenvalues rise.
Status eigen_solve(double *matrix, int size, int stride, double *values);
