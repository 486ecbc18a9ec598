#include "cli/command.h"
#include "io/dataset.h"

static const Option OPTIONS[] = {
    {"output", OPTION_TEXT, COMMON(output), "FILE", "The HDF5 file to write", .letter = 'o'}, {0}};

static Status run(Call *call) {
  Job *job = call->job;
  TripleOptions options;
  Dataset ratings;
  Sparse earlier;
  TRY(call_check_hdf5(call));
  TRY(call_triple_options(call, call->arguments->implicit ? VALUES_COUNTS : VALUES_REQUIRED, TIMES_OPTIONAL,
                          &options));
  TRY(dataset_read(&job->comm, &call->memory, call->operands[0], &options, &ratings, &earlier));
  job_phase(job, "write");
  TRY(dataset_write_hdf5(&job->comm, &call->output, &ratings, &earlier));
  dataset_record(&ratings, job->report.result);
  return call_print_result(call, NULL);
}

const Command import_command = {"import",
                                {"RATINGS",
                                 "Store ratings as HDF5, so that later runs start faster",
                                 "lode import ratings.csv -o ratings.h5",
                                 {OPTIONS, COUNT_OPTIONS, TEXT_OPTIONS, RUN_OPTIONS}},
                                1,
                                1,
                                run,
                                sizeof(Arguments)};
