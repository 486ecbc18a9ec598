// The options and the steps that commands share.
#include "cli/command.h"

#include <string.h>

#include "core/names.h"
#include "io/depot/scratch.h"
#include "io/lines/fields.h"
#include "io/table.h"

const Option RUN_OPTIONS[] = {
    {"device", OPTION_TEXT, COMMON(device), "auto|cpu|cuda|opencl",
     "Where to compute; auto takes a GPU if the job repays its start, and opencl:N or cuda:N is one that "
     "`lode doctor` lists",
     .initial = "auto"},
    {"launch", OPTION_NUMBERS, COMMON(launch), "GROUPS,SIZE",
     "Work-groups and their threads, for the GPU kernels that allow a choice; 0 keeps the default",
     .lowest = 0, .highest = 1 << 22},
    {"collectives", OPTION_CHOICE, COMMON(job.collectives), NULL, "How device buffers travel between ranks",
     "auto", .choices = (const char *const[]){"auto", "nccl", "mpi", NULL}},
    {"threads", OPTION_INTEGER, COMMON(job.threads), "N", "Threads of each rank (default: its cores)",
     .lowest = 1, .highest = 1024},
    {"seed", OPTION_LONG, COMMON(job.seed), "N", "Seed of all random numbers", "1", .lowest = 0,
     .highest = 0x1p64},
    {"report", OPTION_TEXT, COMMON(report), "FILE", .help = "Write the options, times and result as JSON"},
    {"quiet", OPTION_FLAG, COMMON(job.quiet), NULL, "Show no progress", .letter = 'q'},
    {0}};

const Option TEXT_OPTIONS[] = {
    ENCODING_ROW,
    {"separator", OPTION_TEXT, COMMON(separator), "C",
     .help = "A character, tab, space or :: (default: detected)"},
    {"columns", OPTION_TEXT, COMMON(columns), "A,B,C",
     .help = "The user's, item's, rating's and time's column, by header name or by number from 1"},
    {"date-order", OPTION_CHOICE, COMMON(date_order), NULL,
     "Whether 01/02/2024 has the day or the month first (default: as the first dates show)",
     .choices = (const char *const[]){"dmy", "mdy", NULL}},
    {0}};

const Option TABLE_OPTIONS[] = {{"output", OPTION_TEXT, COMMON(output), "FILE",
                                 "A .tsv or .csv file (default: standard output)", .letter = 'o'},
                                {0}};

const Option COUNT_OPTIONS[] = {{"implicit", OPTION_FLAG, COMMON(implicit),
                                 .help = "The values are counts: 1 where missing, and repeats add up"},
                                {0}};

const Option MEMORY_OPTIONS[] = {
    {"memory", OPTION_SIZE, COMMON(memory), "SIZE",
     "Working memory of each rank; larger work goes in batches", .lowest = 0x1p20},
    {0}};

const Option SCRATCH_OPTIONS[] = {{"scratch", OPTION_TEXT, COMMON(scratch), "FOLDER",
                                   .help = "For what exceeds --memory (default: TMPDIR, or /tmp)"},
                                  {0}};

Status call_scratch_folder(const Call *call, const char **folder) {
  const char *given = call->arguments->scratch;
  *folder = given ? given : scratch_default_folder();
  return given ? scratch_check_folder(given) : NULL;
}

Status call_open_depot(Call *call) {
  const Arguments *arguments = call->arguments;
  int64_t bytes = arguments->memory > 0 ? arguments->memory : job_host_bytes(call->job);
  call->depot = (Depot){.room = bytes / DEPOT_ENTRY_BYTES};
  TRY(call_scratch_folder(call, &call->depot.folder));
  return comm_reduce_integers(&call->job->comm, &call->depot.room, 1, COMM_MIN);
}

static Status read_separator(const char *text, int *separator) {
  *separator = !text                                                  ? 0
               : strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0 ? '\t'
               : strcmp(text, "space") == 0                           ? ' '
               : strcmp(text, "::") == 0                              ? SEPARATOR_DOUBLE_COLON
               : strlen(text) == 1 && *text > 0 && !strchr("\"\n\r.0123456789", *text) ? *text
                                                                                       : -1;
  return *separator < 0 ? REFUSE("--separator takes one punctuation mark, tab, space or ::, not \"%s\"", text)
                        : NULL;
}

Status call_triple_options(Call *call, ValueNeed values, TimeNeed times, TripleOptions *options) {
  const Arguments *arguments = call->arguments;
  *options = (TripleOptions){
      arguments->encoding,
      arguments->columns,
      .values = values,
      .times = times,
      .date_order = arguments->date_order < 0 ? DATES_UNSAID : DATES_DAY_FIRST + arguments->date_order,
      .depot = call_depot(call)};
  return read_separator(arguments->separator, &options->separator);
}

static bool promises(const char *path, const char *const *extensions, int count) {
  for (int i = 0; i < count; i++)
    if (has_extension(path, extensions[i])) return true;
  return false;
}

Status call_check_table(const Call *call) {
  static const char *const others[] = {".h5", ".h5ad", ".hdf5", ".npy",    ".mtx",
                                       ".gz", ".json", ".xlsx", ".parquet"};
  if (!promises(call->output.path, others, LENGTH(others))) return NULL;
  return REFUSE("cannot write %s: this table is written as .tsv or .csv", call->output.path);
}

Status call_check_hdf5(const Call *call) {
  static const char *const others[] = {".tsv", ".csv", ".txt", ".npy", ".mtx", ".gz", ".json"};
  if (call->output.is_direct) return REFUSE("HDF5 can only be written to a file; name one with -o");
  if (!promises(call->output.path, others, LENGTH(others))) return NULL;
  return REFUSE("cannot write %s: this command writes HDF5 (.h5), which `lode export` converts",
                call->output.path);
}

static void write_member(Line *line, int64_t index, const void *context) {
  const cJSON *member = cJSON_GetArrayItem(context, (int)index);
  if (cJSON_IsArray(member) || cJSON_IsObject(member)) return;
  line_text(line, span_of(member->string));
  if (cJSON_IsNumber(member))
    line_double(line, member->valuedouble);
  else
    line_text(line, span_of(cJSON_IsString(member) ? member->valuestring
                            : cJSON_IsTrue(member) ? "true"
                                                   : "false"));
}

Status call_print_result(Call *call, const Output *output) {
  static const Output standard = {.is_direct = true};
  const char *report = call->arguments->report;
  if (!output) output = &standard;
  if (!output->path && report && (strcmp(report, "-") == 0 || strcmp(report, "/dev/stdout") == 0))
    return NULL;
  const cJSON *result = call->job->report.result;
  Comm *comm = &call->job->comm;
  return table_write(comm, output, "key\tvalue", comm->rank == 0 ? cJSON_GetArraySize(result) : 0,
                     write_member, result);
}
