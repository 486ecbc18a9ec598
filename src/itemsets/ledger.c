#include "itemsets/ledger.h"

#include <fcntl.h>
#include <unistd.h>

enum { WORD = sizeof(int32_t), PENDING_WORDS = 64 << 10 };

Status ledger_open(Ledger *ledger, Checkpoint *checkpoint, const char *name, Allowance allowance) {
  *ledger = (Ledger){.spool = spool_make(allowance.scratch, allowance.bytes)};
  if (!checkpoint_is_on(checkpoint)) return NULL;
  const char *path = ledger->journal.path = ledger->journal.draft;
  TRY(checkpoint_journal(checkpoint, name, ledger->journal.draft));
  int descriptor = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
  if (descriptor < 0) return cannot_write(EXIT_FAILED, path);
  ledger->writer = (Writer){&ledger->journal, .descriptor = descriptor};
  ledger->length = lseek(descriptor, 0, SEEK_END) / WORD;
  return NULL;
}

void ledger_close(Ledger *ledger) {
  if (ledger->writer.output) close(ledger->writer.descriptor);
  spool_clear(&ledger->spool);
  words_free(&ledger->pending);
}

Status ledger_flush(Ledger *ledger) {
  Span bytes = {(const char *)ledger->pending.at, ledger->pending.length * WORD};
  ledger->pending.length = 0;
  return ledger->writer.output ? writer_append(&ledger->writer, bytes)
                               : spool_append(&ledger->spool, bytes.bytes, (int64_t)bytes.length);
}

Status ledger_append(Ledger *ledger, const Find *find) {
  words_append(&ledger->pending, find, find_words(find->size));
  TRY(arena_status(&ledger->pending.memory));
  ledger->length += find_words(find->size);
  return ledger->pending.length < PENDING_WORDS ? NULL : ledger_flush(ledger);
}

static Status take(void *context, Find **finds, int64_t count) {
  for (int64_t i = 0; i < count; i++) TRY(ledger_append(context, finds[i]));
  return NULL;
}

Sink ledger_sink(Ledger *ledger) { return (Sink){take, ledger}; }

static Status read_words(const Ledger *ledger, int64_t first, int64_t count, Words *finds) {
  finds->length = 0;
  if (!words_reserve(finds, count)) return arena_status(&finds->memory);
  return ledger->writer.output ? file_read_at(ledger->writer.descriptor, ledger->journal.path, finds->at,
                                              first * WORD, count * WORD)
                               : spool_read(&ledger->spool, finds->at, first * WORD, count * WORD);
}

// A find starts with its size.
Status ledger_read(const Ledger *ledger, int64_t first, int64_t end, int64_t words, Words *finds) {
  words = smaller(words, end - first);
  TRY(read_words(ledger, first, words, finds));
  if (find_words(*finds->at) > words) TRY(read_words(ledger, first, words = find_words(*finds->at), finds));
  while (finds->length < words && finds->length + find_words(finds->at[finds->length]) <= words)
    finds->length += find_words(finds->at[finds->length]);
  return NULL;
}

Status ledger_replay(const Ledger *ledger, int64_t *next, int64_t words, Sink sink) {
  SCOPED_WORDS Words finds = {0};
  if (*next == ledger->length) return NULL;
  TRY(ledger_read(ledger, *next, ledger->length, words, &finds));
  *next += finds.length;
  return finds_hand_over(&finds, sink);
}

Status finds_hand_over(const Words *finds, Sink sink) {
  SCOPED Arena scratch = {0};
  Find **each = NEW(&scratch, Find *, finds->length / find_words(0));
  TRY(arena_status(&scratch));
  int64_t count = 0;
  for (int64_t at = 0; at < finds->length; at += find_words(each[count++]->size))
    each[count] = (Find *)(finds->at + at);
  return sink.take(sink.context, each, count);
}
