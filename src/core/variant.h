// Kernels are written once and compiled several times: for each precision and, on the CPU, for each
// instruction set. The build defines REAL and SUFFIX.
#pragma once

#include "core/real.h"

typedef REAL Real;

#define PASTE(name, suffix) name##suffix
#define EXPAND(name, suffix) PASTE(name, suffix)
// This build's own spelling of a name that other files see.
#define VARIANT(name) EXPAND(name, SUFFIX)
