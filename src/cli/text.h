// What the commands that read a corpus share.
#pragma once

#include "cli/command.h"
#include "io/vectors/word_vectors.h"
#include "text/count_files.h"

typedef struct {
  Arguments common;
  TextSettings settings;
  Window window;
  bool moves_vectors;  // Between the ranks' devices.
} TextArguments;

#define TEXT(member) offsetof(TextArguments, member)

#define MAX_WORDS_OPTION                                                                          \
  {                                                                                               \
    "max-words", OPTION_LONG, TEXT(settings.max_words), "N", "Keep only the most frequent words", \
        .lowest = 1, .highest = 0x1p62                                                            \
  }

extern const Option CORPUS_OPTIONS[], VOCABULARY_OPTIONS[], WINDOW_OPTIONS[];

static inline TextArguments *text_arguments(const Call *call) { return (TextArguments *)call->arguments; }

// As call_open_checkpoint. `another_input` may be NULL.
Status text_open_checkpoint(Call *call, const char *another_input);

// Fills in the settings that follow from the common arguments.
Status text_complete_settings(Call *call);

// Of a command's main input, and of the files of words beside it.
Encoding text_input_encoding(const Call *call);
Encoding text_words_encoding(const Call *call);
Status text_choose_device(Call *call, double core_seconds);

// What counting the words and the pairs takes on one core, for each byte of text.
double text_pair_seconds(const Call *call);

// Completes the settings, chooses the device, counts the words of the operands and records them in the
// result. `core_seconds` estimates the whole command for each byte of text. `kept` may be NULL.
Status text_count_words(Call *call, double core_seconds, Vocabulary *vocabulary, KeptTokens *kept);

// The command has no more work for its device.
void text_retire_device(Call *call);

// The options that shape the counts, for a stored file. The caller frees them.
cJSON *text_notes(const Call *call);

// As word_vectors_read, and tells the user of words that repeat.
Status text_read_vectors(Call *call, const char *path, Encoding encoding, WordVectors *vectors, cJSON *notes);
