// Options are declared in tables, from which come the parser, --help and the report's "options".
#pragma once

#include <cjson/cJSON.h>

#include "core/arena.h"

// What an option is stored as, and what it holds when it is not given and has no default.
typedef enum {
  OPTION_FLAG,      // bool; false
  OPTION_INTEGER,   // int; -1
  OPTION_LONG,      // int64_t; -1
  OPTION_SIZE,      // int64_t bytes, written as 512M or 20G; -1
  OPTION_NUMBER,    // double; NaN
  OPTION_DURATION,  // double seconds, written as 0.5s, 15m or 8h; NaN
  OPTION_CHOICE,    // int, the place among `choices`; -1
  OPTION_TEXT,      // const char *; NULL
  OPTION_INPUT,     // The same, naming a file that is read.
  OPTION_TEXTS,     // Texts, one each time the option is given.
  OPTION_NUMBERS,   // Numbers, separated by commas.
} OptionKind;

typedef struct {
  const char **texts;
  int count;
} Texts;

// To a list that only this function has added to.
Status texts_append(Arena *arena, Texts *list, const char *text);

typedef struct {
  double *numbers;
  int count;
} Numbers;

typedef struct Option {
  const char *name;  // NULL ends a table.
  OptionKind kind;
  size_t offset;  // In the struct that the tables fill.
  const char *argument, *help;
  const char *initial;  // As a user would write it.
  double lowest, highest;
  const char *const *choices;
  char letter;
} Option;

enum { OPTION_TABLE_LIMIT = 12 };

typedef struct {
  const char *operands, *summary, *example;
  const Option *tables[OPTION_TABLE_LIMIT];
} Syntax;

typedef struct {
  Texts operands;
  Texts inputs;  // The operands and the other files that are read.
  bool wants_help, wants_version;
} Parsed;

// Fills `values`. argv[0] is not read.
Status options_parse(Arena *arena, const Syntax *syntax, int argc, char **argv, void *values, Parsed *parsed);
Status options_help(const Syntax *syntax, const char *name);

// Adds the options that have a value, with underscores for hyphens.
void options_record(const Syntax *syntax, const void *values, cJSON *object);

// Replaces the input files' names in such a record by true.
void options_hide_inputs(const Syntax *syntax, cJSON *object);

// For an operand, with the checks and messages of an option.
Status option_read(Arena *arena, const Option *option, const char *text, void *values);
