#include "io/recordings/recording.h"

#include <errno.h>
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "io/arrays/npy.h"
#include "io/recordings/sigmf.h"

enum { PIECE_PARTS = 1 << 14 };

bool is_raw(const char *path) {
  return !path || strcmp(path, "-") == 0 || has_extension(path, ".f32") || has_extension(path, ".raw");
}

bool is_audio(const char *path) { return has_extension(path, ".wav") || has_extension(path, ".flac"); }

// The longer axis is time.
static Status open_npy(Recording *recording, const char *path) {
  Array *array = &recording->array;
  array_close(array);
  TRY(array_open(array, path, &(ArrayOptions){0}));
  if (array->columns > array->rows) array_turn(array);
  if (array->columns > CHANNEL_LIMIT) return REFUSE("%s: it has more than %d channels", path, CHANNEL_LIMIT);
  recording->form = (Form){array->rows,
                           (int)array->columns,
                           array->element.parts,
                           .precision = element_precision(array->element),
                           .is_matrix = array->dimensions == 2,
                           .is_channel_major = array->is_turned};
  return NULL;
}

Status recording_open(Recording *recording, const char *path, int channels, int parts) {
  *recording = (Recording){
      .form = {.length = -1, .channels = channels, .parts = parts}, .is_raw = is_raw(path), .gain = 1};
  if (is_sigmf(path)) return sigmf_open(recording, path);
  TRY(array_open_plain(&recording->array, path));
  if (recording->is_raw) return NULL;
  if (is_npy(recording->array.descriptor) || has_extension(path, ".npy")) return open_npy(recording, path);
  AudioShape shape = {0};
  TRY(audio_open(&recording->audio, recording->array.descriptor, path, &shape));
  recording->form = (Form){shape.length, shape.channels, 1, shape.rate, .bits = shape.bits};
  return NULL;
}

void recording_close(Recording *recording) {
  status_free(audio_close(&recording->audio));
  array_close(&recording->array);
  arena_free(&recording->memory);
}

static Status read_raw(const Recording *recording, int64_t unit, int64_t most, double *samples,
                       int64_t *got) {
  const Array *file = &recording->array;
  int64_t width = (int64_t)recording->form.channels * recording->form.parts,
          sample_bytes = width * (int64_t)sizeof(float);
  int arrived = 0;
  if (ioctl(file->descriptor, FIONREAD, &arrived) == 0 && arrived >= 0)
    most = smaller(most, larger(1, arrived / sample_bytes / unit) * unit);
  // The floats land in the second half, and are widened from the front.
  char *bytes = (char *)samples + most * sample_bytes;
  int64_t filled = 0;
  for (ssize_t size = 1; size > 0 && filled < most * sample_bytes; filled += size)
    if ((size = read(file->descriptor, bytes + filled, most * sample_bytes - filled)) < 0)
      return FAIL("%s: %s", file->path, strerror(errno));
  if (filled % sample_bytes)
    return REFUSE("%s: it ends %lld bytes into a group of %lld float32 numbers", file->path,
                  (long long)(filled % sample_bytes), (long long)width);
  *got = filled / sample_bytes;
  for (int64_t i = 0; i < *got * width; i++) {
    float value = 0;
    memcpy(&value, bytes + i * sizeof value, sizeof value);
    samples[i] = value;
  }
  return NULL;
}

Status recording_read(Recording *recording, int64_t unit, int64_t most, double *samples, int64_t *got) {
  const Form *form = &recording->form;
  int64_t width = (int64_t)form->channels * form->parts, first = recording->position;
  if (recording->is_raw)
    TRY(read_raw(recording, unit, most, samples, got));
  else if (recording->audio)
    TRY(audio_read(recording->audio, most, samples, got));
  else
    TRY(array_read(&recording->array, first, *got = smaller(most, form->length - first), samples));
  recording->position += *got;
  if (*got < most && recording->position < form->length)
    return REFUSE("%s: the file is cut short after %lld of %lld samples", recording->array.path,
                  (long long)recording->position, (long long)form->length);
  for (int64_t i = 0; i < *got * width; i++) {
    if (!isfinite(samples[i]))
      return REFUSE("%s: number %lld, counted from 0, is %s", recording->array.path,
                    (long long)first * width + i, isnan(samples[i]) ? "NaN" : "infinite");
    samples[i] = (samples[i] - recording->zero) * recording->gain;
  }
  return NULL;
}

Status recording_seek(Recording *recording, int64_t sample) {
  const Form *form = &recording->form;
  recording->position = sample;
  if (recording->audio) return audio_seek(recording->audio, sample);
  if (!recording->is_raw ||
      lseek(recording->array.descriptor, sample * form->channels * form->parts * (off_t)sizeof(float),
            SEEK_SET) >= 0)
    return NULL;
  return FAIL("%s: %s", recording->array.path, strerror(errno));
}

// Samples come one after the other, which for channels × samples is Fortran's order.
static void describe_npy(const Form *form, int64_t length, char header[NPY_HEADER_BYTES + 1]) {
  bool turned = form->is_channel_major;
  NpyShape shape = {{'f', (int)real_bytes(form->precision), form->parts, false},
                    form->is_matrix || form->channels > 1 ? 2 : 1,
                    turned ? form->channels : length,
                    turned ? length : form->channels,
                    turned};
  npy_header(&shape, header);
}

static Status open_audio(Recorder *recorder, const Output *output) {
  const Form *form = &recorder->form;
  if (form->parts == 2)
    return REFUSE("cannot write %s: complex samples go to .sigmf-meta, .npy or .f32", output->path);
  if (form->rate < 1 || form->rate > INT32_MAX)
    return REFUSE("cannot write %s: audio needs a sample rate; give --sample-rate", output->path);
  TRY(writer_open(&recorder->writer, output));
  return audio_create(&recorder->audio, recorder->writer.descriptor, output->path,
                      has_extension(output->path, ".flac"),
                      &(AudioShape){form->length, form->channels, (int)lround(form->rate), form->bits});
}

static Status open_sigmf(Recorder *recorder, const Output *output) {
  bool named_description = has_extension(output->path, "meta");
  const char *other = sigmf_path(&recorder->memory, output->path, !named_description);
  TRY(arena_status(&recorder->memory));
  Output *samples = &recorder->samples, *description = &recorder->description;
  TRY(output_prepare(named_description ? samples : description, &(Comm){.size = 1}, other));
  *(named_description ? description : samples) = *output;
  // It is the samples that have to outlast the run.
  if (description->is_kept) {
    memcpy(description->draft, samples->draft, sizeof samples->draft);
    memcpy(samples->draft, output->draft, sizeof samples->draft);
    description->is_kept = false;
    samples->is_kept = true;
  }
  return writer_open(&recorder->writer, samples);
}

Status recorder_open(Recorder *recorder, const Output *output, const Form *form) {
  const char *path = output->path;
  *recorder = (Recorder){.form = *form};
  if (is_sigmf(path)) return open_sigmf(recorder, output);
  if (is_audio(path)) return open_audio(recorder, output);
  recorder->is_npy = has_extension(path, ".npy");
  if (!recorder->is_npy && !is_raw(path) && !output->is_direct)
    return REFUSE("cannot write %s: a recording is written as .wav, .flac, .sigmf-meta, .npy or .f32", path);
  TRY(writer_open(&recorder->writer, output));
  if (!recorder->is_npy) recorder->form.precision = PRECISION_SINGLE;
  char header[NPY_HEADER_BYTES + 1];
  describe_npy(form, larger(0, form->length), header);
  return recorder->is_npy && !recorder->writer.continues
             ? writer_append(&recorder->writer, (Span){header, NPY_HEADER_BYTES})
             : NULL;
}

Status recorder_write(Recorder *recorder, int64_t count, const double *samples) {
  const Form *form = &recorder->form;
  recorder->position += count;
  if (recorder->audio) return audio_write(recorder->audio, count, samples);
  int64_t total = count * form->channels * form->parts;
  if (form->precision == PRECISION_DOUBLE)
    return writer_append(&recorder->writer, (Span){(const char *)samples, total * sizeof(double)});
  for (int64_t first = 0; first < total; first += PIECE_PARTS) {
    float narrow[PIECE_PARTS];
    int64_t size = smaller(PIECE_PARTS, total - first);
    for (int64_t i = 0; i < size; i++) narrow[i] = (float)samples[first + i];
    TRY(writer_append(&recorder->writer, (Span){(const char *)narrow, size * sizeof(float)}));
  }
  return NULL;
}

Status recorder_close(Recorder *recorder, Status status) {
  status = status_first(status, audio_close(&recorder->audio));
  if (!status && recorder->is_npy && recorder->position != recorder->form.length) {
    char header[NPY_HEADER_BYTES + 1];
    describe_npy(&recorder->form, recorder->position, header);
    if (pwrite(recorder->writer.descriptor, header, NPY_HEADER_BYTES, 0) != NPY_HEADER_BYTES)
      status = cannot_write(EXIT_FAILED, recorder->writer.output->path);
  }
  status = writer_close(&recorder->writer, status);
  if (!status && recorder->description.path) status = sigmf_describe(&recorder->description, &recorder->form);
  arena_free(&recorder->memory);
  return status;
}
