#include "io/lines/table_header.h"

#include <math.h>

#include "io/lines/numbers.h"
#include "io/lines/plain.h"

#define ID_ENDINGS " id no number name code "
const Heading PAIR_HEADINGS[2] = {
    {" transaction trans txn tid order basket invoice receipt cart session bill ticket ", ID_ENDINGS},
    {" item items product sku article stock description itemdescription ", ID_ENDINGS}};

static bool recurs_in_column(const Sample *sample, int column) {
  Span top = row_cell(sample->rows, column);
  for (int i = 1; i < sample->count && top.length; i++)
    if (spans_equal(row_cell(&sample->rows[i], column), top)) return true;
  return false;
}

bool sample_repeats_values(const Sample *sample, int column) {
  int repeats = 0;
  for (int i = 2; i < sample->count; i++) {
    Span text = row_cell(&sample->rows[i], column);
    int j = 1;
    while (j < i && !spans_equal(text, row_cell(&sample->rows[j], column))) j++;
    repeats += j < i && text.length;
  }
  return sample->count > PLAIN_ROWS && 2 * repeats >= sample->count - 1;
}

bool row_names_pair(const Row *row) {
  return header_find(row, PAIR_HEADINGS[0]) != ABSENT && header_find(row, PAIR_HEADINGS[1]) != ABSENT;
}

// The cells that are not empty, and the corner above a data frame's index.
static int names_in(const Row *row) {
  int count = row->filled > 1;
  for (int i = count; i < row->filled; i++) count += row_cell(row, i).length > 0;
  return count;
}

// Whether the first row could be no data, as it has only words that do not come back.
static bool starts_with_names(const Sample *sample) {
  for (int j = 0; j < sample->rows->filled; j++)
    if (is_missing_number(row_cell(sample->rows, j)) || recurs_in_column(sample, j)) return false;
  return sample->count > 1 && !row_has_number(sample->rows);
}

static bool tops_column(const Sample *sample, bool counts_repeats) {
  for (int j = 0; j < sample->rows->filled; j++)
    if (sample_tops_numbers(sample, j) || (counts_repeats && sample_repeats_values(sample, j))) return true;
  return false;
}

// Whether a word of the first row comes back in its column, or is a code like the last row's.
static bool shares_words(const Sample *sample) {
  for (int j = 0; j < sample->rows->filled; j++) {
    Span text = row_cell(sample->rows, j);
    if (!is_number(text) &&
        (recurs_in_column(sample, j) || same_shape(text, row_cell(&sample->rows[sample->count - 1], j))))
      return true;
  }
  return false;
}

const Row *sample_skip_titles(Sample *sample) {
  int wide = 0;
  for (int i = 0; i < sample->count; i++) wide += sample->rows[i].width > 1;
  while (sample->count > 1 && sample->rows->filled == 1 && 2 * wide > sample->count &&
         !is_number(row_cell(sample->rows, 0)))
    sample_drop(sample, 1);
  const Row *first = sample->rows, *rival = NULL;
  for (int most = 0; sample->count > 2 && sample->rows - first < TITLE_ROWS &&
                     !row_names_pair(sample->rows) && !shares_words(sample);) {
    most = (int)larger(most, names_in(sample->rows));
    sample_drop(sample, 1);
    const Row *row = sample->rows;
    bool is_apart = row->follows_blank && !row[1].follows_blank, is_fuller = names_in(row) > most;
    if (!starts_with_names(sample) || shares_words(sample)) continue;
    if (row_names_pair(row) || (is_apart && is_fuller) ||
        ((is_apart || is_fuller) && tops_column(sample, is_fuller)))
      return NULL;
    bool is_near = row - first <= PLAIN_ROWS / 2 && names_in(row) >= most;
    bool is_units = row == first + 1 && sample->count > PLAIN_ROWS && tops_column(sample, false);
    if ((is_apart && is_near) || is_units) rival = row;
  }
  sample_drop(sample, (int)(first - sample->rows));
  return rival;
}

// Numbers and values that come back are data, but rising whole numbers are names, as years are.
static bool starts_with_data(const Sample *sample) {
  const Row *first = sample->rows;
  int numbers = 0, recurring = 0;
  bool are_names = true;
  double last = -1;
  for (int j = 0; j < first->filled; j++) {
    double number = 0;
    if (number_parse(row_cell(first, j), true, &number)) {
      recurring += recurs_in_column(sample, j);
      continue;
    }
    are_names &= number == floor(number) && number > last;
    last = number;
    numbers++;
  }
  return 2 * (recurring + (are_names && !recurring ? 0 : numbers)) > first->filled;
}

Status table_header_find(const char *path, Sample *sample, const TransactionOptions *options,
                         const Row **header) {
  if (listed_has_names(options->columns))
    return (*header = listed_header(sample, options->columns))
               ? NULL
               : listed_refuse(path, sample, options->columns);
  const Row *rival = options->no_header ? NULL : sample_skip_titles(sample), *comment = &sample->commented;
  *header = sample->rows;
  if (options->no_header) return NULL;
  // NumPy writes a header as a comment.
  bool is_data = options->layout == LAYOUT_PAIRS ? row_names_pair(comment) && !row_names_pair(*header)
                                                 : starts_with_data(sample);
  if (is_data && comment->filled && *header == sample->all) {
    *header = comment;
    return NULL;
  }
  if (is_data && options->layout == LAYOUT_TABLE)
    return failure_at_line(
        path, line_at(sample->head.bytes, sample->rows->start),
        REFUSE("this looks like data, and not like a header; give --no-header, or its names in --columns"));
  if (!rival) return NULL;
  return failure_at_line(
      path, line_at(sample->head.bytes, rival->start),
      REFUSE("this line or one above may be the header; give its names in --columns, or --no-header"));
}
