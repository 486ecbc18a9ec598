#include "cli/command.h"
#include "io/workload.h"

typedef struct {
  int workload;
  int64_t lines, seed;
} Operands;

static const Option OPERANDS[] = {
    {"WORKLOAD", OPTION_CHOICE, offsetof(Operands, workload),
     .choices = (const char *const[]){"train", "test", "baskets", "survey", "corpus", NULL}},
    {"SIZE", OPTION_LONG, offsetof(Operands, lines), .lowest = 0, .highest = 0x1p62},
    {"SEED", OPTION_LONG, offsetof(Operands, seed), .lowest = 0, .highest = 0x1p64}};

static const Option OPTIONS[] = {{"output", OPTION_TEXT, COMMON(output), "FILE",
                                  "The text file to write (default: standard output)", .letter = 'o'},
                                 {0}};

static Status run(Call *call) {
  Operands operands = {.seed = call->job->options.seed};
  for (int i = 0; i < call->operand_count; i++)
    TRY(option_read(&call->memory, &OPERANDS[i], call->operands[i], &operands));
  TRY(call_check_table(call));
  job_phase(call->job, "write");
  if (call->job->comm.rank != 0) return NULL;
  Writer writer = {0};
  TRY(writer_open(&writer, &call->output));
  return writer_close(&writer,
                      workload_write(&writer, (Workload)operands.workload, operands.lines, operands.seed));
}

const Command generate_command = {"generate",
                                  {"train|test|baskets|survey|corpus SIZE [SEED]",
                                   "Write a reference workload of SIZE users or lines",
                                   "lode generate train 480189 -o train.txt",
                                   {OPTIONS, RUN_OPTIONS}},
                                  2,
                                  3,
                                  run,
                                  sizeof(Arguments)};
