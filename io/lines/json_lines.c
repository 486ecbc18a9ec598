#include "io/lines/json_lines.h"

#include <cjson/cJSON.h>
#include <string.h>

#include "core/utf8.h"

enum { PART_BYTES = 64 << 10 };

Status refuse_invalid_text(void) {
  return REFUSE(
      "this is not UTF-8 text; name its encoding with --encoding, or pass over such bytes with "
      "--skip-invalid");
}

static bool is_surrogate(const char *at, const char *end, const char *third_digits) {
  return end - at >= 6 && at[0] == '\\' && at[1] == 'u' && (at[2] | ' ') == 'd' &&
         strchr(third_digits, at[3] | ' ');
}

// cJSON would end a text at \u0000, and refuses half of a surrogate pair. Both are common in crawled text.
static void blank_odd_escapes(char *at, const char *end) {
  for (; at < end && (at = memchr(at, '\\', end - at)); at += 2)
    if (is_surrogate(at, end, "89ab") && is_surrogate(at + 6, end, "cdef"))
      at += 6;
    else if (is_surrogate(at, end, "89abcdef") || (end - at >= 6 && memcmp(at, "\\u0000", 6) == 0))
      memset(at, ' ', 6);
}

static bool is_blank(const char *at, const char *end) { return at + strspn(at, " \t\r") == end; }

static Status extract(const JsonLines *source, char *line, size_t length) {
  if (is_blank(line, line + length)) return NULL;
  size_t valid = utf8_valid_bytes((Span){line, length});
  if (valid < length && !source->skip_invalid) return refuse_invalid_text();
  for (size_t i = valid; i < length; i++)
    if (!line[i]) line[i] = ' ';
  blank_odd_escapes(line, line + length);
  const char *end = NULL;
  cJSON *record = cJSON_ParseWithLengthOpts(line, length, &end, false);
  const cJSON *field = cJSON_GetObjectItemCaseSensitive(record, source->field);
  const char *text = cJSON_IsNull(field) ? "" : cJSON_GetStringValue(field);
  Status status = NULL;
  if (!cJSON_IsObject(record) || !is_blank(end, line + length)) {
    status = REFUSE("the line is not one JSON object, as --field needs");
  } else if (!text) {
    status = REFUSE("the record has no text in a field \"%s\", which --field names", source->field);
  } else {
    memset(line, ' ', length);
    for (size_t i = 0; text[i]; i++)
      if (text[i] != '\n' && text[i] != '\r') line[i] = text[i];
  }
  cJSON_Delete(record);
  return status;
}

Status json_lines_extract(const JsonLines *source, char *text, int64_t length, int64_t *failed_at) {
  Status earliest = NULL;
  int64_t failed = length;
#pragma omp parallel
#pragma omp single
  for (int64_t first = 0, end = 0; first < length; first = end) {
    end = (char *)rawmemchr(text + smaller(first + PART_BYTES, length - 1), '\n') + 1 - text;
#pragma omp task firstprivate(first, end)
    for (int64_t at = first; at < end;) {
      int64_t bytes = (char *)rawmemchr(text + at, '\n') - (text + at);
      Status status = extract(source, text + at, bytes);
      if (status) {
#pragma omp critical
        {
          earliest = at < failed ? status_first(status, earliest) : status_first(earliest, status);
          failed = smaller(failed, at);
        }
      }
      at = status ? end : at + bytes + 1;
    }
  }
  *failed_at = failed;
  return earliest;
}
