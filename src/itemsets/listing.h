// Writes itemsets or rules as they come, as a table or as HDF5. One rank does it alone.
#pragma once

#include "core/words.h"
#include "core/worker.h"
#include "io/hdf5/anndata_read.h"
#include "io/hdf5/anndata_write.h"
#include "io/hdf5/growing.h"
#include "io/table.h"
#include "itemsets/goal.h"

typedef enum {
  COLUMN_ANTECEDENT,
  COLUMN_CONSEQUENT,
  COLUMN_COUNT,
  COLUMN_SUPPORT,
  COLUMN_CONFIDENCE,
  COLUMN_LIFT,
  COLUMN_LEVERAGE,
  COLUMN_CONVICTION,
} RuleColumn;

// For the columns from the count on. Itemsets have the count and the support.
double find_measure(const Find *find, RuleColumn column, int32_t transactions);

typedef struct {
  const Names *names;
  int32_t transactions;
  bool has_rules;

  bool is_stored;
  Comm alone;
  Table table;
  Store store;
  // Printed finds are written behind the search.
  Worker scribe;
  Words text;
  size_t text_bytes;
  Find **finds;  // The batch at hand.
  int64_t rows, entries;
} Listing;

// listing_close follows whatever the outcome. `notes` go into an HDF5 file.
Status listing_open(Listing *listing, const Output *output);
Status listing_close(Listing *listing, const cJSON *notes, Status status);

// Waits until the file has all that was delivered. The listing need not be open.
Status listing_flush(Listing *listing);

// Adds a find's cells. Any thread may, and the listing need not be open.
void listing_print(const Listing *listing, const Find *find, Line *line);
// A batch is all printed finds, or has none.
Sink listing_sink(Listing *listing);

// Writes stored itemsets as the table that `mine` would have written.
Status listing_export(const Source *source, const Output *output, int64_t *itemsets);
