// Writes an HDF5 file from all ranks. Every rank makes the same calls, from store_create to store_finish,
// which reports the first failure; the calls after a failure do nothing.
//
// Rank 0 lays the file out and writes its text, which HDF5 cannot write in parallel. Then all ranks write
// their rows of the arrays, which therefore have to stay valid until store_finish.
#pragma once

#include "core/names.h"
#include "io/depot/rack.h"
#include "io/hdf5/stored.h"
#include "io/output.h"

enum { STORE_ARRAY_LIMIT = 32 };

typedef struct {
  const char *name;
  Slab slab;
  const Depot *depot;  // Unless NULL, the slab's values are there, at `place`.
  int64_t place;
} StoreArray;

typedef struct {
  Comm *comm;
  const Output *output;
  int64_t file;
  Status status;
  Arena memory;
  StoreArray arrays[STORE_ARRAY_LIMIT];
  int array_count;
  bool is_shared;  // All ranks have the file open.
} Store;

void store_create(Store *store, Comm *comm, const Output *output);
Status store_finish(Store *store);

// Records a failure of the caller's, and returns whether all is still well.
bool store_check(Store *store, Status status);
// The same for the result of an HDF5 call.
bool store_check_call(Store *store, int64_t result);
// Hands the failure so far to the caller.
Status store_take_failure(Store *store);
// Whether this is the rank that lays the file out, and all is well.
bool store_lays_out(const Store *store);

void store_group(Store *store, const char *name);
void store_array(Store *store, const char *name, Slab slab);
// The same for a vector whose values are an array of a rack.
void store_racked(Store *store, const char *name, Slab slab, const Rack *rack, RackArray array);
// An array of `count` times true, which takes no room in the file.
void store_trues(Store *store, const char *name, int64_t count);
void store_names(Store *store, const char *name, const Names *names);

// A second name for a node.
void store_link(Store *store, const char *name, const char *node);

// Small values, which every rank has. A count of STORE_SCALAR stores one value without dimensions.
// With an `attribute` they become that attribute of node `name`; with NULL, a new dataset.
enum { STORE_SCALAR = -1 };
void store_texts(Store *store, const char *name, const char *attribute, const char *const *texts,
                 int64_t count);
void store_numbers(Store *store, const char *name, const char *attribute, StoredType type,
                   const void *numbers, int64_t count);
