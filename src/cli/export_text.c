#include "cli/export.h"
#include "cli/text.h"
#include "text/vectors/stored_counts.h"

enum { PIECE_PAIRS = 1 << 20 };

static Status read_words(Call *call, const Source *source, Vocabulary *vocabulary) {
  TRY(call_check_table(call));
  TRY(stored_vocabulary_read(source, &call->memory, vocabulary));
  json_set_number(call->job->report.result, "words", vocabulary->words.count);
  job_phase(call->job, "write");
  return NULL;
}

Status export_vocabulary(Call *call, const Source *source) {
  Vocabulary vocabulary;
  if (has_extension(call->output.path, ".bin") || has_extension(call->output.path, ".vec"))
    return REFUSE("cannot write %s: a vocabulary is written as .tsv, .csv or GloVe's .txt",
                  call->output.path);
  TRY(read_words(call, source, &vocabulary));
  return vocabulary_write(&call->job->comm, &call->output, &vocabulary, NULL);
}

// As in GloVe, .txt is the words that go with the records of .bin.
Status export_cooccurrence(Call *call, const Source *source) {
  Vocabulary vocabulary;
  if (has_extension(call->output.path, ".txt")) return export_vocabulary(call, source);
  if (has_extension(call->output.path, ".vec"))
    return REFUSE("cannot write %s: these are counts, which `lode text embed` turns into vectors",
                  call->output.path);
  TRY(read_words(call, source, &vocabulary));
  Slab pairs = {0};
  TRY(source_describe(source, "X/indices", &pairs));
  json_set_number(call->job->report.result, "pairs", (double)pairs.rows);
  Comm *comm = &call->job->comm;
  PairFile file;
  Status status = pair_file_open(&file, comm, &call->checkpoint, &call->output, &vocabulary, NULL);
  if (!status)
    status = stored_pairs_read(comm, source, vocabulary.words.count, PIECE_PAIRS, pair_file_append, &file);
  return pair_file_close(&file, status);
}

Status export_vectors(Call *call) {
  WordVectors vectors = {0};
  TRY(word_vectors_check(&call->output));
  if (call->job->comm.rank != 0) return NULL;
  cJSON *notes = cJSON_CreateObject();
  Status status = notes
                      ? text_read_vectors(call, call->operands[0], text_input_encoding(call), &vectors, notes)
                      : FAIL("out of host memory");
  if (!status) {
    json_set_number(call->job->report.result, "words", vectors.count);
    json_set_number(call->job->report.result, "dimensions", vectors.width);
    status = word_vectors_write(&(Comm){.size = 1}, &call->output, &vectors, notes);
  }
  cJSON_Delete(notes);
  return status;
}
