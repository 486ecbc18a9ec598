// Recordings, read and written from start to end by one rank: audio, SigMF, .npy, and raw float32.
// In memory a sample is channels × parts doubles.
#pragma once

#include "io/arrays/array.h"
#include "io/output.h"
#include "io/recordings/audio.h"

enum { CHANNEL_LIMIT = 1 << 16 };

typedef struct {
  int64_t length;  // Samples, or negative if not known.
  int channels, parts;
  double rate, frequency;  // Samples a second, and SigMF's centre frequency. 0 if not known.
  Precision precision;
  int bits;               // As in AudioShape.
  bool is_matrix;         // A .npy has two dimensions even for one channel.
  bool is_channel_major;  // Its shape is channels × samples.
} Form;

typedef struct {
  Form form;
  Array array;  // Has the path and the descriptor of any recording.
  Audio *audio;
  bool is_raw;
  double gain, zero;  // Whole numbers become (number - zero) × gain.
  int64_t position;
  Arena memory;
} Recording;

// "-", .f32 and .raw. NULL is standard output.
bool is_raw(const char *path);
// .wav and .flac.
bool is_audio(const char *path);

// Raw samples do not say what they are, so `channels` and `parts` do.
Status recording_open(Recording *recording, const char *path, int channels, int parts);
void recording_close(Recording *recording);
#define SCOPED_RECORDING __attribute__((cleanup(recording_close)))

// Reads a multiple of `unit` samples, up to `most`, or what is left at the end. On a pipe it waits for one
// unit only, and takes those that have already arrived.
Status recording_read(Recording *recording, int64_t unit, int64_t most, double *samples, int64_t *got);

// Goes to a sample of a recording that is a file.
Status recording_seek(Recording *recording, int64_t sample);

typedef struct {
  Form form;
  bool is_npy;
  Output samples, description;  // SigMF's two files.
  Writer writer;
  Audio *audio;
  int64_t position;
  Arena memory;
} Recorder;

// The output's name gives the format. A kept output is continued, unless it is audio.
Status recorder_open(Recorder *recorder, const Output *output, const Form *form);
Status recorder_write(Recorder *recorder, int64_t count, const double *samples);
// Always follows recorder_open, with the outcome so far.
Status recorder_close(Recorder *recorder, Status status);
