// Cuts text into tokens, and numbers and counts the words.
#include <omp.h>

#include "text/builds.h"

// A thread takes a slice at a time, and looks its words up in groups whose slots it has asked for early.
enum { SLICE_BYTES = 32 << 10, GROUP = 64, WINDOW = 64 };

typedef struct {
  const uint8_t *at;
  uint64_t hash;
  int length;
  int32_t *token;
} Pending;

typedef struct {
  WordTable table;
  int32_t *next;
  Pending *pending;
} Cutter;

static inline void add_word(Cutter *cutter, const uint8_t *at, int length) {
  uint64_t hash = table_hash(&cutter->table, at, length);
  __builtin_prefetch(slot_at(&cutter->table, hash));
  *cutter->pending++ = (Pending){at, hash, length, cutter->next++};
}

// Bit i of the result is the given bit of flags[i].
static inline uint64_t gather_bits(const uint8_t flags[WINDOW], int bit) {
  uint64_t bits = 0;
  for (int i = 0; i < WINDOW; i += CELL_BYTES)
    bits |= (load_unaligned(flags + i) >> bit & 0x0101010101010101U) * 0x0102040810204080U >> 56 << i;
  return bits;
}

// Cuts the ASCII at the start of a window by bit masks, without a branch for each byte. Returns how many
// bytes that settles. In ASCII, the letters are either letters and digits or all that is not white.
static inline int cut_ascii(Cutter *cutter, const uint8_t *at, bool has_punctuation) {
  enum { LETTER, BREAK, OTHER };
  uint8_t flags[WINDOW];
  for (int i = 0; i < WINDOW; i++) {
    uint8_t byte = at[i], is_break = (byte == '\n') | (byte == '\r'),
            is_white = is_break | (byte == ' ') | (byte == '\t');
    uint8_t is_letter =
        ((uint8_t)((byte | ' ') - 'a') < 26) | ((uint8_t)(byte - '0') < 10) | (has_punctuation & !is_white);
    flags[i] = (uint8_t)(is_letter << LETTER | is_break << BREAK | ((int8_t)byte <= 0) << OTHER);
  }
  uint64_t letters = gather_bits(flags, LETTER), breaks = gather_bits(flags, BREAK),
           others = gather_bits(flags, OTHER);
  // A word that reaches other characters, or the window's end, may go on.
  uint64_t settling = ~letters & (others - 1) & ~others;
  if (!settling) return 0;
  int last = 63 - __builtin_clzll(settling);
  uint64_t starts = ((letters & ~(letters << 1)) | (breaks & ~(breaks << 1))) & ~(uint64_t)0 >> (63 - last);
  for (; starts; starts &= starts - 1) {
    int start = __builtin_ctzll(starts), length = __builtin_ctzll(~(letters >> start));
    if (length)
      add_word(cutter, at + start, length);
    else
      *cutter->next++ = DOCUMENT_END;
  }
  return last + 1;
}

static const uint8_t *next_start(const uint8_t *kinds, const uint8_t *at, const uint8_t *end) {
  while (at < end && !starts_token(kinds, at)) at++;
  return at;
}

// Asks for the cells of the long words, whose slots have arrived by now.
static void prefetch_cells(const WordTable *table, const Pending *first, const Pending *end) {
  for (const Pending *word = first; word < end; word++) {
    const WordSlot *slot = slot_at(table, word->hash);
    uint64_t is_long = place_length(shared_load(&slot->entry) >> 32) > CELL_BYTES;
    __builtin_prefetch(table->cells + is_long * (shared_load(&slot->head) >> LENGTH_BITS));
  }
}

// A run of breaks may give more than one DOCUMENT_END.
static int64_t cut_slice(const Cut *cut, int64_t first, int32_t *tokens, WordSupply *supply,
                         CutTally *tally) {
  const uint8_t *kinds = cut->kinds, *end = cut->text + smaller(first + SLICE_BYTES, cut->bytes);
  Pending group[GROUP + WINDOW];
  Cutter cutter = {cut->table, tokens, group};
  for (const uint8_t *at = next_start(kinds, cut->text + first, end); at < end; cutter.pending = group) {
    while (cutter.pending < group + GROUP && at < end) {
      int settled = end - at >= WINDOW && (at[0] | at[1]) < 0x80
                        ? cut_ascii(&cutter, at, kinds['.'] == KIND_LETTER)
                        : 0;
      at += settled;
      if (settled) continue;
      Token token = token_at(kinds, at);
      if (is_word(token))
        add_word(&cutter, at, token.length);
      else if (token.kind != KIND_GAP)
        *cutter.next++ = token.kind == KIND_BREAK ? DOCUMENT_END : NO_WORD;
      if (token.kind == KIND_INVALID && !tally->invalid++) tally->first_invalid = cut->text + cut->bytes - at;
      tally->too_long += token.kind == KIND_TOO_LONG;
      at = token.kind == KIND_TOO_LONG ? next_start(kinds, at + token.length, end) : at + token.length;
    }
    prefetch_cells(&cutter.table, group, cutter.pending);
    for (const Pending *word = group; word < cutter.pending; word++)
      *word->token = word_number(&cutter.table, supply, word->at, word->length, word->hash);
  }
  return cutter.next - tokens;
}

void VARIANT(cut_text)(Device *device, const Cut *cut) {
  int64_t slices = divide_up(cut->bytes, SLICE_BYTES);
  int threads = (int)larger(1, smaller(slices, omp_get_max_threads()));
  size_t total = 0, starts_at = workspace_part(&total, (slices + 1) * sizeof(int64_t));
  size_t drafts_at = workspace_part(&total, cut->bytes * sizeof(int32_t));
  char *workspace = device_workspace(device, total);
  if (!workspace) return;
  int64_t *starts = (int64_t *)(workspace + starts_at);
  int32_t *drafts = (int32_t *)(workspace + drafts_at);
  CutTally *sum = cut->tally;
  *sum = (CutTally){0};
  starts[0] = 0;
#pragma omp parallel if (threads > 1)
  {
    // What is left of a supply is lost, so a short text takes little at a time.
    WordSupply supply = {.step = larger(1, smaller(128, 4 * slices / threads))};
    CutTally tally = {0};
#pragma omp for schedule(monotonic : dynamic)
    for (int64_t slice = 0; slice < slices; slice++)
      starts[slice + 1] = cut_slice(cut, slice * SLICE_BYTES, drafts + slice * SLICE_BYTES, &supply, &tally);
#pragma omp critical
    *sum = (CutTally){0, sum->too_long + tally.too_long, sum->invalid + tally.invalid,
                      larger((int64_t)sum->first_invalid, (int64_t)tally.first_invalid)};
#pragma omp single
    for (int64_t slice = 0; slice < slices; slice++) starts[slice + 1] += starts[slice];
#pragma omp for nowait
    for (int64_t slice = 0; slice < slices; slice++)
      memcpy(cut->tokens + starts[slice], drafts + slice * SLICE_BYTES,
             (starts[slice + 1] - starts[slice]) * sizeof *drafts);
  }
  sum->tokens = starts[slices];
}

// Atomic additions would pass the hot words' cache lines from core to core all the time. So each part of the
// tokens is sorted into buckets that share no line of counts, and one thread adds up a bucket.
enum { BUCKETS = 64, LINE_COUNTS = 8, LEAST_PART_TOKENS = 32 << 10 };

static int bucket_of(int32_t token) { return token < 0 ? BUCKETS : token / LINE_COUNTS % BUCKETS; }

static void add_counts(uint64_t *counts, const int32_t *tokens, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    if (tokens[i] >= 0) counts[tokens[i]]++;
}

void VARIANT(count_words)(Device *device, const WordTable *table, const int32_t *tokens, int64_t count) {
  int parts = (int)smaller(omp_get_max_threads(), count / LEAST_PART_TOKENS);
  if (parts <= 2) {
    add_counts(table->counts, tokens, count);
    return;
  }
  typedef int64_t Starts[BUCKETS + 1];
  Starts *starts = device_workspace(device, parts * sizeof(Starts) + count * sizeof *tokens);
  if (!starts) return;
  int32_t *sorted = (int32_t *)(starts + parts);
#pragma omp parallel
  {
#pragma omp for
    for (int part = 0; part < parts; part++) {
      int64_t first = share_start(count, parts, part), end = share_start(count, parts, part + 1);
      Starts cursors = {first};
      for (int64_t i = first; i < end; i++) cursors[bucket_of(tokens[i])]++;
      for (int bucket = 1; bucket <= BUCKETS; bucket++) cursors[bucket] += cursors[bucket - 1];
      for (int64_t i = first; i < end; i++) sorted[--cursors[bucket_of(tokens[i])]] = tokens[i];
      memcpy(starts[part], cursors, sizeof cursors);
    }
#pragma omp for schedule(dynamic) nowait
    for (int bucket = 0; bucket < BUCKETS; bucket++)
      for (int part = 0; part < parts; part++)
        add_counts(table->counts, sorted + starts[part][bucket],
                   starts[part][bucket + 1] - starts[part][bucket]);
  }
}

void VARIANT(rehash_words)(Device *device, const WordTable *table, const WordSlot *old, int64_t old_count) {
#pragma omp parallel for
  for (int64_t i = 0; i < old_count; i++) slot_move(table, old[i]);
}
