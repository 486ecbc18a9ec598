// Runs lode's own main in this process, once for each input. tests/fuzz/run drives it.
//
//   fuzz FILE ARGUMENT... -- [libFuzzer's arguments]
//
// The input is written to FILE, and takes the place of an argument "@". The FILEs "numbers" and "options" go
// straight to those parsers. Without LODE_FUZZ, the one input is standard input.
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/command.h"
#include "core/names.h"
#include "io/decimals.h"
#include "io/lines/numbers.h"
#include "text/forms.h"

enum { MOST_ARGUMENTS = 64, MOST_INPUT_BYTES = 1 << 20, MOST_MAPPED_BYTES = 1 << 30 };

// The linker's --wrap gives these their meaning.
int __real_main(int argc, char **argv), __wrap_main(int argc, char **argv);
__typeof__(mmap) __real_mmap, __wrap_mmap;
__typeof__(character_kinds) __real_character_kinds, __wrap_character_kinds;
int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*test)(const uint8_t *bytes, size_t size));

// libFuzzer passes no context.
static struct {
  const char *file;
  char **arguments;
  int count, exit_code;
} target;

static void require(bool holds) {
  if (!holds) abort();
}

// Arenas map their large blocks, where libFuzzer's own limit does not see them.
void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int descriptor, off_t offset) {
  require(bytes <= MOST_MAPPED_BYTES);
  return __real_mmap(address, bytes, protection, flags, descriptor, offset);
}

// Making this table would take nine tenths of a run. All of a target's runs have one rule.
Status __wrap_character_kinds(Arena *arena, int rule, uint8_t **kinds) {
  static Arena keeper;
  static uint8_t *table;
  if (!table) TRY(__real_character_kinds(&keeper, rule, &table));
  *kinds = table;
  return NULL;
}

static void try_number(Span input, const char *text) {
  double number = 0, again = 0;
  char printed[NUMBER_TEXT_BYTES];
  for (DateOrder order = DATES_UNSAID; order <= DATES_MONTH_FIRST; order++)
    if (!time_parse(input, order, &number)) require(isfinite(number));
  if (!number_parse(input, true, &number)) require(isfinite(number));
  if (number_parse(input, false, &number)) return;
  char *end = NULL;
  require(number == strtod(text, &end) || *end);
  require(!number_parse((Span){printed, (size_t)double_format(number, printed)}, false, &again));
  require(again == number);
}

// Each line is an argument. No command is run, as it could write anywhere.
static void try_options(char *text) {
  char *arguments[MOST_ARGUMENTS + 1] = {"lode"};
  int count = 1;
  while (text && count < MOST_ARGUMENTS) arguments[count++] = strsep(&text, "\n");
  for (const Command *const *command = COMMANDS; *command; command++) {
    SCOPED Arena memory = {0};
    Parsed parsed;
    void *values = arena_allocate(&memory, 1, (*command)->arguments_bytes);
    cJSON *record = cJSON_CreateObject();
    Status status = options_parse(&memory, &(*command)->syntax, count, arguments, values, &parsed);
    if (!status) options_record(&(*command)->syntax, values, record);
    require(!status || status->exit_code == EXIT_BAD_INPUT);
    status_free(status);
    cJSON_Delete(record);
  }
}

static void try_command(Span input, char *text) {
  int descriptor = open(target.file, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  require(write(descriptor, input.bytes, input.length) == (ssize_t)input.length);
  require(ftruncate(descriptor, (off_t)input.length) == 0 && close(descriptor) == 0);
  char *arguments[MOST_ARGUMENTS + 1] = {"lode"};
  for (int i = 0; i < target.count; i++)
    arguments[1 + i] = strcmp(target.arguments[i], "@") == 0 ? text : target.arguments[i];
  target.exit_code = __real_main(1 + target.count, arguments);
  require(target.exit_code == EXIT_SUCCESS || target.exit_code == EXIT_BAD_INPUT);
}

static int try_input(const uint8_t *bytes, size_t size) {
  Span input = {(const char *)bytes, size};
  char *text = strndup(input.bytes, size);
  require(text);
  if (strcmp(target.file, "numbers") == 0)
    try_number(input, text);
  else if (strcmp(target.file, "options") == 0)
    try_options(text);
  else
    try_command(input, text);
  free(text);
  return 0;
}

int __wrap_main(int argc, char **argv) {
  int end = 2;
  while (end < argc && strcmp(argv[end], "--") != 0) end++;
  require(end < argc && end < MOST_ARGUMENTS);
  target.file = argv[1];
  target.arguments = argv + 2;
  target.count = end - 2;
  argv[end] = argv[0];
  if (LODE_FUZZ) return LLVMFuzzerRunDriver(&(int){argc - end}, &(char **){argv + end}, try_input);
  static uint8_t input[MOST_INPUT_BYTES];
  try_input(input, fread(input, 1, sizeof input, stdin));
  return target.exit_code;
}
