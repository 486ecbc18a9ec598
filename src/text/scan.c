#include "text/scan.h"

#include "io/lines/corpus.h"
#include "text/forms.h"

_Static_assert(FEED_MARGIN >= WORD_BYTES_LIMIT + 8 + WORD_PADDING,
               "a batch's last word has to end in its margin");

void kept_tokens_free(KeptTokens *kept) {
  spool_clear(&kept->spool);
  arena_free(&kept->memory);
}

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
} Scanner;

static Status keep_tokens(Scanner *scanner, int64_t count) {
  KeptTokens *kept = scanner->kept;
  int64_t round = scanner->batch.round, bytes = count * (int64_t)sizeof(int32_t);
  if (round == kept->rounds && (round & (round - 1)) == 0)
    kept->round_ends = arena_resize(&kept->memory, kept->round_ends, round, 2 * round + 1, sizeof(int64_t));
  kept->rounds = round + 1;
  TRY(arena_status(&kept->memory));
  if (device_is_gpu(scanner->device))
    TRY(device_download(scanner->device, scanner->host_tokens, scanner->cut.tokens, 0, bytes));
  TRY(spool_append(&kept->spool, scanner->host_tokens, bytes));
  kept->round_ends[round] = kept->spool.size / (int64_t)sizeof(int32_t);
  return NULL;
}

// Waits for the cut, repeats it while the table runs out of room, and takes its results.
static Status settle(Scanner *scanner) {
  Cut *cut = &scanner->cut;
  for (bool overflowed = true; overflowed;) {
    TRY(lexicon_grow(scanner->table_memory, &cut->table, &overflowed));
    if (overflowed) scanner->kernels->cut(scanner->device, cut);
  }
  CutTally tally;
  TRY(device_download(scanner->device, &tally, cut->tally, 0, sizeof tally));
  if (tally.invalid && !scanner->corpus->format.skip_invalid)
    return corpus_refuse_invalid(scanner->corpus, &scanner->batch, cut->bytes - (int64_t)tally.first_invalid);
  scanner->scanned->too_long += (int64_t)tally.too_long;
  scanner->scanned->invalid += (int64_t)tally.invalid;
  if (scanner->kept) TRY(keep_tokens(scanner, (int64_t)tally.tokens));
  scanner->kernels->count_words(scanner->device, &cut->table, cut->tokens, (int64_t)tally.tokens);
  return NULL;
}

// While a GPU cuts one batch, the next is copied to it and the one after that is read.
static Status scan_batches(Scanner *scanner, Progress *progress) {
  Corpus *corpus = scanner->corpus;
  bool is_gpu = device_is_gpu(scanner->device);
  for (int64_t turn = 0, done = 0; !corpus->ended; turn++) {
    CorpusBatch batch;
    TRY(corpus_next(corpus, &batch));
    uint8_t *text = scanner->texts[turn % 2];
    if (is_gpu)
      device_upload(scanner->device, text, 0, batch.bytes - FEED_MARGIN, batch.count + 2 * FEED_MARGIN);
    if (is_gpu && turn > 0) TRY(settle(scanner));
    scanner->batch = batch;
    scanner->cut.text = is_gpu ? text + FEED_MARGIN : (const uint8_t *)batch.bytes;
    scanner->cut.bytes = (int32_t)batch.count;
    scanner->kernels->cut(scanner->device, &scanner->cut);
    if (!is_gpu || corpus->ended) TRY(settle(scanner));
    done += batch.count * corpus->comm->size;
    progress->total = larger(progress->total, done >> 20);
    progress_update(progress, done >> 20, "");
  }
  return NULL;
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
  if (kept) *kept = (KeptTokens){.spool = spool_make(settings->scratch, budget->token_bytes)};
  TRY(corpus_open(&corpus, &job->comm, files, settings->format, bytes));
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
  TRY(scan_batches(&scanner, &progress));
  *table = scanner.cut.table;
  return lexicon_list(&job->device, host, table, &scanned->spellings);
}
