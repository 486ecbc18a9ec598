// Matrices as kernels see them. All pointers are device buffers.
#pragma once

#include "core/basics.h"

// A row, or a piece of a row that is too long for one worker.
typedef struct {
  int64_t begin;
  int32_t row;  // From the matrix's first.
  int32_t length;
} Segment;

enum { LENGTH_CLASSES = 32 };

// The rows that are not empty, in the order to hand them out: first the pieces of split rows, row by row,
// each but a row's last `limit` long; then whole rows, longest first.
typedef struct {
  const Segment *segments;
  int32_t count, pieces, limit;
  int32_t at_least[LENGTH_CLASSES];  // The pieces, plus the whole rows of 2^i entries or more.
} Schedule;

// As Sparse in core/sparse.h.
typedef struct {
  int32_t first_row, rows;
  int64_t count;
  const int64_t *offsets;
  const int32_t *indices;
  const float *values;
  const int32_t *row_numbers;  // Unless NULL, row i stands for row_numbers[i], not first_row + i.
  Schedule schedule;
} Matrix;

// `count` vectors of `width` reals, each padded with zeros to `stride`, and a bias for each.
typedef struct {
  int32_t count;
  int width, stride;
  void *values;
  void *biases;
} Vectors;

PORTABLE int64_t row_length(const Matrix *matrix, int32_t row) {
  return matrix->offsets[row + 1] - matrix->offsets[row];
}

// How many of its row's pieces come before this one, and how many there are.
PORTABLE int piece_number(const Matrix *matrix, Segment piece) {
  return (int)((piece.begin - matrix->offsets[piece.row]) / matrix->schedule.limit);
}

PORTABLE int piece_count(const Matrix *matrix, int32_t row) {
  return (int)divide_up(row_length(matrix, row), matrix->schedule.limit);
}
