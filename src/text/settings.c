#include "text/settings.h"

#include "core/device.h"

// Larger ones gain nothing, and delay the first overlap.
enum {
  MOST_TEXT_BYTES = 16 << 20,
  THREAD_TEXT_BYTES = 1 << 20,
  GPU_ENTRIES = 8 << 20,
  THREAD_ENTRIES = 512 << 10,
  MOST_TABLE_WORDS = 4 << 20
};
// On the host and the device together: a token with its position and its share of the buffers that bring it,
// and an entry in all the buffers that it passes through.
enum { TOKEN_BYTES = 10, ENTRY_BYTES = 64, MOST_BATCH_TOKENS = 1 << 30 };
// A batch is loaded in one go, which must not keep a checkpoint waiting for more than a few seconds.
enum { THREAD_BATCH_TOKENS = 128 << 20 };

Status budget_make(Job *job, const TextSettings *settings, Budget *budget) {
  int64_t memory = settings->memory > 0 ? settings->memory : job_host_bytes(job) / 2;
  if (device_is_gpu(&job->device)) memory = smaller(memory, job_device_bytes(job));
  int64_t threads = job->options.threads;
  bool is_gpu = device_is_gpu(&job->device),
       is_saved = settings->checkpoint && checkpoint_is_on(settings->checkpoint);
  int64_t least[] = {
      memory, is_gpu ? GPU_ENTRIES : threads * THREAD_ENTRIES,
      is_gpu ? MOST_TEXT_BYTES : smaller(MOST_TEXT_BYTES, threads * THREAD_TEXT_BYTES),
      is_saved ? smaller(MOST_BATCH_TOKENS, threads * THREAD_BATCH_TOKENS) : MOST_BATCH_TOKENS};
  TRY(comm_reduce_integers(&job->comm, least, LENGTH(least), COMM_MIN));
  memory = least[0];
  *budget = (Budget){.memory = memory,
                     .text_bytes = smaller(memory / 32, least[2]),
                     .table_words = smaller(memory / 256, MOST_TABLE_WORDS),
                     .token_bytes = memory / 8,
                     .batch_tokens = smaller(memory / 16 * 5 / TOKEN_BYTES, least[3]),
                     .piece_entries = smaller(memory / 4 / ENTRY_BYTES, least[1]),
                     .accumulator_bytes = memory / 4,
                     .run_bytes = memory / 16};
  return NULL;
}
