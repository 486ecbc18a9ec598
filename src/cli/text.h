// What the commands that read a corpus share.
#pragma once

#include "cli/command.h"
#include "text/count_files.h"

typedef struct {
  Arguments common;
  TextSettings settings;
  Window window;
} TextArguments;

#define TEXT(member) offsetof(TextArguments, member)

extern const Option CORPUS_OPTIONS[], VOCABULARY_OPTIONS[], WINDOW_OPTIONS[];

static inline TextArguments *text_arguments(const Call *call) { return (TextArguments *)call->arguments; }

// Chooses the device, counts the words of the operands and records them in the result. `core_seconds`
// estimates the whole command for each byte of text. `kept` may be NULL.
Status text_count_words(Call *call, double core_seconds, Vocabulary *vocabulary, KeptTokens *kept);

// The command has no more work for its device.
void text_retire_device(Call *call);

// The options that shape the counts, for a stored file. The caller frees them.
cJSON *text_notes(const Call *call);
