// The options and the opening of a checkpoint, for the commands that can resume.
#include <math.h>

#include "cli/command.h"

const Option CHECKPOINT_OPTIONS[] = {{"checkpoint", OPTION_TEXT, COMMON(checkpoint.path), "FILE",
                                      .help = "Save the work here as it goes, and resume from here"},
                                     {"checkpoint-every", OPTION_DURATION, COMMON(checkpoint.every), "T",
                                      .help = "Time between saves, such as 90s or 8h (default 15m)"},
                                     {"time-limit", OPTION_DURATION, COMMON(checkpoint.time_limit), "T",
                                      .help = "Save and exit with status 75 before this time is up"},
                                     {0}};

// These say how the work is done, and leave its result alone.
static const char *const INCIDENTAL[] = {"device",     "collectives",      "threads",   "launch",
                                         "memory",     "scratch",          "report",    "quiet",
                                         "checkpoint", "checkpoint_every", "time_limit"};

// An input is known by its contents, so its name may change.
static cJSON *decisive_options(const Call *call) {
  cJSON *options = cJSON_Duplicate(call->job->report.options, true);
  for (int i = 0; i < LENGTH(INCIDENTAL); i++)
    cJSON_DeleteItemFromObjectCaseSensitive(options, INCIDENTAL[i]);
  options_hide_inputs(&call->command->syntax, options);
  return options;
}

Status call_open_checkpoint(Call *call, const Texts *inputs) {
  const CheckpointOptions *options = &call->arguments->checkpoint;
  if (!options->path && !isnan(options->time_limit)) return REFUSE("--time-limit needs --checkpoint");
  if (!options->path && !isnan(options->every)) return REFUSE("--checkpoint-every needs --checkpoint");
  if (!inputs) inputs = &call->inputs;
  Subject subject = {call->command->name, decisive_options(call), inputs->texts, inputs->count};
  TRY(checkpoint_open(&call->checkpoint, call->job, options, &subject, &call->output));
  call->can_resume = true;
  return NULL;
}
