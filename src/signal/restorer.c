#include "signal/restorer.h"

#include <omp.h>
#include <unistd.h>

#include "io/depot/scratch.h"

static Status open_original(Restorer *restorer, const char *path) {
  const Form *form = &restorer->problem->form, *other = &restorer->original.form;
  TRY(recording_open(&restorer->original, path, form->channels, form->parts));
  if (other->channels != form->channels || other->parts != form->parts)
    return REFUSE("%s: it has %d %s channels, and the sampled recording has %d %s", path, other->channels,
                  other->parts == 2 ? "complex" : "real", form->channels,
                  form->parts == 2 ? "complex" : "real");
  if (other->length >= 0 && form->length >= 0 && other->length != form->length)
    return REFUSE("%s: it has %lld samples, and the sampled recording has %lld", path,
                  (long long)other->length, (long long)form->length);
  return NULL;
}

static Status open_output(Restorer *restorer, Checkpoint *checkpoint, Output *output) {
  Output *journal = &restorer->journal;
  if (checkpoint_is_on(checkpoint) && is_audio(output->path) && !output->is_direct) {
    *journal = (Output){journal->draft, .is_kept = true};
    TRY(checkpoint_journal(checkpoint, "codes", journal->draft));
    TRY(writer_open(&restorer->waiting, journal));
    TRY(array_open_plain(&restorer->reader, journal->path));
  } else {
    TRY(checkpoint_keep_output(checkpoint, output));
  }
  restorer->writes = true;
  return recorder_open(&restorer->recorder, output, &restorer->problem->form);
}

Status restorer_open(Restorer *restorer, Checkpoint *checkpoint, int64_t first, Output *output,
                     const char *original) {
  const Problem *problem = restorer->problem;
  if (original) TRY(open_original(restorer, original));
  const char *fault = fft_open(&restorer->fft, PRECISION_DOUBLE, spectrum_length(&problem->demodulator));
  if (fault) return FAIL("%s", fault);
  if (output) TRY(open_output(restorer, checkpoint, output));
  if (restorer->waiting.output) *restorer->energies = (Energies){0};
  if (restorer->waiting.output || !first) return NULL;
  restorer->recorder.position = restorer->samples =
      first / problem->form.channels * problem->demodulator.frame;
  return original ? recording_seek(&restorer->original, restorer->samples) : NULL;
}

// A stream's last frame was filled up, so the original may end sooner.
static Status compare_samples(Restorer *restorer, const double *samples, int64_t count, double *original) {
  const Form *form = &restorer->problem->form;
  int64_t got = 0;
  TRY(recording_read(&restorer->original, count, count, original, &got));
  for (int64_t i = 0; i < got * form->channels * form->parts; i++) {
    restorer->energies->reference += original[i] * original[i];
    restorer->energies->error += (original[i] - samples[i]) * (original[i] - samples[i]);
  }
  return NULL;
}

static Status restore_frames(Restorer *restorer, const Codes *codes) {
  SCOPED Arena scratch = {0};
  const Demodulator *demodulator = &restorer->problem->demodulator;
  const Form *form = &restorer->problem->form;
  const int64_t channels = form->channels, width = channels * form->parts, frame = demodulator->frame;
  const int64_t piece = smaller(
      codes->count, larger(1, restorer->piece_bytes / (int64_t)sizeof(double) / frame / width) * channels);
  const int threads = (int)smaller(omp_get_max_threads(), piece);
  double *samples = NEW(&scratch, double, piece *frame * form->parts);
  double *original = restorer->original.array.path ? NEW(&scratch, double, piece *frame * form->parts) : NULL;
  double *rooms = NEW(&scratch, double, threads *synthesis_room(demodulator));
  TRY(arena_status(&scratch));
  for (int64_t first = 0; first < codes->count; first += piece) {
    int64_t signals = smaller(piece, codes->count - first), count = signals / channels * frame;
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < signals; i++) {
      int64_t at = codes->offsets[first + i];
      synthesize(demodulator, &restorer->fft, codes->atoms + at, codes->values + at * form->parts,
                 codes->offsets[first + i + 1] - at,
                 rooms + omp_get_thread_num() * synthesis_room(demodulator),
                 samples + i / channels * frame * width + i % channels * form->parts, width);
    }
    if (form->length >= 0) count = smaller(count, form->length - restorer->samples);
    restorer->samples += count;
    if (restorer->writes) TRY(recorder_write(&restorer->recorder, count, samples));
    if (original) TRY(compare_samples(restorer, samples, count, original));
  }
  return NULL;
}

Status restorer_take(Restorer *restorer, const Codes *codes) {
  if (codes->count == 0) return NULL;
  return restorer->waiting.output ? writer_append(&restorer->waiting, codes->packed)
                                  : restore_frames(restorer, codes);
}

Status restorer_catch_up(Restorer *restorer, bool *is_done) {
  SCOPED Arena scratch = {0};
  int64_t bytes = 0;
  *is_done =
      !restorer->waiting.output || restorer->replayed == lseek(restorer->waiting.descriptor, 0, SEEK_END);
  if (*is_done) return NULL;
  TRY(file_read_at(restorer->reader.descriptor, restorer->journal.path, &bytes, restorer->replayed,
                   sizeof bytes));
  char *packed = NEW(&scratch, char, bytes);
  TRY(arena_status(&scratch));
  TRY(file_read_at(restorer->reader.descriptor, restorer->journal.path, packed, restorer->replayed, bytes));
  restorer->replayed += bytes;
  Codes codes = codes_unpack(packed);
  return restore_frames(restorer, &codes);
}

Status restorer_close(Restorer *restorer, Status status) {
  if (restorer->waiting.output) close(restorer->waiting.descriptor);
  array_close(&restorer->reader);
  if (restorer->writes) status = recorder_close(&restorer->recorder, status);
  fft_close(&restorer->fft);
  recording_close(&restorer->original);
  return status;
}
