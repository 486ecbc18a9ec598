#include "signal/codes.h"

typedef struct {
  int64_t bytes, first, count, entries, parts;
} Header;

// The arrays follow the header, the widest first.
Codes codes_unpack(const char *packed) {
  const Header *header = (const Header *)packed;
  Codes codes = {header->first, header->count, (int64_t *)(header + 1),
                 .packed = {packed, (size_t)header->bytes}};
  codes.values = (double *)(codes.offsets + codes.count + 1);
  codes.residuals = codes.values + header->entries * header->parts;
  codes.atoms = (int32_t *)(codes.residuals + codes.count);
  codes.iterations = codes.atoms + header->entries;
  codes.converged = (int8_t *)(codes.iterations + codes.count);
  return codes;
}

Status codes_allocate(Arena *arena, int64_t entries, int parts, Codes *codes) {
  size_t signal_bytes = sizeof(int64_t) + sizeof(double) + sizeof(int32_t) + sizeof(int8_t);
  int64_t bytes = (int64_t)(sizeof(Header) + sizeof(int64_t) + codes->count * signal_bytes +
                            entries * (parts * sizeof(double) + sizeof(int32_t)));
  Header *header = arena_allocate(arena, bytes, 1);
  TRY(arena_status(arena));
  *header = (Header){bytes, codes->first, codes->count, entries, parts};
  *codes = codes_unpack((const char *)header);
  return NULL;
}

Status codes_pass(Comm *comm, Arena *arena, int rank, Codes *codes) {
  if (rank == 0) return NULL;
  Span received = {0};
  TRY(comm_pass(comm, arena, codes->packed, comm->rank == rank ? 0 : COMM_NOBODY,
                comm->rank == 0 ? rank : COMM_NOBODY, &received));
  if (comm->rank == 0) *codes = codes_unpack(received.bytes);
  return NULL;
}
