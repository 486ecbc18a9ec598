#include "io/lines/gzip.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { READ_BYTES = 128 << 10, MARK_SPACING = 128 << 10, WITH_HEADER = MAX_WBITS + 16 };
// What zlib's `data_type` says.
enum { SPARE_BITS = 7, IN_LAST_BLOCK = 64, BETWEEN_BLOCKS = 128 };

static const char CUT_OFF[] = "the gzip stream is cut off", DAMAGED[] = "the gzip stream is damaged";

struct Gzip {
  int descriptor;
  // zlib checks a member that it has seen from its start. One that is REJOINED is checked here.
  enum { BETWEEN_MEMBERS, IN_MEMBER, REJOINED, NOT_PACKED, ENDED } state;
  z_stream zlib;
  int64_t packed, unpacked;
  uint32_t checksum, member_bytes;
  GzipMark mark;
  uint8_t input[READ_BYTES];
};

Status gzip_open(Arena *arena, int descriptor, Gzip **gzip) {
  Gzip *made = NEW(arena, Gzip, 1);
  if (!made || inflateInit2(&made->zlib, WITH_HEADER) != Z_OK) {
    close(descriptor);
    return FAIL("out of host memory");
  }
  made->descriptor = descriptor;
  made->zlib.next_in = made->input;
  *gzip = made;
  return NULL;
}

void gzip_close(Gzip *gzip) {
  inflateEnd(&gzip->zlib);
  close(gzip->descriptor);
}

const GzipMark *gzip_mark(const Gzip *gzip) { return &gzip->mark; }

// Has so many bytes at hand afterwards, unless the file ends.
static const char *fetch(Gzip *gzip, unsigned least) {
  z_stream *zlib = &gzip->zlib;
  for (ssize_t got = 1; zlib->avail_in < least && got > 0; zlib->avail_in += got, gzip->packed += got) {
    zlib->next_in = memmove(gzip->input, zlib->next_in, zlib->avail_in);
    if ((got = read(gzip->descriptor, gzip->input + zlib->avail_in, READ_BYTES - zlib->avail_in)) < 0)
      return strerror(errno);
  }
  return NULL;
}

static void consume(z_stream *zlib, void *bytes, unsigned count) {
  memcpy(bytes, zlib->next_in, count);
  zlib->next_in += count;
  zlib->avail_in -= count;
}

const char *gzip_seek(Gzip *gzip, const GzipMark *mark) {
  z_stream *zlib = &gzip->zlib;
  uint8_t shared = 0;
  if ((gzip->packed = lseek(gzip->descriptor, mark->packed - 1, SEEK_SET)) < 0) return strerror(errno);
  const char *fault = fetch(gzip, 1);
  if (fault || !zlib->avail_in) return fault ? fault : CUT_OFF;
  consume(zlib, &shared, 1);
  inflateReset2(zlib, -MAX_WBITS);
  inflatePrime(zlib, (int)mark->spare_bits, shared >> (8 - mark->spare_bits));
  inflateSetDictionary(zlib, mark->window, mark->window_bytes);
  gzip->state = REJOINED;
  gzip->unpacked = mark->unpacked;
  gzip->checksum = mark->checksum;
  gzip->member_bytes = mark->member_bytes;
  gzip->mark = *mark;
  return NULL;
}

// As in gunzip, whatever follows the last member is passed over.
static const char *begin_member(Gzip *gzip) {
  z_stream *zlib = &gzip->zlib;
  const char *fault = fetch(gzip, 2);
  bool is_packed = zlib->avail_in >= 2 && memcmp(zlib->next_in, "\x1f\x8b", 2) == 0;
  gzip->state = is_packed ? IN_MEMBER : gzip->packed == zlib->avail_in ? NOT_PACKED : ENDED;
  gzip->member_bytes = 0;
  inflateReset2(zlib, WITH_HEADER);
  return fault;
}

static const char *check_trailer(Gzip *gzip) {
  uint32_t trailer[2];
  const char *fault = fetch(gzip, sizeof trailer);
  if (fault || gzip->zlib.avail_in < sizeof trailer) return fault ? fault : CUT_OFF;
  consume(&gzip->zlib, trailer, sizeof trailer);
  return trailer[0] == gzip->checksum && trailer[1] == gzip->member_bytes ? NULL : DAMAGED;
}

static void set_mark(Gzip *gzip) {
  GzipMark *mark = &gzip->mark;
  mark->packed = gzip->packed - gzip->zlib.avail_in;
  mark->unpacked = gzip->unpacked;
  mark->checksum = gzip->checksum;
  mark->member_bytes = gzip->member_bytes;
  mark->spare_bits = gzip->zlib.data_type & SPARE_BITS;
  inflateGetDictionary(&gzip->zlib, mark->window, &mark->window_bytes);
}

static const char *unpack(Gzip *gzip) {
  z_stream *zlib = &gzip->zlib;
  const uint8_t *start = zlib->next_out;
  bool is_rejoined = gzip->state == REJOINED;
  const char *fault = fetch(gzip, 1);
  if (fault) return fault;
  int code = inflate(zlib, Z_BLOCK);
  uint32_t count = (uint32_t)(zlib->next_out - start);
  gzip->checksum = (uint32_t)(is_rejoined ? crc32(gzip->checksum, start, count) : zlib->adler);
  gzip->member_bytes += count;
  gzip->unpacked += count;
  if (code == Z_STREAM_END) {
    gzip->state = BETWEEN_MEMBERS;
    return is_rejoined ? check_trailer(gzip) : NULL;
  }
  if (code == Z_BUF_ERROR && !zlib->avail_in) return CUT_OFF;
  if (code != Z_OK && code != Z_BUF_ERROR) return DAMAGED;
  if ((zlib->data_type & (BETWEEN_BLOCKS | IN_LAST_BLOCK)) == BETWEEN_BLOCKS &&
      gzip->unpacked >= gzip->mark.unpacked + MARK_SPACING)
    set_mark(gzip);
  return NULL;
}

static const char *copy(Gzip *gzip) {
  z_stream *zlib = &gzip->zlib;
  ssize_t count = smaller(zlib->avail_in, zlib->avail_out);
  if (count)
    consume(zlib, zlib->next_out, count);
  else if ((count = read(gzip->descriptor, zlib->next_out, zlib->avail_out)) < 0)
    return strerror(errno);
  if (!count) gzip->state = ENDED;
  zlib->next_out += count;
  zlib->avail_out -= count;
  return NULL;
}

const char *gzip_read(Gzip *gzip, char *bytes, int64_t wanted, int64_t *got) {
  const char *fault = NULL;
  gzip->zlib.next_out = (uint8_t *)bytes;
  gzip->zlib.avail_out = (unsigned)wanted;
  while (gzip->zlib.avail_out && gzip->state != ENDED && !fault)
    fault = (gzip->state == BETWEEN_MEMBERS ? begin_member : gzip->state == NOT_PACKED ? copy : unpack)(gzip);
  *got = wanted - gzip->zlib.avail_out;
  return fault;
}
