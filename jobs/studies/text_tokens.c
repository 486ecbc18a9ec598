// Writes a corpus's tokens for text_pairs to standard output, and the number of words to standard error.
#include <stdio.h>
#include <stdlib.h>

#include "text/vocabulary.h"

int main(int argc, const char **argv) {
  Job job;
  Arena arena = {0};
  CorpusFiles files;
  Vocabulary vocabulary;
  KeptTokens kept;
  TextSettings settings = {.rule = TOKENS_SPACES, .min_count = 5, .max_words = -1, .scratch = P_tmpdir};
  if (job_open(&job) || job_configure(&job, &(JobOptions){DEVICE_CPU}) ||
      corpus_files_list(&job.comm, &arena, argv + 1, argc - 1, false, &files) ||
      vocabulary_count(&job, &arena, &files, &settings, &vocabulary, &kept))
    return 1;
  int32_t *tokens = NEW(&arena, int32_t, kept.round_ends[0] + 1);
  if (!tokens || spool_read(&kept.spool, tokens + 1, 0, kept.spool.size)) return 1;
  int64_t count = 1;
  tokens[0] = DOCUMENT_END;
  for (int64_t i = 1; i <= kept.round_ends[0]; i++)
    count += (tokens[count] = tokens[i] < 0 ? tokens[i] : kept.words[tokens[i]]) != NO_WORD;
  fwrite(tokens, sizeof *tokens, count, stdout);
  fprintf(stderr, "%d\n", vocabulary.words.count);
}
