#include "itemsets/press.h"

Status press_create(Arena *arena, Printer printer, Press *press) {
  *press = (Press){printer, .line = line_create(arena, printer.path)};
  return arena_status(arena);
}

void press_free(Press *press) {
  line_free(press->line);
  words_free(&press->pieces);
  status_free(press->status);
}

static Status print_run(Press *press, int32_t *run, Walker *walker) {
  const Printer *printer = &press->printer;
  int32_t finds = 0;
  for (int64_t at = RUN_HEADER_WORDS; at < *run; at += find_words(run[at])) {
    Find *find = (Find *)(run + at);
    if (!printer->print(printer->context, find, press->line)) continue;
    line_end(press->line);
    tally_add(&walker->tally, find->size, 0, find->count);
    finds++;
  }
  Span text;
  TRY(line_take(press->line, &text));
  int32_t size = (int32_t)divide_up((int64_t)text.length, sizeof(int32_t));
  int32_t words = RUN_HEADER_WORDS + (int32_t)find_words(size);
  int32_t *printed = finds ? words_extend(&walker->pieces, words) : NULL;
  if (!printed) return NULL;
  memcpy(printed, (int32_t[]){words, 0}, sizeof(int32_t[RUN_HEADER_WORDS]));
  Find *lines = (Find *)(printed + RUN_HEADER_WORDS);
  *lines = (Find){size, (int32_t)text.length, PRINTED, finds, 0};
  if (size) memcpy(lines->items, text.bytes, text.length);
  return NULL;
}

void press_run(Press *press, Walker *walker, int64_t offset) {
  Words *found = &press->pieces;
  if (!press->printer.print || press->status || !walker->pieces.at) return;
  found->length = 0;
  words_append(found, walker->pieces.at + offset, walker->pieces.length - offset);
  walker->pieces.length = offset;
  press->status = arena_status(&found->memory);
  for (int64_t at = 0; at < found->length && !press->status; at += found->at[at])
    if (piece_is_node(found->at + at))
      words_append(&walker->pieces, found->at + at, found->at[at]);
    else
      press->status = print_run(press, found->at + at, walker);
}
