// SigMF recordings: raw samples in NAME.sigmf-data, described by JSON in NAME.sigmf-meta.
#pragma once

#include "io/recordings/recording.h"

bool is_sigmf(const char *path);
// The path of the recording's description, or of its samples. NULL if there is no memory.
const char *sigmf_path(Arena *arena, const char *path, bool description);

Status sigmf_open(Recording *recording, const char *path);
// Describes floating-point samples.
Status sigmf_describe(const Output *output, const Form *form);
