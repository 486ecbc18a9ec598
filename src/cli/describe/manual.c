// The manual page, up to the sections in manual.roff.
#include <stdio.h>

#include "cli/command.h"
#include "cli/describe/describe.h"

// Keeps roff from taking text for a request, and from setting dashes and quotes that a shell would not
// accept.
static void print_text(const char *text) {
  static const char *const escapes[] = {
      ['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['`'] = "\\(ga", ['"'] = "\\(dq", ['|'] = "|\\:"};
  if (*text == '.') fputs("\\&", stdout);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++)
    if (*c < LENGTH(escapes) && escapes[*c])
      fputs(escapes[*c], stdout);
    else
      putchar(*c);
}

static void print_between(const char *before, const char *text, const char *after) {
  fputs(before, stdout);
  print_text(text);
  fputs(after, stdout);
}

static void print_options(const Option *table) {
  for (const Option *option = table; option->name; option++) {
    puts(".TP");
    if (option->letter) printf("\\fB\\-%c\\fR, ", option->letter);
    print_between("\\fB\\-\\-", option->name, "\\fR");
    for (int i = 0; option->choices && option->choices[i]; i++)
      print_between(i ? "|\\:" : "=", option->choices[i], "");
    if (!option->choices && option->argument) print_between("=\\fI", option->argument, "\\fR");
    print_between("\n", option->help, "");
    if (option->initial) print_between(" (default ", option->initial, ")");
    puts(".");
  }
}

static void print_command(const Command *command) {
  const Syntax *syntax = &command->syntax;
  printf(".SS \"lode %s\"\n\\fBlode %s\\fR [\\fIOPTION\\fR...]", command->name, command->name);
  if (syntax->operands) print_between(" \\fI", syntax->operands, "\\fR");
  print_between("\n.PP\n", syntax->summary, ".\n");
  for (int table = 0; table < OPTION_TABLE_LIMIT && syntax->tables[table]; table++)
    if (syntax->tables[table] != RUN_OPTIONS) print_options(syntax->tables[table]);
  print_between(".PP\nExample:\n.RS\n", syntax->example, "\n.RE\n");
}

void print_manual(void) {
  puts(
      ".\\\" -*- coding: UTF-8 -*-\n"
      ".TH LODE 1 \"\" \"lode " LODE_VERSION
      "\" \"User Commands\"\n.nh\n.ad l\n"
      ".SH NAME\nlode \\- mine large sparse data on CPUs, GPUs and clusters\n"
      ".SH SYNOPSIS\n\\fBlode\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...] [\\fIOPERAND\\fR...]\n"
      ".SH DESCRIPTION\n\\fICOMMAND\\fR is one of these, and is the same on one rank or many:");
  for (const Command *const *command = COMMANDS; *command; command++) {
    printf(".TP 18\n.B %s\n", (*command)->name);
    print_between("", (*command)->syntax.summary, ".\n");
  }
  puts(".SH OPTIONS\nEvery command takes \\fB\\-\\-help\\fR, \\fB\\-\\-version\\fR and these:");
  print_options(RUN_OPTIONS);
  puts(".SH COMMANDS");
  for (const Command *const *command = COMMANDS; *command; command++) print_command(*command);
}
