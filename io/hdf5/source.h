// Reads an HDF5 file. Each rank opens it for itself and reads its own rows. Nothing in it is trusted.
#pragma once

#include <cjson/cJSON.h>

#include "core/names.h"
#include "io/hdf5/stored.h"

enum { ATTRIBUTE_BYTES = 128 };

typedef struct {
  const char *path;
  int64_t file;
  char kind[ATTRIBUTE_BYTES];  // Empty if lode did not write the file.
  int format;
} Source;

// By its first bytes. Leaves pipes alone.
bool is_hdf5(const char *path);
void hdf5_version(char *text, size_t size);

// Refuses a format newer than LODE_FORMAT, and a file that links to others.
Status source_open(Source *source, const char *path);
void source_close(Source *source);
#define SCOPED_SOURCE __attribute__((cleanup(source_close)))

// Names are paths from the root.
bool source_has(const Source *source, const char *name);
// For a group that may be absent, as may its members.
Status source_check_group(const Source *source, const char *name);
// Leaves `text` empty if there is no such attribute.
void source_attribute(const Source *source, const char *name, const char *attribute,
                      char text[ATTRIBUTE_BYTES]);

// Fills in the slab's type, rows and width. Refuses an array that claims more than the file can hold.
Status source_describe(const Source *source, const char *name, Slab *slab);
// Reads the slab's rows as the slab's type. The array must have the slab's rows and width. Without an arena,
// the slab has room for them.
Status source_read(const Source *source, Arena *arena, const char *name, Slab *slab);
// The same for all of a vector, which has to have `count` numbers.
Status source_read_into(const Source *source, const char *name, StoredType type, void *numbers,
                        int64_t count);
// All of a vector of bytes, however long.
Status source_read_bytes(const Source *source, Arena *arena, const char *name, Span *bytes);
// Refuses a name that is too long, or is not UTF-8.
Status source_names(const Source *source, Arena *arena, const char *name, Names *names);

// Adds the single numbers, texts and booleans in a group to `object`.
void source_scalars(const Source *source, const char *name, cJSON *object);

Status source_damaged(const Source *source, const char *name, const char *cause);
