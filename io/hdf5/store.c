#include "io/hdf5/store.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/hdf5/handles.h"

bool store_check(Store *store, Status status) {
  store->status = status_first(store->status, status);
  return !store->status;
}

bool store_check_call(Store *store, int64_t result) {
  if (result >= 0) return !store->status;
  char cause[256];
  last_failure(cause, sizeof cause);
  return store_check(store, FAIL("cannot write %s: %s", store->output->path, cause));
}

Status store_take_failure(Store *store) {
  Status status = store->status;
  store->status = NULL;
  return status;
}

bool store_lays_out(const Store *store) { return store->comm->rank == 0 && !store->status; }

void store_create(Store *store, Comm *comm, const Output *output) {
  *store = (Store){.comm = comm, .output = output, .file = -1};
  if (output->is_direct) store_check(store, REFUSE("HDF5 can only be written to a file; name one with -o"));
  HANDLE access = access_properties();
  if (store_lays_out(store))
    store_check_call(store, store->file = H5Fcreate(output->draft, H5F_ACC_EXCL, H5P_DEFAULT, access));
}

void store_group(Store *store, const char *name) {
  if (!store_lays_out(store)) return;
  HANDLE group = H5Gcreate2(store->file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  store_check_call(store, group);
}

static hid_t space_of(int64_t count, int64_t width) {
  return count == STORE_SCALAR ? H5Screate(H5S_SCALAR)
                               : H5Screate_simple(width ? 2 : 1, (hsize_t[]){count, width}, NULL);
}

static void write_whole(Store *store, const char *name, const char *attribute, hid_t type, const void *values,
                        int64_t count) {
  HANDLE space = space_of(count, 0);
  HANDLE node = attribute ? H5Acreate_by_name(store->file, name, attribute, type, space, H5P_DEFAULT,
                                              H5P_DEFAULT, H5P_DEFAULT)
                          : H5Dcreate2(store->file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  if (store_check_call(store, node) && count != 0)
    store_check_call(store, attribute ? H5Awrite(node, type, values)
                                      : H5Dwrite(node, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
}

void store_texts(Store *store, const char *name, const char *attribute, const char *const *texts,
                 int64_t count) {
  if (!store_lays_out(store)) return;
  HANDLE type = text_type();
  write_whole(store, name, attribute, type, texts, count);
}

void store_numbers(Store *store, const char *name, const char *attribute, StoredType type,
                   const void *numbers, int64_t count) {
  if (!store_lays_out(store)) return;
  HANDLE stored = memory_type(type);
  write_whole(store, name, attribute, stored, numbers, count);
}

void store_names(Store *store, const char *name, const Names *names) {
  if (!store_lays_out(store)) return;
  SCOPED Arena scratch = {0};
  const char **texts = NEW(&scratch, const char *, names->count);
  if (!store_check(store, arena_status(&scratch))) return;
  for (int32_t i = 0; i < names->count; i++) texts[i] = name_text(names, i);
  store_texts(store, name, NULL, texts, names->count);
}

void store_trues(Store *store, const char *name, int64_t count) {
  if (!store_lays_out(store)) return;
  HANDLE type = memory_type(STORED_BOOL);
  HANDLE space = space_of(count, 0);
  HANDLE creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_fill_value(creation, type, &(int8_t){1});
  HANDLE dataset = H5Dcreate2(store->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  store_check_call(store, dataset);
}

static void write_slab(Store *store, const char *name, const Slab *slab) {
  // Only to start the writeback early: MPI-IO does not show its own descriptor.
  int descriptor = open(store->output->draft, O_RDONLY | O_CLOEXEC);
  HANDLE dataset = open_uncached(store->file, name);
  HANDLE type = memory_type(slab->type);
  if (store_check_call(store, dataset)) store_check_call(store, slab_write(dataset, type, slab, descriptor));
  if (descriptor >= 0) close(descriptor);
}

static void create_array(Store *store, const char *name, const Slab *slab) {
  HANDLE type = memory_type(slab->type);
  HANDLE space = space_of(slab->rows, slab->width);
  HANDLE creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
  H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
  HANDLE dataset = H5Dcreate2(store->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  store_check_call(store, dataset);
}

static void write_array(Store *store, const StoreArray *array) {
  if (!array->depot) {
    write_slab(store, array->name, &array->slab);
    return;
  }
  SCOPED Arena scratch = {0};
  const Slab *slab = &array->slab;
  int64_t unit = (int64_t)stored_bytes(slab->type),
          batch = smaller(slab->count, smaller(array->depot->room, 1 << 22));
  Slab piece = {slab->type, slab->rows, .values = NEW(&scratch, char, batch *unit)};
  for (int64_t done = 0; store_check(store, arena_status(&scratch)) && done < slab->count; done += batch) {
    piece.first = slab->first + done;
    piece.count = smaller(batch, slab->count - done);
    if (store_check(store,
                    depot_read(array->depot, array->place + done * unit, piece.values, piece.count * unit)))
      write_slab(store, array->name, &piece);
  }
}

static void add_array(Store *store, StoreArray array) {
  if (store_lays_out(store)) create_array(store, array.name, &array.slab);
  if (store->status) return;
  if (store->comm->size == 1) {
    write_array(store, &array);
  } else if (store_check(store, store->array_count < STORE_ARRAY_LIMIT
                                    ? NULL
                                    : FAIL("too many arrays in one file"))) {
    array.name = arena_format(&store->memory, "%s", array.name);
    store->arrays[store->array_count++] = array;
    store_check(store, arena_status(&store->memory));
  }
}

void store_array(Store *store, const char *name, Slab slab) {
  add_array(store, (StoreArray){name, .slab = slab});
}

void store_racked(Store *store, const char *name, Slab slab, const Rack *rack, RackArray array) {
  add_array(store, (StoreArray){name, slab, rack->depot, rack->places[array]});
}

static bool agree(Store *store) { return !(store->status = comm_agree(store->comm, store->status)); }

// Ends the layout, opens the file on all ranks, and writes the arrays that have waited for that.
static void share(Store *store) {
  if (store->comm->size == 1) return;
  if (store->file >= 0) store_check_call(store, H5Fclose(store->file));
  store->file = -1;
  if (!agree(store)) return;
  HANDLE access = access_properties();
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  store_check_call(store, store->file = H5Fopen(store->output->draft, H5F_ACC_RDWR, access));
  store->is_shared = agree(store);
  // Closing is collective, so a file that some rank could not open is abandoned.
  if (!store->is_shared) store->file = -1;
  for (int i = 0; i < store->array_count && store->is_shared; i++) write_array(store, &store->arrays[i]);
}

void store_link(Store *store, const char *name, const char *node) {
  if (store_lays_out(store))
    store_check_call(store, H5Lcreate_hard(store->file, node, store->file, name, H5P_DEFAULT, H5P_DEFAULT));
}

Status store_finish(Store *store) {
  share(store);
  // Ranks that are still at work have to hear of a failure before the file is closed.
  agree(store);
  // The flush syncs every node's cache, which rank 0's own sync would not.
  if (store->is_shared) store_check_call(store, H5Fflush(store->file, H5F_SCOPE_LOCAL));
  if (store->file >= 0) store_check_call(store, H5Fclose(store->file));
  // MPI_Finalize shuts HDF5 down, which crashes on a file that could not be closed, as on a full disk.
  if (!agree(store)) store->comm->skips_finalize = true;
  arena_free(&store->memory);
  return store->comm->rank == 0 ? output_conclude(store->output, store->status) : store->status;
}
