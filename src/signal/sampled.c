#include "signal/sampled.h"

#include <math.h>

#include "io/hdf5/anndata_write.h"
#include "signal/delays.h"

enum {
  BATCH_BYTES = 4 << 20,
  FRAME_SAMPLES_LIMIT = 1 << 28,
  LEAST_CHUNK_NUMBERS = 1 << 10,
  CHUNK_NUMBERS = 1 << 16
};

typedef struct {
  Job *job;
  Recording *recording;
  const Demodulator *demodulator;
  int64_t batch;  // Frames.
  Store *store;   // Or else,
  Recorder *stream;
} Sampling;

static void store_measurements(const Sampling *sampling, bool are_first, const double *measurements,
                               int64_t signals) {
  const Form *form = &sampling->recording->form;
  Growing rows = {stored_real(form->precision), form->parts == 2, .width = sampling->demodulator->rate};
  // Chunks are no larger than the first batch, so that a small file stays small.
  int64_t chunk =
      larger(divide_up(LEAST_CHUNK_NUMBERS, rows.width), smaller(signals, CHUNK_NUMBERS / rows.width));
  if (are_first) growing_create(sampling->store, MEASUREMENTS_DATASET, rows, chunk);
  rows.type = STORED_DOUBLE;
  growing_append(sampling->store, MEASUREMENTS_DATASET, rows, measurements, signals);
}

static Status sample_frames(const Sampling *sampling) {
  SCOPED Arena scratch = {0};
  const Demodulator *demodulator = sampling->demodulator;
  Recording *recording = sampling->recording;
  const Form *form = &recording->form;
  const int64_t frame = demodulator->frame, width = (int64_t)form->channels * form->parts;
  double *samples = NEW(&scratch, double, sampling->batch *frame *width);
  double *measurements = NEW(&scratch, double, sampling->batch * demodulator->rate * width);
  Delays *delays = NEW(&scratch, Delays, 1);
  TRY(arena_status(&scratch));
  SCOPED_PROGRESS Progress progress = job_progress(sampling->job, "sample", "samples", form->length);
  for (int64_t got = frame; got > 0 && got % frame == 0;) {
    TRY(recording_read(recording, frame, sampling->batch * frame, samples, &got));
    double arrived = clock_seconds();
    int64_t frames = divide_up(got, frame), signals = frames * form->channels;
    memset(samples + got * width, 0, (frames * frame - got) * width * sizeof(double));
#pragma omp parallel for if (signals * frame > 1 << 16)
    for (int64_t signal = 0; signal < signals; signal++)
      demodulate(demodulator,
                 samples + signal / form->channels * frame * width + signal % form->channels * form->parts,
                 width, measurements + signal * demodulator->rate * form->parts);
    if (sampling->stream) TRY(recorder_write(sampling->stream, signals, measurements));
    if (sampling->store && signals)
      store_measurements(sampling, recording->position == got, measurements, signals);
    if (sampling->store && sampling->store->status) return NULL;
    if (frames) delays_add(delays, clock_seconds() - arrived, frames);
    if (form->length > 0) progress_update(&progress, recording->position, "");
  }
  if (recording->position == 0 && sampling->store)
    return REFUSE("%s: there are no samples in it", recording->array.path);
  cJSON *result = sampling->job->report.result;
  json_set_number(result, "samples", (double)recording->position);
  json_set_number(result, "channels", form->channels);
  json_set_number(result, "frames", (double)delays->frames);
  json_set_number(result, "signals", (double)delays->frames * form->channels);
  if (recording->is_raw) delays_report(delays, sampling->job);
  return NULL;
}

static void store_description(const Sampling *sampling) {
  SCOPED Arena scratch = {0};
  Store *store = sampling->store;
  const Form *form = &sampling->recording->form;
  const Demodulator *demodulator = sampling->demodulator;
  int32_t *chips = NEW(&scratch, int32_t, demodulator->frame);
  if (!store_check(store, arena_status(&scratch))) return;
  for (int32_t t = 0; t < demodulator->frame; t++) chips[t] = (int32_t)demodulator->chips[t];
  store_numbers(store, "chips", NULL, STORED_INT32, chips, demodulator->frame);
  store_texts(store, "/", "lode_kind", &(const char *){SAMPLES_KIND}, STORE_SCALAR);
  store_numbers(store, "/", "lode_format", STORED_INT64, &(int64_t){LODE_FORMAT}, STORE_SCALAR);
  cJSON *notes = cJSON_CreateObject();
  json_set_number(notes, "frame", demodulator->frame);
  json_set_number(notes, "rate", demodulator->rate);
  json_set_number(notes, "samples", (double)sampling->recording->position);
  json_set_number(notes, "channels", form->channels);
  json_set_number(notes, "sample_rate", form->rate);
  json_set_number(notes, "frequency", form->frequency);
  json_set_number(notes, "bits", form->bits);
  json_set_number(notes, "is_matrix", form->is_matrix);
  json_set_number(notes, "is_channel_major", form->is_channel_major);
  store_group(store, "uns");
  if (store_check(store, notes ? NULL : FAIL("out of host memory"))) anndata_write_notes(store, notes);
  cJSON_Delete(notes);
}

Status sample_recording(Job *job, Recording *recording, const Demodulator *demodulator, const Output *output,
                        int64_t memory_limit) {
  const Form *form = &recording->form;
  if ((int64_t)form->channels * demodulator->frame > FRAME_SAMPLES_LIMIT)
    return REFUSE("%s: it has %d channels, and a frame has at most %d samples in all channels",
                  recording->array.path, form->channels, FRAME_SAMPLES_LIMIT);
  int64_t bytes = memory_limit < 0 ? BATCH_BYTES : smaller(BATCH_BYTES, memory_limit / 2);
  Sampling sampling = {job, recording, demodulator,
                       .batch = larger(1, bytes / (int64_t)sizeof(double) / demodulator->frame /
                                              form->channels / form->parts)};
  if (is_raw(output->path) || output->is_direct) {
    Recorder stream;
    sampling.stream = &stream;
    Status status = recorder_open(&stream, output,
                                  &(Form){.length = -1, .channels = demodulator->rate, .parts = form->parts});
    return recorder_close(&stream, status ? status : sample_frames(&sampling));
  }
  Comm alone = {.size = 1};
  Store store;
  store_create(sampling.store = &store, &alone, output);
  if (store_check(&store, sample_frames(&sampling))) store_description(&sampling);
  return store_finish(&store);
}

// -1 unless the note is a whole number from 0 to `highest`.
static int64_t whole_note(const cJSON *notes, const char *key, double highest) {
  double number = json_number(notes, key);
  return number >= 0 && number <= highest && number == floor(number) ? (int64_t)number : -1;
}

Status sampled_describe(Arena *arena, const Array *measurements, Demodulator *demodulator, Form *form) {
  const Source *source = &measurements->source;
  cJSON *notes = cJSON_CreateObject();
  source_scalars(source, "uns", notes);
  int64_t frame = whole_note(notes, "frame", FRAME_LIMIT), rate = whole_note(notes, "rate", (double)frame);
  *form = (Form){whole_note(notes, "samples", 0x1p53),
                 (int)whole_note(notes, "channels", CHANNEL_LIMIT),
                 measurements->element.parts,
                 json_number(notes, "sample_rate"),
                 json_number(notes, "frequency"),
                 element_precision(measurements->element),
                 (int)whole_note(notes, "bits", 32),
                 whole_note(notes, "is_matrix", 1) == 1,
                 whole_note(notes, "is_channel_major", 1) == 1};
  cJSON_Delete(notes);
  if (frame < 1 || rate != measurements->columns || form->length < 1 || form->channels < 1 ||
      !isfinite(form->rate + form->frequency) || measurements->rows % form->channels ||
      divide_up(form->length, frame) != measurements->rows / form->channels)
    return source_damaged(source, "uns", "does not describe the measurements");
  Slab stored = {STORED_INT32, .rows = frame, .count = frame};
  TRY(source_read(source, arena, "chips", &stored));
  int8_t *chips = NEW(arena, int8_t, frame);
  TRY(arena_status(arena));
  for (int64_t t = 0; t < frame; t++) {
    int32_t chip = ((const int32_t *)stored.values)[t];
    if (chip != 1 && chip != -1) return source_damaged(source, "chips", "has a value other than 1 and -1");
    chips[t] = (int8_t)chip;
  }
  *demodulator =
      (Demodulator){(int32_t)frame, (int32_t)rate, demodulator->basis, form->parts, .chips = chips};
  return NULL;
}
