#include "text/vectors/eigen.h"

#include <dlfcn.h>
#include <lapacke.h>
#include <stdbool.h>
#include <stdlib.h>

typedef __typeof__(LAPACKE_dsyevd) Solver;

static Status load(Solver **solver) {
  // OpenBLAS's own threads would go on spinning beside ours.
  setenv("OPENBLAS_NUM_THREADS", "1", false);
  void *library = dlopen("liblapacke.so.3", RTLD_LAZY);
  if (library && (*(void **)solver = dlsym(library, "LAPACKE_dsyevd"))) return NULL;
  return FAIL("--method svd needs LAPACKE: %s", dlerror());
}

Status eigen_check(void) { return load(&(Solver *){NULL}); }

Status eigen_solve(double *matrix, int size, int stride, double *values) {
  Solver *solver = NULL;
  TRY(load(&solver));
  // To LAPACK our rows are columns.
  lapack_int code = solver(LAPACK_COL_MAJOR, 'V', 'L', size, matrix, stride, values);
  return code ? FAIL("LAPACK found no eigenvectors (dsyevd gave %d)", (int)code) : NULL;
}
