#include "io/lines/dates.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "io/lines/numbers.h"

// The parts of a date such as 1/2/2024, 01-02-24 or 1.2.24. Returns the digits of the last, or 0 for other
// text.
static size_t split_short_date(Span text, int parts[3]) {
  size_t at = 0, digits = 0;
  char mark = 0;
  for (int part = 0; part < 3; part++) {
    if (part > 0 && (at == text.length || !strchr("/-.", text.bytes[at]) || (mark && text.bytes[at] != mark)))
      return 0;
    if (part > 0) mark = text.bytes[at++];
    for (digits = parts[part] = 0; at < text.length && is_digit(text.bytes[at]) && digits <= 4;
         at++, digits++)
      parts[part] = 10 * parts[part] + (text.bytes[at] - '0');
    if (part < 2 ? digits < 1 || digits > 2 : digits != 2 && digits != 4) return 0;
  }
  // With dots and a whole year, the day comes first everywhere.
  return mark == '.' && digits == 4 ? 0 : digits;
}

bool date_needs_order(Span text) { return split_short_date(text, (int[3]){0}); }

DateOrder date_only_order(Span text) {
  enum { MONTHS = 12 };
  int parts[3];
  if (split_short_date(text, parts) != 4 || (parts[0] > MONTHS) == (parts[1] > MONTHS)) return DATES_UNSAID;
  return parts[0] > MONTHS ? DATES_DAY_FIRST : DATES_MONTH_FIRST;
}

static const char *parse_any(const char *text, const char *const *formats, int count, struct tm *time) {
  for (int i = 0; i < count; i++) {
    struct tm tried = *time;
    const char *rest = strptime(text, formats[i], &tried);
    // %Y would also take the 01 of 01/02/03.
    if (!rest || tried.tm_year < 1000 - 1900) continue;
    *time = tried;
    return rest;
  }
  return NULL;
}

// As timegm, which takes a lock that all threads would wait for. Years start in March here, so that a leap
// day is their last.
static int64_t utc_seconds(const struct tm *time) {
  enum { MARCH = 2, DAYS_TO_1970 = 719469 };
  int64_t year = time->tm_year + 1900 - (time->tm_mon < MARCH), month = (time->tm_mon + 12 - MARCH) % 12;
  int64_t days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + time->tm_mday;
  return (((days - DAYS_TO_1970) * 24 + time->tm_hour) * 60 + time->tm_min) * 60 + time->tm_sec -
         time->tm_gmtoff;
}

const char *time_parse(Span text, DateOrder order, double *seconds) {
  static const char *const dates[] = {"%Y-%m-%d", "%Y/%m/%d",  "%d.%m.%Y", "%d %b %Y",
                                      "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d-%b-%y"};
  static const char *const short_dates[][5] = {
      [DATES_DAY_FIRST] = {"%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y", "%d.%m.%y"},
      [DATES_MONTH_FIRST] = {"%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y", "%m.%d.%y"}};
  static const char *const clocks[] = {"T%H:%M:%S", "T%H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S",
                                       " %H:%M",    ""};
  static const char *const zones[] = {" %z", " UTC", ""};
  static const char refusal[] = "is neither seconds since 1970 nor an ISO date such as 2024-01-31";
  if (text.length == 0 || text.length > LONGEST_NUMBER) return refusal;
  bool is_iso = text.length >= strlen("2024-01-31") && text.bytes[4] == '-' && text.bytes[7] == '-';
  if (!is_iso && !number_parse(text, true, seconds)) return NULL;
  char copy[LONGEST_NUMBER + 1] = "";
  memcpy(copy, text.bytes, text.length);
  struct tm time = {0};
  const char *rest = parse_any(copy, dates, LENGTH(dates), &time);
  if (!rest && !date_needs_order(text)) return refusal;
  if (!rest && order == DATES_UNSAID)
    return "is ambiguous, as the day or the month may come first; give --date-order dmy or mdy";
  if (!rest && !(rest = parse_any(copy, short_dates[order], LENGTH(*short_dates), &time)))
    return order == DATES_DAY_FIRST ? "is no date with the day first; see --date-order"
                                    : "is no date with the month first; see --date-order";
  if (*rest) rest = parse_any(rest, clocks, LENGTH(clocks), &time);
  bool has_fraction = *rest == '.' && !strpbrk(rest, "eE");
  double fraction = has_fraction ? strtod(rest, (char **)&rest) : 0;
  if (*rest && *parse_any(rest, zones, LENGTH(zones), &time)) return refusal;
  *seconds = (double)utc_seconds(&time) + fraction;
  return NULL;
}
