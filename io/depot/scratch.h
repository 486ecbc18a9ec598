// Scratch files. They have no name, so they go with the process, however that ends.
#pragma once

#include "core/basics.h"
#include "core/status.h"

// TMPDIR, or /tmp.
const char *scratch_default_folder(void);
// Refuses a folder that cannot hold a scratch file.
Status scratch_check_folder(const char *folder);

Status scratch_open(const char *folder, int *descriptor);
Status scratch_write_at(int descriptor, const char *folder, const void *bytes, int64_t offset, int64_t count);

// Reads exactly `count` bytes of any file, on all threads if they are many. `name` is for messages.
Status file_read_at(int descriptor, const char *name, void *bytes, int64_t offset, int64_t count);
