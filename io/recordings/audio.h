// WAV, FLAC and other audio files, through libsndfile, which is loaded only when one is opened.
#pragma once

#include "core/basics.h"
#include "core/status.h"

typedef struct Audio Audio;

typedef struct {
  int64_t length;  // Samples of each channel, or negative if not known.
  int channels, rate;
  int bits;  // Of whole-number samples; 0 for floating point.
} AudioShape;

// The descriptor stays the caller's. audio_close follows either call, whatever its outcome.
Status audio_open(Audio **audio, int descriptor, const char *path, AudioShape *shape);
Status audio_create(Audio **audio, int descriptor, const char *path, bool is_flac, const AudioShape *shape);
Status audio_close(Audio **audio);

// Channels are interleaved, and full scale is 1. `got` falls short only at the end.
Status audio_read(Audio *audio, int64_t count, double *samples, int64_t *got);
Status audio_seek(Audio *audio, int64_t sample);
Status audio_write(Audio *audio, int64_t count, const double *samples);
