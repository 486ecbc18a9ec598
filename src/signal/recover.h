// Recovers all of a problem's signals, in batches. In each round every rank takes one batch or, if the ranks
// share the atoms, all take the same.
#pragma once

#include "signal/results.h"
#include "signal/solver.h"

// Collective. Chooses the device. Starts after the signals that the results already have.
Status recover(Checkpoint *checkpoint, Problem *problem, const Settings *settings, int64_t memory_limit,
               Results *results);
