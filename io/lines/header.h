// Finds columns by their names in a header, whatever their case, spaces and punctuation.
#pragma once

#include "io/lines/sample.h"

enum { ABSENT = -1, KEY_BYTES = 64 };

// A name's letters and digits, in lower case.
void header_key(Span name, char key[KEY_BYTES]);

// The usual names of a column, as keys with a space on both sides.
typedef struct {
  const char *keys;     // Those before a "|" are preferred to those after it.
  const char *endings;  // What may follow a key, as "id" does in "userid".
} Heading;

// The first of the columns that have the most preferred name, or ABSENT.
int header_find(const Row *header, Heading heading);

// Where the last of a name's words starts that is one of the keys or its plural, as in "ProductNo" or
// "avg_ratings"; or ABSENT.
int header_mention(Span name, const char *keys);

// Takes the next entry off a list such as --columns gives, which is NULL after the last.
Span listed_next(const char **list);
bool listed_is_number(Span entry);
// The column of a name, or of a number from 1, or ABSENT.
int listed_find(const Row *header, Span entry);

// The first row that has all the names in the list, or else the comment that does, or NULL. The row becomes
// the sample's first.
const Row *listed_header(Sample *sample, const char *list);
bool listed_has_names(const char *list);
// For a list that no header answers to.
Status listed_refuse(const char *path, const Sample *sample, const char *list);

// What a reader skips where the header comes again, as in files that were joined. Empty if it could be data.
static inline Span header_line(const Row *header) {
  return (Span){header->start, row_has_number(header) ? 0 : (size_t)(header->end - header->start)};
}

// Finds a header that has a column of words, and beside it one that `other` accepts. It becomes the sample's
// first row. Returns the words' column, or ABSENT.
int header_find_words(Sample *sample, bool other(const Row *header));
