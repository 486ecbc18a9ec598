// What a device counts for the search.
//
// Items are numbered from the most frequent. A class is the itemsets that start with one path of items. Its
// columns are the items that can extend the path, and its child i adds column i and may go on with the
// columns below i. The columns above i are guards: they only tell whether an itemset is closed or maximal,
// or serve as consequents.
#pragma once

#include "core/backend.h"

// Children `first` to `end` of a class. The path, the extras, and the columns' items and counts follow it.
// The root has no path, and its column i is item i, so it lists no columns.
typedef struct {
  int32_t words;  // Of the node with its lists.
  int32_t width;
  int32_t path_size;
  int32_t extra_size;  // Items that every transaction of the path has.
  int32_t first, end;
  int32_t antecedent_size, antecedent_count;  // 0 unless the class lists the consequents of a rule.
} Node;

PORTABLE const int32_t *node_path(const Node *node) { return (const int32_t *)(node + 1); }
PORTABLE const int32_t *node_extras(const Node *node) { return node_path(node) + node->path_size; }
PORTABLE const int32_t *node_items(const Node *node) { return node_extras(node) + node->extra_size; }
PORTABLE int32_t node_item(const Node *node, int32_t column) {
  return node->path_size ? node_items(node)[column] : column;
}

PORTABLE int32_t node_rarest(const Node *node) {
  int32_t rarest = 0;
  for (int32_t i = 0; i < node->path_size; i++) rarest = (int32_t)larger(rarest, node_path(node)[i]);
  return rarest;
}

enum { ROW_END = INT32_MAX, VECTOR_WORDS = 8, VECTOR_BITS = 64 * VECTOR_WORDS };

// Sparse transactions. A row is its rising columns and then ROW_END, and is known by its place in `entries`.
typedef struct {
  const int32_t *entries;
  const int64_t *starts;  // By column, into `rows`.
  const uint32_t *rows;   // Those that have the column.
} Lists;

// A bit per transaction for each of the first `items` items. `words` is a multiple of VECTOR_WORDS.
typedef struct {
  int32_t items;
  int64_t words;
  const uint64_t *bits;
} Bitmaps;

enum { TILE = 16 };

// Asks how many transactions have a node's path, its child i and its column j, for i from the node's first
// to `end` and j below `reach`. Without guards only j < i has to be answered, and j = i never has.
typedef struct {
  int64_t node;  // In words, into the batch's nodes.
  int64_t cell;  // The answer goes to cells[cell + (i - first) * reach + j].
  // How many units of work the earlier requests make. A request is served either as TILE × TILE tiles of
  // bitmaps, or by scans of lists: one, or for the root one per child.
  int32_t tile, scan;
  int32_t end, reach;
  bool guarded;
} Request;

// Pointers are device buffers. Counts are doubles, which ranks can add through the link.
typedef struct {
  Bitmaps bitmaps;
  Lists lists;
  const int32_t *nodes;
  const Request *requests;
  int32_t count, tiles, scans;
  double *cells;
  int64_t cell_count;
  bool continues;  // The counts are added to the cells, which have those of other transactions.
} Batch;

typedef struct {
  void (*count)(Device *device, const Batch *batch);
} ItemsetKernels;
