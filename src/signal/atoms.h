// Gives a solver its dictionary. `units` has, for every rank's atoms, what a weight of 1 is in the user's
// scale.
#pragma once

#include "io/arrays/array.h"
#include "signal/solver.h"

// Stores `length` numbers of `given` parts each as a row of `parts`, scaled to length 1. Returns their
// length.
double normalize(const double *numbers, int64_t length, int given, int parts, Precision precision, void *row);

// Collective. Each of the array's rows is an atom. The ranks share the atoms if these exceed the memory
// limit.
Status atoms_load(Solver *solver, const Array *array, double *units);

// The demodulator's atoms, stored or left to the FFT.
Status atoms_demodulate(Solver *solver, const Demodulator *demodulator, const Outlook *outlook,
                        double *units);
