// What a command is, and what commands share.
#pragma once

#include "cli/options.h"
#include "comm/job.h"
#include "io/checkpoint/checkpoint.h"
#include "io/datasets/triples.h"
#include "io/output.h"

// What the shared option tables set. A command's own options fill a struct that starts with this one.
typedef struct {
  JobOptions job;
  const char *device;
  Numbers launch;
  CheckpointOptions checkpoint;
  const char *output, *report;
  const char *encoding, *separator, *columns;
  const char *words_encoding;
  int date_order;  // Negative if it is not given.
  bool implicit;
  int64_t memory;  // Negative for no limit.
  const char *scratch;
} Arguments;

#define COMMON(member) offsetof(Arguments, member)
#define ENCODING_ROW \
  { "encoding", OPTION_TEXT, COMMON(encoding), "NAME", .help = "Encoding of text input (default UTF-8)" }

typedef struct {
  Job *job;
  const struct Command *command;
  Arguments *arguments;
  const char *const *operands;
  int operand_count;
  Texts inputs;           // The operands, and the other files that options name for reading.
  Output output, report;  // Checked before the command runs.
  Texts written;          // On rank 0: all the files that the command may replace or remove.
  Checkpoint checkpoint;
  bool can_resume;
  Depot depot;  // Has no room until call_open_depot.
  Arena memory, device_memory;
} Call;

typedef struct Command {
  const char *name;
  Syntax syntax;
  int least_operands, most_operands;
  Status (*run)(Call *call);
  size_t arguments_bytes;
} Command;

// Ends in NULL.
extern const Command *const COMMANDS[];
extern const Command factor_train_command, factor_evaluate_command, factor_predict_command,
    factor_recommend_command, factor_similar_command, factor_tune_command, itemsets_mine_command,
    itemsets_rules_command, text_vocab_command, text_cooccur_command, text_embed_command,
    text_neighbors_command, text_analogy_command, text_similarity_command, signal_sample_command,
    signal_recover_command, signal_phase_command, import_command, export_command, info_command,
    generate_command, doctor_command;

// Every command has RUN_OPTIONS.
extern const Option RUN_OPTIONS[], TEXT_OPTIONS[], TABLE_OPTIONS[], COUNT_OPTIONS[], MEMORY_OPTIONS[],
    SCRATCH_OPTIONS[], CHECKPOINT_OPTIONS[];

// Collective, before the command runs. Refuses to write a file twice over, or one that is read: an input, a
// file of a folder of ratings, or the other half of a SigMF pair.
Status call_prepare_outputs(Call *call);
// Collective: the same for more inputs, which the command has found.
Status call_protect_inputs(Call *call, const char *const *inputs, int64_t count);

// For a command with CHECKPOINT_OPTIONS, before it reads anything long or records options of its own.
// `inputs` lists every file that it reads; NULL stands for the call's.
Status call_open_checkpoint(Call *call, const Texts *inputs);

Status call_scratch_folder(const Call *call, const char **folder);
// For a command with MEMORY_OPTIONS and SCRATCH_OPTIONS: lets the ratings that it reads be shelved.
Status call_open_depot(Call *call);
static inline Depot *call_depot(Call *call) { return call->depot.room ? &call->depot : NULL; }

Status call_triple_options(Call *call, ValueNeed values, TimeNeed times, TripleOptions *options);
// Turns --device and --launch into the job's options.
Status arguments_settle_device(Arguments *arguments);

// Refuse an output whose name promises another format.
Status call_check_table(const Call *call);
Status call_check_hdf5(const Call *call);

// Writes the numbers and texts of the report's result as a table of keys and values. With NULL it goes to
// standard output, unless the report does.
Status call_print_result(Call *call, const Output *output);
