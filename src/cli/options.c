#include "cli/options.h"

#include <argp.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "comm/report.h"

enum { OPTION_LIMIT = 64, FIRST_KEY = 256, KEY_HELP = 'h', KEY_VERSION = 'V' };

// A syntax as argp wants it.
typedef struct {
  const Option *options[OPTION_LIMIT];
  struct argp_option entries[OPTION_LIMIT + 3];
  int count;
} Flattened;

static const char *list_choices(Arena *arena, const Option *option, const char *between) {
  const char *list = option->choices[0];
  for (int i = 1; list && option->choices[i]; i++)
    list = arena_format(arena, "%s%s%s", list, between, option->choices[i]);
  return list ? list : "";
}

static void flatten(Arena *arena, const Syntax *syntax, Flattened *flat) {
  *flat = (Flattened){0};
  for (int table = 0; table < OPTION_TABLE_LIMIT && syntax->tables[table]; table++)
    for (const Option *option = syntax->tables[table]; option->name; option++) {
      flat->entries[flat->count] = (struct argp_option){
          .name = option->name,
          .key = option->letter ? option->letter : FIRST_KEY + flat->count,
          .arg = option->choices ? list_choices(arena, option, "|") : option->argument,
          .doc = option->initial ? arena_format(arena, "%s (default %s)", option->help, option->initial)
                                 : option->help,
          .group = table + 1};
      flat->options[flat->count++] = option;
    }
  flat->entries[flat->count] = (struct argp_option){"help", KEY_HELP, .doc = "Show this help", .group = -1};
  flat->entries[flat->count + 1] =
      (struct argp_option){"version", KEY_VERSION, .doc = "Show the version", .group = -1};
}

static const char *dashes(const Option *option) { return option->help ? "--" : ""; }

static Status read_number(const Option *option, const char *text, bool whole, char **end, double *number) {
  *number = strtod(text, end);
  bool ended = *end != text && (**end == '\0' || (**end == ',' && option->kind == OPTION_NUMBERS));
  if (ended && *number >= option->lowest && *number <= option->highest &&
      (!whole || *number == floor(*number)))
    return NULL;
  if (option->highest >= INT32_MAX)
    return REFUSE("%s%s takes a %snumber from %g up, not \"%s\"", dashes(option), option->name,
                  whole ? "whole " : "", option->lowest, text);
  return REFUSE("%s%s takes a %snumber from %g to %g, not \"%s\"", dashes(option), option->name,
                whole ? "whole " : "", option->lowest, option->highest, text);
}

static Status read_numbers(Arena *arena, const Option *option, const char *text, Numbers *list) {
  *list = (Numbers){NEW(arena, double, (int64_t)strlen(text) + 1), 0};
  TRY(arena_status(arena));
  for (char *end = NULL;; text = end + 1) {
    TRY(read_number(option, text, false, &end, &list->numbers[list->count++]));
    if (!*end) return NULL;
  }
}

static Status read_size(const Option *option, const char *text, int64_t *bytes) {
  static const char units[] = "KMGT";
  char *end = NULL;
  double size = strtod(text, &end);
  const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
  if (unit) size = ldexp(size, 10 * (int)(unit - units + 1));
  end += unit != NULL;
  if ((*end && strcasecmp(end, "B") != 0 && strcasecmp(end, "iB") != 0) ||
      !(size >= option->lowest && size < 0x1p62))
    return REFUSE("--%s takes a size from %gM up, such as 512M or 20G, not \"%s\"", option->name,
                  option->lowest / 0x1p20, text);
  *bytes = (int64_t)size;
  return NULL;
}

static Status read_duration(const Option *option, const char *text, double *seconds) {
  static const char units[] = "smhd";
  static const double lengths[] = {1, 60, 3600, 86400};
  char *end = NULL;
  *seconds = strtod(text, &end);
  const char *unit = end != text && *end && !end[1] ? strchr(units, tolower((unsigned char)*end)) : NULL;
  if (!unit || !(*seconds >= 0 && isfinite(*seconds)))
    return REFUSE("--%s takes a time with its unit, such as 0.5s, 90s, 15m or 8h, not \"%s\"", option->name,
                  text);
  *seconds *= lengths[unit - units];
  return NULL;
}

Status texts_append(Arena *arena, Texts *list, const char *text) {
  if ((list->count & (list->count - 1)) == 0)
    list->texts = arena_resize(arena, list->texts, list->count, 2 * list->count + 1, sizeof text);
  TRY(arena_status(arena));
  list->texts[list->count++] = text;
  return NULL;
}

Status option_read(Arena *arena, const Option *option, const char *text, void *values) {
  void *value = (char *)values + option->offset;
  double number = 0;
  char *end = NULL;
  switch (option->kind) {
    case OPTION_FLAG:
      *(bool *)value = true;
      return NULL;
    case OPTION_INTEGER:
      TRY(read_number(option, text, true, &end, &number));
      *(int *)value = (int)fmin(number, INT32_MAX);
      return NULL;
    case OPTION_LONG:
      TRY(read_number(option, text, true, &end, &number));
      // Digits are read again, as a double would round a long seed.
      *(int64_t *)value = strspn(text, "0123456789") == strlen(text) ? (int64_t)strtoull(text, NULL, 10)
                                                                     : (int64_t)fmin(number, 0x1p62);
      return NULL;
    case OPTION_SIZE:
      return read_size(option, text, value);
    case OPTION_DURATION:
      return read_duration(option, text, value);
    case OPTION_NUMBER:
      return read_number(option, text, false, &end, value);
    case OPTION_CHOICE:
      for (int *choice = memset(value, 0, sizeof(int)); option->choices[*choice]; ++*choice)
        if (strcasecmp(text, option->choices[*choice]) == 0) return NULL;
      return REFUSE("%s%s takes one of %s; not \"%s\"", dashes(option), option->name,
                    list_choices(arena, option, ", "), text);
    case OPTION_TEXTS:
      return texts_append(arena, value, text);
    case OPTION_NUMBERS:
      return read_numbers(arena, option, text, value);
    default:
      *(const char **)value = text;
      return NULL;
  }
}

static Status initialize(Arena *arena, const Option *option, void *values) {
  void *value = (char *)values + option->offset;
  if (option->kind == OPTION_INTEGER || option->kind == OPTION_CHOICE) *(int *)value = -1;
  if (option->kind == OPTION_LONG || option->kind == OPTION_SIZE) *(int64_t *)value = -1;
  if (option->kind == OPTION_NUMBER || option->kind == OPTION_DURATION) *(double *)value = NAN;
  return option->initial ? option_read(arena, option, option->initial, values) : NULL;
}

typedef struct {
  Arena *arena;
  Flattened flat;
  void *values;
  Parsed *parsed;
  int understood;  // The arguments before this one.
  Status status;
} Parser;

static error_t take(int key, char *text, struct argp_state *state) {
  Parser *parser = state->input;
  const Option *option = NULL;
  for (int i = 0; i < parser->flat.count; i++)
    if (parser->flat.entries[i].key == key) option = parser->flat.options[i];
  if (!option && key != ARGP_KEY_ARG && key != KEY_HELP && key != KEY_VERSION) return ARGP_ERR_UNKNOWN;
  parser->understood = state->next;
  parser->parsed->wants_help |= key == KEY_HELP;
  parser->parsed->wants_version |= key == KEY_VERSION;
  if (option) parser->status = option_read(parser->arena, option, text, parser->values);
  if (key == ARGP_KEY_ARG) parser->status = texts_append(parser->arena, &parser->parsed->operands, text);
  if (!parser->status && (key == ARGP_KEY_ARG || (option && option->kind == OPTION_INPUT)))
    parser->status = texts_append(parser->arena, &parser->parsed->inputs, text);
  return parser->status ? EINVAL : 0;
}

Status options_parse(Arena *arena, const Syntax *syntax, int argc, char **argv, void *values,
                     Parsed *parsed) {
  *parsed = (Parsed){0};
  Parser parser = {arena, .values = values, .parsed = parsed, .understood = 1};
  flatten(arena, syntax, &parser.flat);
  TRY(arena_status(arena));
  for (int i = 0; i < parser.flat.count; i++) TRY(initialize(arena, parser.flat.options[i], values));
  // argp stays silent, or every rank would complain.
  struct argp argp = {.options = parser.flat.entries, .parser = take};
  if (argp_parse(&argp, argc, argv, ARGP_SILENT | ARGP_IN_ORDER, NULL, &parser) == 0 || parser.status)
    return parser.status;
  return REFUSE("%s is not an option of this command, or lacks its value; see --help",
                argv[smaller(parser.understood, argc - 1)]);
}

Status options_help(const Syntax *syntax, const char *name) {
  SCOPED Arena scratch = {0};
  Flattened flat;
  flatten(&scratch, syntax, &flat);
  TRY(arena_status(&scratch));
  struct argp argp = {.options = flat.entries, .args_doc = syntax->operands, .doc = syntax->summary};
  argp_help(&argp, stdout, ARGP_HELP_SHORT_USAGE | ARGP_HELP_PRE_DOC | ARGP_HELP_LONG, (char *)name);
  printf("\nExample:\n  %s\n", syntax->example);
  return NULL;
}

static cJSON *value_of(const Option *option, const void *value) {
  const Texts *texts = value;
  const Numbers *numbers = value;
  switch (option->kind) {
    case OPTION_FLAG:
      return cJSON_CreateBool(*(const bool *)value);
    case OPTION_INTEGER:
      return *(const int *)value < 0 ? NULL : cJSON_CreateNumber(*(const int *)value);
    case OPTION_LONG:
    case OPTION_SIZE:
      return *(const int64_t *)value < 0 ? NULL : cJSON_CreateNumber((double)*(const int64_t *)value);
    case OPTION_NUMBER:
    case OPTION_DURATION:
      return isnan(*(const double *)value) ? NULL : cJSON_CreateNumber(*(const double *)value);
    case OPTION_CHOICE:
      return *(const int *)value < 0 ? NULL : cJSON_CreateString(option->choices[*(const int *)value]);
    case OPTION_TEXTS:
      return texts->count ? cJSON_CreateStringArray(texts->texts, texts->count) : NULL;
    case OPTION_NUMBERS:
      return numbers->count ? cJSON_CreateDoubleArray(numbers->numbers, numbers->count) : NULL;
    default:
      return *(const char *const *)value ? cJSON_CreateString(*(const char *const *)value) : NULL;
  }
}

enum { KEY_BYTES = 32 };

static const char *key_of(const Option *option, char key[KEY_BYTES]) {
  snprintf(key, KEY_BYTES, "%s", option->name);
  for (char *c = key; (c = strchr(c, '-'));) *c = '_';
  return key;
}

void options_record(const Syntax *syntax, const void *values, cJSON *object) {
  char key[KEY_BYTES];
  for (int table = 0; table < OPTION_TABLE_LIMIT && syntax->tables[table]; table++)
    for (const Option *option = syntax->tables[table]; option->name; option++)
      json_set(object, key_of(option, key), value_of(option, (const char *)values + option->offset));
}

void options_hide_inputs(const Syntax *syntax, cJSON *object) {
  char key[KEY_BYTES];
  for (int table = 0; table < OPTION_TABLE_LIMIT && syntax->tables[table]; table++)
    for (const Option *option = syntax->tables[table]; option->name; option++)
      if (option->kind == OPTION_INPUT && cJSON_HasObjectItem(object, key_of(option, key)))
        json_set(object, key, cJSON_CreateTrue());
}
