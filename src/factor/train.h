// The training loop that all solvers share. All is collective.
#pragma once

#include "factor/course.h"
#include "factor/evaluate.h"
#include "factor/problem.h"

// Gives the model small random factors, in a device's arena.
Status train_initialize(Problem *problem, const Settings *settings, Arena *memory, Model *model);

// Trains the model, and adds the measures and their history to `result`. A trial measures only what it
// must until the last iteration, shows no progress, and leaves the problem fit for another run.
// Afterwards a rank has the factors of its own users and items, and others' may be out of date.
Status train_model(Problem *problem, const Settings *settings, bool is_trial, const Resumption *resumption,
                   Model *model, cJSON *result);
