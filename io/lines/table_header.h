// Finds the header of a file of transactions, whose names may be anything.
#pragma once

#include "io/lines/header.h"
#include "io/transactions/transactions.h"

// Of the transaction's column and the item's.
extern const Heading PAIR_HEADINGS[2];
bool row_names_pair(const Row *row);

// Whether most values below the first row have been in the column before.
bool sample_repeats_values(const Sample *sample, int column);

// Titles and notes have fewer cells than the header below them, or a blank line sets them apart. Returns a
// later row that may as well be the header, or NULL.
const Row *sample_skip_titles(Sample *sample);

// The header, or where there may be none the first row. It becomes the sample's first, unless it is a
// comment.
Status table_header_find(const char *path, Sample *sample, const TransactionOptions *options,
                         const Row **header);
