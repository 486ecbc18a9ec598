#include "text/scan.h"

#include "io/checkpoint/records.h"
#include "io/lines/corpus.h"
#include "text/forms.h"

_Static_assert(FEED_MARGIN >= WORD_BYTES_LIMIT + 8 + WORD_PADDING,
               "a batch's last word has to end in its margin");

typedef struct {
  Device *device;
  const TextKernels *kernels;
  Corpus *corpus;
  Arena *table_memory;
  Cut cut;
  CorpusBatch batch;  // That `cut` is about.
  uint8_t *texts[2];  // On a GPU.
  int32_t *host_tokens;
  Scanned *scanned;
  KeptTokens *kept;
  bool is_cutting;
  int64_t turn, bytes_done;
  Progress *progress;
} Scanner;

static Status keep_tokens(Scanner *scanner, int64_t count) {
  KeptTokens *kept = scanner->kept;
  const CorpusBatch *batch = &scanner->batch;
  if (!batch->count) return NULL;
  if (!batch->continues)
    TRY(kept_tokens_start(kept, scanner->corpus->parts[batch->start.part].file, batch->start.offset));
  if (device_is_gpu(scanner->device))
    TRY(device_download(scanner->device, scanner->host_tokens, scanner->cut.tokens, 0,
                        count * sizeof(int32_t)));
  return kept_tokens_append(kept, scanner->host_tokens, count);
}

// By now the batch's text may be on the device alone.
static Status refuse_invalid(Scanner *scanner, int64_t at) {
  SCOPED Arena scratch = {0};
  char *before = NEW(&scratch, char, at);
  TRY(arena_status(&scratch));
  TRY(device_download(scanner->device, before, scanner->cut.text, 0, at));
  return corpus_refuse_invalid(scanner->corpus, &scanner->batch, (Span){before, (size_t)at});
}

// Waits for the cut, repeats it while the table runs out of room, and takes its results.
static Status settle(Scanner *scanner) {
  Cut *cut = &scanner->cut;
  if (!scanner->is_cutting) return NULL;
  scanner->is_cutting = false;
  for (bool overflowed = true; overflowed;) {
    TRY(lexicon_grow(scanner->table_memory, &cut->table, &overflowed));
    if (overflowed) scanner->kernels->cut(scanner->device, cut);
  }
  CutTally tally;
  TRY(device_download(scanner->device, &tally, cut->tally, 0, sizeof tally));
  if (tally.invalid && !scanner->corpus->format.skip_invalid)
    return refuse_invalid(scanner, cut->bytes - (int64_t)tally.first_invalid);
  scanner->scanned->too_long += (int64_t)tally.too_long;
  scanner->scanned->invalid += (int64_t)tally.invalid;
  if (scanner->kept) TRY(keep_tokens(scanner, (int64_t)tally.tokens));
  scanner->kernels->count_words(scanner->device, &cut->table, cut->tokens, (int64_t)tally.tokens);
  return NULL;
}

// While a GPU cuts one batch, the next is copied to it and the one after that is read.
static Status scan_batch(Scanner *scanner) {
  bool is_gpu = device_is_gpu(scanner->device);
  CorpusBatch batch;
  TRY(corpus_next(scanner->corpus, &batch));
  uint8_t *text = scanner->texts[scanner->turn++ % 2];
  if (is_gpu)
    device_upload(scanner->device, text, 0, batch.bytes - FEED_MARGIN, batch.count + 2 * FEED_MARGIN);
  TRY(settle(scanner));
  scanner->batch = batch;
  scanner->cut.text = is_gpu ? text + FEED_MARGIN : (const uint8_t *)batch.bytes;
  scanner->cut.bytes = (int32_t)batch.count;
  scanner->kernels->cut(scanner->device, &scanner->cut);
  scanner->is_cutting = true;
  scanner->bytes_done += batch.count * scanner->corpus->comm->size;
  scanner->progress->total = larger(scanner->progress->total, scanner->bytes_done >> 20);
  progress_update(scanner->progress, scanner->bytes_done >> 20, "");
  return is_gpu ? NULL : settle(scanner);
}

static Status scan_own(void *context, bool *is_done) {
  Scanner *scanner = context;
  if (corpus_has_own(scanner->corpus)) TRY(scan_batch(scanner));
  *is_done = !corpus_has_own(scanner->corpus);
  return NULL;
}

static Status save(void *context, Store *store, Arena *arena, cJSON *notes) {
  Scanner *scanner = context;
  KeptTokens *kept = scanner->kept;
  WordList spellings;
  CorpusRest rest;
  TRY(settle(scanner));
  TRY(lexicon_list(scanner->device, arena, &scanner->cut.table, &spellings));
  TRY(kept_put_spellings(kept, &kept->own, &spellings));
  kept->own.too_long = scanner->scanned->too_long;
  kept->own.invalid = scanner->scanned->invalid;
  json_set_number(notes, "bytes_read", (double)scanner->bytes_done);
  TRY(corpus_rest(scanner->corpus, arena, &rest));
  TRY(records_store(store, arena, "unread", rest.parts, rest.part_count, sizeof *rest.parts));
  TRY(records_store(store, arena, "marks", rest.marks, rest.mark_count, sizeof *rest.marks));
  return kept_tokens_save(kept, store, arena);
}

static Status recall_rest(const Source *source, Arena *arena, CorpusRest *rest) {
  TRY(records_recall(source, arena, "unread", &rest->parts, &rest->part_count, sizeof *rest->parts));
  return records_recall(source, arena, "marks", &rest->marks, &rest->mark_count, sizeof *rest->marks);
}

static Status scan_batches(Scanner *scanner, Checkpoint *checkpoint) {
  if (checkpoint && checkpoint->is_resumed)
    scanner->bytes_done = (int64_t)json_number(checkpoint->notes, "bytes_read");
  progress_skip(scanner->progress, scanner->bytes_done >> 20);
  TRY(work_in_steps(checkpoint, scan_own, save, scanner));
  while (corpus_has_more(scanner->corpus)) {
    TRY(scan_batch(scanner));
    if (checkpoint && corpus_has_more(scanner->corpus)) TRY(checkpoint_step(checkpoint, save, scanner));
  }
  return settle(scanner);
}

Status scan_corpus(Job *job, Arena *host, Arena *device, const CorpusFiles *files,
                   const TextSettings *settings, const Budget *budget, WordTable *table, Scanned *scanned,
                   KeptTokens *kept) {
  SCOPED Arena scratch = {0};
  SCOPED Arena buffers = {.device = &job->device};
  SCOPED_CORPUS Corpus corpus = {0};
  int64_t bytes = budget->text_bytes;
  bool is_gpu = device_is_gpu(&job->device);
  *scanned = (Scanned){0};
  Checkpoint *checkpoint = kept ? kept->shelves.checkpoint : NULL;
  bool is_resumed = checkpoint && checkpoint->is_resumed;
  CorpusRest rest;
  if (is_resumed) TRY(recall_rest(&checkpoint->source, &scratch, &rest));
  TRY(corpus_open(&corpus, &job->comm, files, settings->format, bytes, is_resumed ? &rest : NULL));
  uint8_t *kinds = NULL;
  TRY(character_kinds(&scratch, settings->rule, &kinds));
  Scanner scanner = {&job->device, text_kernels(&job->device), &corpus,
                     device,       .scanned = scanned,         .kept = kept};
  scanner.cut = (Cut){.kinds = device_view(&buffers, kinds, CODE_POINTS, 1),
                      .table = *table,
                      .tokens = NEW(&buffers, int32_t, bytes),
                      .tally = NEW(&buffers, CutTally, 1)};
  for (int i = 0; is_gpu && i < LENGTH(scanner.texts); i++)
    scanner.texts[i] = NEW(&buffers, uint8_t, bytes + 2 * FEED_MARGIN);
  scanner.host_tokens = is_gpu && kept ? NEW(&scratch, int32_t, bytes) : scanner.cut.tokens;
  TRY(arena_status(&scratch));
  TRY(arena_status(&buffers));
  SCOPED_PROGRESS Progress progress = job_progress(job, "words", "MB", files->expected_bytes >> 20);
  scanner.progress = &progress;
  TRY(scan_batches(&scanner, checkpoint));
  *table = scanner.cut.table;
  return lexicon_list(&job->device, host, table, &scanned->spellings);
}
