#include "text/vectors/eigen.h"

#include <dlfcn.h>
#include <lapacke.h>
#include <stdbool.h>
#include <stdlib.h>

typedef __typeof__(LAPACKE_dsyevd) Solver;

// NULL if it is missing, which dlerror then explains.
static Solver *load(void) {
  // OpenBLAS's own threads would go on spinning beside ours.
  setenv("OPENBLAS_NUM_THREADS", "1", false);
  void *library = dlopen("liblapacke.so.3", RTLD_LAZY);
  Solver *solver = NULL;
  if (library) *(void **)&solver = dlsym(library, "LAPACKE_dsyevd");
  return solver;
}

static Status missing(void) { return FAIL("--method svd needs LAPACKE: %s", dlerror()); }

Status eigen_check(void) { return load() ? NULL : missing(); }

Status eigen_solve(double *matrix, int size, int stride, double *values) {
  Solver *solver = load();
  if (!solver) return missing();
  // To LAPACK our rows are columns.
  lapack_int code = solver(LAPACK_COL_MAJOR, 'V', 'L', size, matrix, stride, values);
  return code ? FAIL("LAPACK found no eigenvectors (dsyevd gave %d)", (int)code) : NULL;
}
