// Finds that are put aside, one after another. With a checkpoint they lie in one of its journals, where the
// next run finds them, and otherwise in a spool. Places are counted in words.
#pragma once

#include "core/words.h"
#include "io/checkpoint/checkpoint.h"
#include "io/transactions/bundles.h"
#include "itemsets/goal.h"

// May be closed as all zeros.
typedef struct {
  int64_t length;
  Words pending;  // The last finds, which are not written yet.
  Spool spool;
  Output journal;
  Writer writer;  // Open if there is a journal.
} Ledger;

Status ledger_open(Ledger *ledger, Checkpoint *checkpoint, const char *name, Allowance allowance);
void ledger_close(Ledger *ledger);

Status ledger_append(Ledger *ledger, const Find *find);
// Comes before a save, and before the finds are read.
Status ledger_flush(Ledger *ledger);
Sink ledger_sink(Ledger *ledger);

// Fills `finds` with the whole ones in about so many words from `first` on: at least one, and none from `end`
// on.
Status ledger_read(const Ledger *ledger, int64_t first, int64_t end, int64_t words, Words *finds);
// Hands about so many words from `*next` on to the sink, and moves on.
Status ledger_replay(const Ledger *ledger, int64_t *next, int64_t words, Sink sink);

// For finds that lie end to end.
Status finds_hand_over(const Words *finds, Sink sink);
