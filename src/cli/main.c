#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

// How many of the arguments spell the command's name, or 0.
static int words_matched(const char *name, int argc, char **argv) {
  for (int words = 1; words < argc; words++) {
    size_t length = strlen(argv[words]);
    if (strncmp(name, argv[words], length) != 0 || (name[length] != '\0' && name[length] != ' ')) return 0;
    if (name[length] == '\0') return words;
    name += length + 1;
  }
  return 0;
}

static void print_overview(void) {
  puts("Usage: lode COMMAND [OPTION...]\nMines large sparse data on CPUs, GPUs and clusters.\n");
  for (const Command *const *command = COMMANDS; *command; command++)
    printf("  %-18s%s\n", (*command)->name, (*command)->syntax.summary);
  printf("\n`lode COMMAND --help` lists a command's options.\n\nExample:\n  %s\n",
         factor_train_command.syntax.example);
}

static void print_version(void) { puts("lode " LODE_VERSION); }

static Status run_without_command(const Comm *comm, int argc, char **argv) {
  const char *last = argv[argc - 1];
  bool help = strcmp(last, "--help") == 0 || strcmp(last, "-h") == 0 || strcmp(last, "help") == 0;
  if (argc == 1) return REFUSE("name a command; `lode --help` lists them");
  if (!help && strcmp(last, "--version") != 0 && strcmp(last, "-V") != 0)
    return REFUSE("\"%s%s%s\" is not a command; `lode --help` lists them", argv[1], argc > 2 ? " " : "",
                  argc > 2 ? argv[2] : "");
  if (comm->rank == 0) (help ? print_overview : print_version)();
  return NULL;
}

static Status write_report(Job *job, const Command *command, const Output *output) {
  char *json = NULL;
  TRY(report_render(&job->report, command->name, &job->link, job->options.threads, &json));
  Status status = job->comm.rank == 0 ? output_write(output, span_of(json), span_of("\n")) : NULL;
  cJSON_free(json);
  return status;
}

// A run that has stopped early reports too. All ranks have stopped together, so they can go on together.
static Status conclude(Call *call, Status status) {
  Job *job = call->job;
  if (call->checkpoint.has_stopped) {
    status = comm_agree(&job->comm, status);
    job->comm.failed_with = 0;
  } else if (status) {
    return status;
  }
  if (call->can_resume)
    json_set(job->report.result, "resumed", cJSON_CreateBool(call->checkpoint.is_resumed));
  if (status) json_set(job->report.result, "stopped", cJSON_CreateTrue());
  return status_first(status,
                      call->arguments->report ? write_report(job, call->command, &call->report) : NULL);
}

static Status run_parsed(Call *call, const Command *command, const Parsed *parsed) {
  Job *job = call->job;
  Arguments *arguments = call->arguments;
  call->command = command;
  call->operands = parsed->operands.texts;
  call->operand_count = parsed->operands.count;
  call->inputs = parsed->inputs;
  if (call->operand_count < command->least_operands || call->operand_count > command->most_operands)
    return REFUSE("usage: lode %s [OPTION...] %s", command->name,
                  command->syntax.operands ? command->syntax.operands : "");
  if (arguments->checkpoint.path) watch_defer_signals(job->comm.watch);
  TRY(arguments_settle_device(arguments));
  TRY(job_configure(job, &arguments->job));
  TRY(call_prepare_outputs(call));
  options_record(&command->syntax, arguments, job->report.options);
  job_phase(job, "load");
  return conclude(call, command->run(call));
}

static Status run_command(Call *call, const Command *command, int argc, char **argv) {
  Parsed parsed;
  call->arguments = arena_allocate(&call->memory, 1, command->arguments_bytes);
  TRY(arena_status(&call->memory));
  TRY(options_parse(&call->memory, &command->syntax, argc, argv, call->arguments, &parsed));
  if (!parsed.wants_help && !parsed.wants_version) return run_parsed(call, command, &parsed);
  if (call->job->comm.rank != 0) return NULL;
  char name[64];
  snprintf(name, sizeof name, "lode %s", command->name);
  if (parsed.wants_help) return options_help(&command->syntax, name);
  print_version();
  return NULL;
}

static Status run(Call *call, int argc, char **argv) {
  for (const Command *const *command = COMMANDS; *command; command++) {
    int words = words_matched((*command)->name, argc, argv);
    if (words) return run_command(call, *command, argc - words, argv + words);
  }
  return run_without_command(&call->job->comm, argc, argv);
}

int main(int argc, char **argv) {
  // A file-size limit then shows as a failed write, after which the draft is removed.
  signal(SIGXFSZ, SIG_IGN);
  Job job;
  Call call = {.job = &job, .device_memory = {.device = &job.device}};
  Status status = job_open(&job);
  status = comm_agree(&job.comm, status ? status : run(&call, argc, argv));
  watch_conclude(job.comm.watch, status);
  int exit_code = status ? status->exit_code : EXIT_SUCCESS;
  status_free(status);
  checkpoint_close(&call.checkpoint, exit_code == EXIT_SUCCESS);
  depot_close(&call.depot);
  arena_free(&call.device_memory);
  arena_free(&call.memory);
  job_close(&job);
  return exit_code;
}
