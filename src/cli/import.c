#include "cli/itemsets.h"
#include "io/datasets/dataset.h"

static const Option OPTIONS[] = {
    {"output", OPTION_TEXT, COMMON(output), "FILE", "The HDF5 file to write", .letter = 'o'}, {0}};

static Status import_transactions(Call *call) {
  SCOPED_TRANSACTIONS Transactions transactions = {0};
  TRY(call_open_depot(call));
  TRY(call_read_transactions(call, &call->memory, true, &transactions));
  job_phase(call->job, "write");
  TRY(transactions_write_hdf5(&call->job->comm, call_depot(call), &call->output, &transactions));
  return call_describe_transactions(call, &transactions);
}

static Status import_ratings(Call *call) {
  Job *job = call->job;
  TripleOptions options;
  Dataset ratings;
  Sparse earlier = {0};
  TRY(call_open_depot(call));
  TRY(call_triple_options(call, call->arguments->implicit ? VALUES_COUNTS : VALUES_REQUIRED, TIMES_OPTIONAL,
                          &options));
  TRY(dataset_read(&job->comm, &call->memory, call->operands[0], &options, &ratings, &earlier));
  job_phase(job, "write");
  TRY(dataset_write_hdf5(&job->comm, &call->output, &ratings, &earlier));
  dataset_record(&ratings, job->report.result);
  return NULL;
}

static Status run(Call *call) {
  bool has_transactions = false;
  TRY(call_check_hdf5(call));
  TRY(call_has_transactions(call, "", &has_transactions));
  TRY(has_transactions ? import_transactions(call) : import_ratings(call));
  return call_print_result(call, NULL);
}

const Command import_command = {
    "import",
    {"FILE",
     "Store ratings, or with --layout transactions, as HDF5",
     "lode import ratings.csv -o ratings.h5",
     {OPTIONS, COUNT_OPTIONS, LAYOUT_OPTIONS, TEXT_OPTIONS, MEMORY_OPTIONS, SCRATCH_OPTIONS, RUN_OPTIONS}},
    1,
    1,
    run,
    sizeof(LayoutArguments)};
