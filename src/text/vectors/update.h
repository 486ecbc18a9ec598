// Adds the vectors of new text to earlier ones, which Random Indexing allows as its vectors are sums.
#pragma once

#include "io/vectors/word_vectors.h"

// Collective. Every rank has all of `earlier`. Replaces `vectors` with the sums, over the words of both.
// They are ordered as a vocabulary is if both have counts; otherwise the new words come last.
Status vectors_add_earlier(Comm *comm, Arena *arena, const WordVectors *earlier, WordVectors *vectors);
