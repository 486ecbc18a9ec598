// Sampling a recording, and the file that keeps the measurements with all that recovery needs.
#pragma once

#include "comm/job.h"
#include "io/recordings/recording.h"
#include "signal/demodulator.h"

// The measurements have a row for each channel of each frame.
#define MEASUREMENTS_DATASET "measurements"

// Writes HDF5, or raw float32 if the output is that. The last frame is filled up with zeros. For rank 0
// alone.
Status sample_recording(Job *job, Recording *recording, const Demodulator *demodulator, const Output *output,
                        int64_t memory_limit);

// Reads what a sampled file says of its open measurements. The basis is left alone.
Status sampled_describe(Arena *arena, const Array *measurements, Demodulator *demodulator, Form *form);
