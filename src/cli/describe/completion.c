// The table that completion.bash looks words up in.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/describe/describe.h"

// Help writes alternatives as a|b|c, and what the user makes up in capitals.
static bool lists_alternatives(const char *text) {
  return text && islower((unsigned char)*text) && text[strcspn(text, "| ")] == '|';
}

static void print_alternatives(const char *text) {
  for (; *text && *text != ' '; text++) putchar(*text == '|' ? ' ' : *text);
}

static void print_values(const Option *option) {
  if (option->choices)
    for (int i = 0; option->choices[i]; i++) printf("%s%s", i ? " " : "", option->choices[i]);
  else if (option->kind == OPTION_FLAG)
    fputs("FLAG", stdout);
  else if (lists_alternatives(option->argument))
    print_alternatives(option->argument);
  else if (option->kind == OPTION_INPUT || strcmp(option->argument, "FILE") == 0)
    fputs("FILE", stdout);
  else if (strcmp(option->argument, "FOLDER") == 0)
    fputs("FOLDER", stdout);
}

static void print_option(const Option *option) {
  printf("      [--%s]='", option->name);
  print_values(option);
  if (option->letter) {
    printf("' [-%c]='", option->letter);
    print_values(option);
  }
  puts("'");
}

static void print_command(const Command *command) {
  printf("    '%s') operands='", command->name);
  if (lists_alternatives(command->syntax.operands))
    print_alternatives(command->syntax.operands);
  else if (command->most_operands)
    fputs("FILE", stdout);
  puts("' takes=(");
  for (int table = 0; table < OPTION_TABLE_LIMIT && command->syntax.tables[table]; table++)
    for (const Option *option = command->syntax.tables[table]; option->name; option++) print_option(option);
  puts("    ) ;;");
}

void print_completion(void) {
  puts("# Bash completion for lode " LODE_VERSION ", made from its command table.\n\n_lode_commands() {");
  for (const Command *const *command = COMMANDS; *command; command++)
    printf("  echo '%s'\n", (*command)->name);
  puts("}\n\n_lode_syntax() {\n  case $1 in");
  for (const Command *const *command = COMMANDS; *command; command++) print_command(*command);
  puts("    *) return 1 ;;\n  esac\n}\n");
}
