// Temporary files for what outgrows memory. They lie in TMPDIR, and have no name, so nothing is left behind.
#pragma once

#include <stdio.h>

#include "core/status.h"

Status spill_open(FILE **file);
Status spill_write(FILE *file, const void *bytes, size_t count);
// Ends the writing.
Status spill_rewind(FILE *file);
Status spill_read(FILE *file, void *bytes, size_t count);
