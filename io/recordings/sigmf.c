#include "io/recordings/sigmf.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "comm/report.h"
#include "io/lines/plain.h"

enum { DESCRIPTION_BYTES_LIMIT = 64 << 20 };

bool is_sigmf(const char *path) {
  return has_extension(path, ".sigmf-meta") || has_extension(path, ".sigmf-data");
}

const char *sigmf_path(Arena *arena, const char *path, bool description) {
  if (has_extension(path, "meta") == description) return path;
  return arena_format(arena, "%.*s%s", (int)(strlen(path) - strlen("meta")), path,
                      description ? "meta" : "data");
}

// Such as ri16_le, cf32_be or cu8.
static bool read_type(const char *text, Element *element) {
  if (!text || (text[0] != 'r' && text[0] != 'c') || !text[1]) return false;
  char *end = NULL;
  long bits = strtol(text + 2, &end, 10);
  *element = (Element){text[1], bits > 0 && bits <= 64 && bits % 8 == 0 ? (int)bits / 8 : 0,
                       text[0] == 'c' ? 2 : 1, strcmp(end, "_be") == 0};
  return element_is_known(*element) &&
         (element->is_big_endian || strcmp(end, "_le") == 0 || (!*end && bits == 8));
}

static double number_or(const cJSON *object, const char *key, double otherwise) {
  return isfinite(json_number(object, key)) ? json_number(object, key) : otherwise;
}

static Status check_number(const char *path, const cJSON *object, const char *key) {
  const cJSON *value = cJSON_GetObjectItem(object, key);
  if (!value || cJSON_IsNull(value) || cJSON_IsNumber(value)) return NULL;
  return REFUSE("%s: %s has to be a number, without quotes", path, key);
}

static Status apply_description(Recording *recording, const char *path, const cJSON *root) {
  Array *array = &recording->array;
  const cJSON *global = cJSON_GetObjectItem(root, "global"),
              *captures = cJSON_GetObjectItem(root, "captures"), *capture = NULL;
  if (!read_type(cJSON_GetStringValue(cJSON_GetObjectItem(global, "core:datatype")), &array->element))
    return REFUSE("%s: core:datatype is missing, or is not one of SigMF's types", path);
  TRY(check_number(path, global, "core:num_channels"));
  TRY(check_number(path, global, "core:sample_rate"));
  TRY(check_number(path, global, "core:trailing_bytes"));
  cJSON_ArrayForEach(capture, captures) {
    TRY(check_number(path, capture, "core:frequency"));
    TRY(check_number(path, capture, "core:header_bytes"));
  }
  double channels = number_or(global, "core:num_channels", 1),
         extra = fabs(number_or(global, "core:trailing_bytes", 0));
  if (channels < 1 || channels > CHANNEL_LIMIT || channels != floor(channels))
    return REFUSE("%s: core:num_channels has to be a whole number from 1 to %d", path, CHANNEL_LIMIT);
  cJSON_ArrayForEach(capture, captures) extra += fabs(number_or(capture, "core:header_bytes", 0));
  if (extra > 0) return REFUSE("%s: samples with header or trailing bytes are not read", path);
  array->dimensions = 2;
  array->columns = (int64_t)channels;
  int64_t bytes = lseek(array->descriptor, 0, SEEK_END),
          sample_bytes = array->columns * array->element.parts * array->element.bytes;
  if (bytes < 0) return REFUSE("%s: the samples have to be in a plain file", array->path);
  array->rows = bytes / larger(1, sample_bytes);
  if (bytes != array->rows * sample_bytes) return REFUSE("%s: the file ends within a sample", array->path);
  double full_scale = array->element.kind == 'f' ? 1 : ldexp(1, 8 * array->element.bytes - 1);
  recording->gain = 1 / full_scale;
  recording->zero = array->element.kind == 'u' ? full_scale : 0;
  recording->form =
      (Form){array->rows,
             (int)channels,
             array->element.parts,
             fmax(0, number_or(global, "core:sample_rate", 0)),
             number_or(cJSON_GetArrayItem(captures, 0), "core:frequency", 0),
             .precision = array->element.bytes == sizeof(double) ? PRECISION_DOUBLE : PRECISION_SINGLE};
  return NULL;
}

Status sigmf_open(Recording *recording, const char *path) {
  SCOPED Arena scratch = {0};
  SCOPED_ARRAY Array file = {0};
  const char *description = sigmf_path(&recording->memory, path, true),
             *samples = sigmf_path(&recording->memory, path, false);
  TRY(arena_status(&recording->memory));
  TRY(array_open_plain(&file, description));
  int64_t bytes = lseek(file.descriptor, 0, SEEK_END);
  if (bytes > DESCRIPTION_BYTES_LIMIT)
    return REFUSE("%s: it is larger than %d MB", description, DESCRIPTION_BYTES_LIMIT >> 20);
  char *text = NEW(&scratch, char, bytes + 1);
  TRY(arena_status(&scratch));
  if (pread(file.descriptor, text, bytes, 0) < 0) return REFUSE("%s: %s", description, strerror(errno));
  TRY(array_open_plain(&recording->array, samples));
  const char *end = text;
  cJSON *root = cJSON_ParseWithOpts(text, &end, false);
  Status status = root ? apply_description(recording, description, root)
                       : failure_at_line(description, line_at(text, end),
                                         REFUSE("this is not JSON in UTF-8, as SigMF requires"));
  cJSON_Delete(root);
  return status;
}

Status sigmf_describe(const Output *output, const Form *form) {
  char type[16];
  snprintf(type, sizeof type, "%cf%d_le", form->parts == 2 ? 'c' : 'r',
           form->precision == PRECISION_DOUBLE ? 64 : 32);
  cJSON *root = cJSON_Parse(
      "{\"global\": {\"core:version\": \"1.2.0\", \"core:recorder\": \"lode\"}, \"captures\": "
      "[{\"core:sample_start\": 0}], \"annotations\": []}");
  cJSON *global = cJSON_GetObjectItem(root, "global");
  json_set(global, "core:datatype", cJSON_CreateString(type));
  json_set_number(global, "core:num_channels", form->channels);
  if (form->rate > 0) json_set_number(global, "core:sample_rate", form->rate);
  if (form->frequency != 0)
    json_set_number(cJSON_GetArrayItem(cJSON_GetObjectItem(root, "captures"), 0), "core:frequency",
                    form->frequency);
  char *text = cJSON_Print(root);
  cJSON_Delete(root);
  if (!text) return FAIL("out of host memory");
  Status status = output_write(output, span_of(text), span_of("\n"));
  cJSON_free(text);
  return status;
}
