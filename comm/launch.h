// Joins the ranks that a launcher has started, and learns what it gave them. Without a launcher there is one
// rank, and MPI is never started.
#pragma once

#include "comm/comm.h"

Status comm_open(Comm *comm);
void comm_close(Comm *comm);

// Describes the launcher and the MPI library.
const char *comm_launcher(void);
void comm_library(char *text, size_t size);

// One of the launcher's variables, or 0.
int64_t environment_integer(const char *name);

// The cores that are this rank's: those it may run on, divided among the ranks that may too.
Status comm_cores(Comm *comm, int *cores);
