#include "cli/factor.h"

#include "factor/recommend.h"
#include "io/datasets/lists.h"

const Option SOLVER_OPTIONS[] = {
    {"solver", OPTION_CHOICE, FACTOR(settings.solver), NULL, "The method", "als", .choices = SOLVER_NAMES},
    {"iterations", OPTION_INTEGER, FACTOR(settings.iterations), "N",
     "Passes over the ratings (default 15 for als and ccd++, else 30)", .lowest = 1, .highest = 1e6},
    {"inner-iterations", OPTION_INTEGER, FACTOR(settings.inner_iterations), "N",
     "For ccd++: sweeps for each factor (default 1)", .lowest = 1, .highest = 1e6},
    {"learning-rate", OPTION_NUMBER, FACTOR(settings.learning_rate), "RATE",
     "For sgd and dsgd: a fixed step, on ratings of unit spread (default: adaptive)", .lowest = 1e-30,
     .highest = 1e30},
    {"no-bias", OPTION_FLAG, FACTOR(settings.design.no_bias), .help = "Predict by the factors alone"},
    {"penalty", OPTION_CHOICE, FACTOR(settings.design.penalty), NULL,
     "Whether lambda is weighted by rating counts (default weighted)", .choices = PENALTY_NAMES},
    {"implicit", OPTION_FLAG, FACTOR(settings.design.implicit),
     .help = "The values count plays, clicks or purchases"},
    {"alpha", OPTION_NUMBER, FACTOR(settings.design.alpha), "A",
     "Confidence is 1 + A log(1 + value) (default 1)", .lowest = 0, .highest = 1e30},
    {"confidence", OPTION_CHOICE, FACTOR(settings.design.confidence), NULL,
     "With linear, it is 1 + A value (default log)", .choices = CONFIDENCE_NAMES},
    {"precision", OPTION_CHOICE, FACTOR(settings.design.precision), NULL,
     "Of the factors and the arithmetic (default single)", .choices = PRECISION_NAMES},
    {"patience", OPTION_INTEGER, FACTOR(settings.patience), "N",
     "Stop after N iterations without a better held-out error, and keep the best model", .lowest = 1,
     .highest = INFINITY},
    {"top", OPTION_INTEGER, FACTOR(settings.top), "N",
     "Measure the ranking of held-out items at N (default 10 with --implicit)", .lowest = 1,
     .highest = INFINITY},
    {0}};

const Option LIST_OPTIONS[] = {
    {"top", OPTION_INTEGER, FACTOR(settings.top), "N", "The length of each list", "10", .lowest = 1,
     .highest = INFINITY},
    {"items", OPTION_INPUT, FACTOR(items), "FILE", .help = "Show only these items, one on each line"},
    {"exclude", OPTION_INPUT, FACTOR(exclude), "FILE", .help = "Never show these items"},
    {"names", OPTION_INPUT, FACTOR(names), "FILE", .help = "Add titles from a table of items and titles"},
    {0}};

static Status add_files(Arena *arena, const char *path, Texts *files) {
  const char **paths = NULL;
  int count = 0;
  TRY(triples_files(arena, path, &paths, &count));
  files->texts = arena_resize(arena, files->texts, files->count, files->count + count, sizeof *paths);
  TRY(arena_status(arena));
  for (int i = 0; i < count; i++) files->texts[files->count++] = paths[i];
  return NULL;
}

Status factor_open_checkpoint(Call *call) {
  const FactorArguments *arguments = factor_arguments(call);
  const char *inputs[] = {call->operands[0], arguments->test, arguments->test_pairs, arguments->init};
  Texts files = {0};
  for (int i = 0; i < LENGTH(inputs) && arguments->common.checkpoint.path; i++)
    if (inputs[i]) TRY(add_files(&call->memory, inputs[i], &files));
  return call_open_checkpoint(call, &files);
}

Status factor_allow_opencl(Job *job, const Settings *settings) {
  if (settings->solver == SOLVER_ALS || settings->solver == SOLVER_CCD_PLUS)
    job_allow_opencl(job, settings->design.precision);
  else if (job->options.device == DEVICE_OPENCL)
    return REFUSE("OpenCL does not cover --solver %s, only als and ccd++; use one of those, or --device auto",
                  SOLVER_NAMES[settings->solver]);
  return NULL;
}

Status factor_read_ratings(Call *call, const Design *design, const char *path, TimeNeed times,
                           Dataset *ratings) {
  TripleOptions options;
  TRY(call_triple_options(call, design->implicit ? VALUES_COUNTS : VALUES_REQUIRED, times, &options));
  return dataset_read(&call->job->comm, &call->memory, path, &options, ratings, NULL);
}

Status factor_load_model(Call *call, const ModelFile *file, bool with_pairs, double core_seconds,
                         Model *model) {
  *model = file->model;
  job_allow_opencl(call->job, model->design.precision);
  job_expect(call->job, core_seconds);
  if (with_pairs) TRY(model_file_add_pairs(file, &call->job->comm, &call->memory, call_depot(call), model));
  TRY(job_choose_device(call->job, core_seconds));
  TRY(job_need(call->job, model_bytes(&model->design, &model->labels, 2)));
  job_phase(call->job, "load");
  TRY(model_allocate(&call->device_memory, model));
  if (model->labels.row_names.count) TRY(model_file_load(file, &call->job->device, USERS, model));
  return model_file_load(file, &call->job->device, ITEMS, model);
}

static Status find_queries(Call *call, const Model *model, const Names *otherwise, Request *request) {
  const Texts *named = &factor_arguments(call)->named;
  const Names *known = side_names(&model->labels, request->side);
  Names wanted = *otherwise;
  Span *spans = NEW(&call->memory, Span, named->count);
  TRY(arena_status(&call->memory));
  for (int i = 0; i < named->count; i++) spans[i] = span_of(named->texts[i]);
  if (named->count) TRY(names_from_spans(&call->memory, spans, named->count, &wanted));
  int32_t *numbers = NULL;
  TRY(names_match(&call->memory, &wanted, known, &numbers));
  for (int32_t i = 0; i < wanted.count; i++)
    if (numbers[i] >= known->count)
      return REFUSE("%s: the model has no %s \"%s\"", call->operands[0],
                    request->side == USERS ? "user" : "item", name_text(&wanted, i));
  request->numbers = numbers;
  request->count = wanted.count;
  return NULL;
}

static Status find_allowed(Call *call, const Names *items, const int64_t **result) {
  const FactorArguments *arguments = factor_arguments(call);
  Comm *comm = &call->job->comm;
  int64_t *allowed = NEW(&call->memory, int64_t, items->count),
          *excluded = NEW(&call->memory, int64_t, items->count);
  ListTally tally = {0};
  TRY(arena_status(&call->memory));
  if (arguments->items)
    TRY(list_read(comm, arguments->items, arguments->common.encoding, items, allowed, &tally));
  if (arguments->items && !tally.found)
    return REFUSE("%s: none of its lines is an item of the model", arguments->items);
  if (tally.unknown)
    job_say(call->job, "%s: %lld lines name no item of the model", arguments->items,
            (long long)tally.unknown);
  if (arguments->exclude)
    TRY(list_read(comm, arguments->exclude, arguments->common.encoding, items, excluded, &tally));
  if (arguments->exclude)
    job_say(call->job, "%s: %lld of the model's items are excluded, and %lld lines name none",
            arguments->exclude, (long long)tally.found, (long long)tally.unknown);
  for (int32_t i = 0; i < items->count; i++) allowed[i] = (allowed[i] || !arguments->items) && !excluded[i];
  *result = allowed;
  return NULL;
}

Status factor_write_lists(Call *call, const Model *model, Side side, const Names *otherwise) {
  const FactorArguments *arguments = factor_arguments(call);
  const Names *items = &model->labels.column_names;
  Names titles;
  Request request = {side, .top = arguments->settings.top, .include_seen = arguments->include_seen,
                     .titles = arguments->names ? &titles : NULL};
  TRY(find_queries(call, model, otherwise, &request));
  TRY(find_allowed(call, items, &request.allowed));
  if (arguments->names)
    TRY(titles_read(&call->job->comm, &call->memory, arguments->names, arguments->common.encoding, items,
                    &titles));
  return recommend_write(call->job, model, &request, &call->output);
}
