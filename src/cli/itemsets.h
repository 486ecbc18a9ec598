// What the `itemsets` commands share, with each other and with `import`, `export` and `info`.
#pragma once

#include "cli/command.h"
#include "io/transactions/transactions.h"

// Follows Arguments in the commands that read transactions.
typedef struct {
  Arguments common;
  int layout, bins;
  bool no_header;
} LayoutArguments;

extern const Option LAYOUT_OPTIONS[];
// As TEXT_OPTIONS, with the meaning that --columns has for transactions.
extern const Option TRANSACTION_TEXT_OPTIONS[];

// Whether the options or the file say that the first operand holds transactions. Refuses the options for
// transactions if it does not.
Status call_has_transactions(const Call *call, const char *stored_kind, bool *has);

// What --memory and --scratch say, after call_open_depot.
Allowance call_allowance(const Call *call);

// Reads the first operand.
Status call_read_transactions(Call *call, Arena *arena, bool wants_ids, Transactions *transactions);
// Adds their figures to the result.
Status call_describe_transactions(Call *call, const Transactions *transactions);
