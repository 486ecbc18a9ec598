#include "io/recordings/audio.h"

#include <dlfcn.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SNDFILE_FUNCTIONS(each)                                                                           \
  each(sf_open_fd) each(sf_close) each(sf_error) each(sf_strerror) each(sf_command) each(sf_format_check) \
      each(sf_readf_double) each(sf_writef_double) each(sf_seek)

struct Audio {
  const char *path;
  SNDFILE *file;
#define DECLARE(name) __typeof__(name) *(name);
  SNDFILE_FUNCTIONS(DECLARE)
};

static bool load(Audio **audio, const char *path) {
  Audio *made = *audio = calloc(1, sizeof **audio);
  if (!made) return false;
  made->path = path;
  void *library = dlopen("libsndfile.so.1", RTLD_NOW);
  bool complete = library;
#define FIND(name) complete = complete && (*(void **)&made->name = dlsym(library, #name));
  SNDFILE_FUNCTIONS(FIND)
  return complete;
}

static Status not_loaded(const Audio *audio) {
  return audio ? FAIL("%s: audio needs libsndfile: %s", audio->path, dlerror()) : FAIL("out of host memory");
}

static int bits_of(int format) {
  switch (format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_FLOAT:
    case SF_FORMAT_DOUBLE:
      return 0;
    case SF_FORMAT_PCM_32:
      return 32;
    case SF_FORMAT_PCM_24:
      return 24;
    default:
      return 16;
  }
}

// Where a WAV file's header says that the samples end, or 0. A program that wrote to a pipe could not know,
// and has left a size near 2^31 or 2^32.
static double claimed_end(int descriptor) {
  enum { FIRST_CHUNK = 12, MOST_CHUNKS = 256, NEAR = 1 << 17 };
  struct {
    char name[4];
    uint32_t size;
  } chunk;
  uint64_t wide_sizes[2] = {0, 0};  // RF64's, of the file and of the samples.
  if (pread(descriptor, &chunk, sizeof chunk, 0) != sizeof chunk ||
      (memcmp(chunk.name, "RIFF", 4) != 0 && memcmp(chunk.name, "RF64", 4) != 0))
    return 0;
  int64_t at = FIRST_CHUNK;
  for (int i = 0; i < MOST_CHUNKS && pread(descriptor, &chunk, sizeof chunk, at) == sizeof chunk; i++) {
    at += sizeof chunk;
    if (memcmp(chunk.name, "ds64", 4) == 0 && pread(descriptor, wide_sizes, sizeof wide_sizes, at) < 0) break;
    bool is_unknown = chunk.size > NEAR && (chunk.size + NEAR) % (1U << 31) < 2 * NEAR;
    if (memcmp(chunk.name, "data", 4) == 0)
      return (double)at + (double)(is_unknown ? wide_sizes[1] : chunk.size);
    at += (int64_t)chunk.size + chunk.size % 2;
  }
  return 0;
}

// libsndfile would take the file for a shorter recording.
static Status check_whole(int descriptor, const char *path) {
  struct stat about;
  double end = claimed_end(descriptor);
  if (fstat(descriptor, &about) != 0 || end <= (double)about.st_size) return NULL;
  return REFUSE("%s: the file is cut short: it has %lld bytes, and its header claims %.0f", path,
                (long long)about.st_size, end);
}

Status audio_open(Audio **audio, int descriptor, const char *path, AudioShape *shape) {
  TRY(check_whole(descriptor, path));
  if (!load(audio, path)) return not_loaded(*audio);
  SF_INFO about = {0};
  if (!((*audio)->file = (*audio)->sf_open_fd(descriptor, SFM_READ, &about, SF_FALSE)))
    return REFUSE("%s: cannot read it as WAV, FLAC, SigMF or .npy: %s", path, (*audio)->sf_strerror(NULL));
  *shape = (AudioShape){about.seekable && about.frames < SF_COUNT_MAX ? about.frames : -1, about.channels,
                        about.samplerate, bits_of(about.format)};
  return NULL;
}

Status audio_create(Audio **audio, int descriptor, const char *path, bool is_flac, const AudioShape *shape) {
  if (!load(audio, path)) return not_loaded(*audio);
  Audio *made = *audio;
  int samples = shape->bits == 16              ? SF_FORMAT_PCM_16
                : shape->bits == 24 || is_flac ? SF_FORMAT_PCM_24
                : shape->bits == 32            ? SF_FORMAT_PCM_32
                                               : SF_FORMAT_FLOAT;
  // Plain WAV ends at 4 GB.
  bool is_large = shape->length < 0 || (double)shape->length * shape->channels * sizeof(float) > 0x1.fp31;
  SF_INFO about = {.samplerate = shape->rate,
                   .channels = shape->channels,
                   .format = (is_flac    ? SF_FORMAT_FLAC
                              : is_large ? SF_FORMAT_RF64
                                         : SF_FORMAT_WAV) |
                             samples};
  if (!made->sf_format_check(&about))
    return REFUSE("cannot write %s: the format does not hold %d channels", path, shape->channels);
  if (!(made->file = made->sf_open_fd(descriptor, SFM_WRITE, &about, SF_FALSE)))
    return REFUSE("cannot write %s: %s", path, made->sf_strerror(NULL));
  made->sf_command(made->file, SFC_RF64_AUTO_DOWNGRADE, NULL, SF_TRUE);
  made->sf_command(made->file, SFC_SET_CLIPPING, NULL, SF_TRUE);
  // That chunk holds the time of day, so no two runs would give the same file.
  made->sf_command(made->file, SFC_SET_ADD_PEAK_CHUNK, NULL, SF_FALSE);
  return NULL;
}

Status audio_close(Audio **audio) {
  Audio *old = *audio;
  Status status =
      old && old->file && old->sf_close(old->file) != 0 ? FAIL("cannot finish %s", old->path) : NULL;
  free(old);
  *audio = NULL;
  return status;
}

Status audio_read(Audio *audio, int64_t count, double *samples, int64_t *got) {
  *got = audio->sf_readf_double(audio->file, samples, count);
  return audio->sf_error(audio->file) ? REFUSE("%s: %s", audio->path, audio->sf_strerror(audio->file)) : NULL;
}

Status audio_seek(Audio *audio, int64_t sample) {
  if (audio->sf_seek(audio->file, sample, SEEK_SET) == sample) return NULL;
  return REFUSE("%s: %s", audio->path, audio->sf_strerror(audio->file));
}

Status audio_write(Audio *audio, int64_t count, const double *samples) {
  if (audio->sf_writef_double(audio->file, samples, count) == count) return NULL;
  return FAIL("cannot write %s: %s", audio->path, audio->sf_strerror(audio->file));
}
