#include "io/hdf5/anndata_write.h"

#include <stdio.h>

enum { NODE_BYTES = 128 };

typedef struct {
  char text[NODE_BYTES];
} Node;

static Node child(const char *parent, const char *name) {
  Node node;
  snprintf(node.text, sizeof node.text, "%s/%s", parent, name);
  return node;
}

static void set_text(Store *store, const char *name, const char *attribute, const char *text) {
  store_texts(store, name, attribute, &text, STORE_SCALAR);
}

void anndata_mark(Store *store, const char *name, const char *type, const char *version) {
  set_text(store, name, "encoding-type", type);
  set_text(store, name, "encoding-version", version);
}

void anndata_create(Store *store, Comm *comm, const Output *output, const char *kind) {
  static const char *const groups[] = {"layers", "obsm", "obsp", "uns", "varm", "varp"};
  store_create(store, comm, output);
  anndata_mark(store, "/", "anndata", "0.1.0");
  set_text(store, "/", "lode_kind", kind);
  store_numbers(store, "/", "lode_format", STORED_INT64, &(int64_t){LODE_FORMAT}, STORE_SCALAR);
  for (int i = 0; i < LENGTH(groups); i++) {
    store_group(store, groups[i]);
    anndata_mark(store, groups[i], "dict", "0.1.0");
  }
}

void anndata_mark_sparse(Store *store, const char *name, const int64_t shape[2]) {
  anndata_mark(store, name, "csr_matrix", "0.1.0");
  store_numbers(store, name, "shape", STORED_INT64, shape, 2);
}

void anndata_write_sparse(Store *store, const char *name, const int64_t shape[2], const Sparse *matrix,
                          StoredType type, void *values) {
  Comm *comm = store->comm;
  int64_t *starts = NEW(&store->memory, int64_t, comm->size + 1);
  int64_t *offsets = NEW(&store->memory, int64_t, matrix->rows + 1);
  store_check(store, arena_status(&store->memory));
  if ((store->status = comm_agree(comm, store->status)) ||
      !store_check(store, comm_starts(comm, matrix->count, starts)))
    return;
  int64_t first = starts[comm->rank], total = starts[comm->size];
  for (int32_t row = 0; row <= matrix->rows; row++) offsets[row] = first + matrix->offsets[row];
  store_group(store, name);
  anndata_mark_sparse(store, name, shape);
  Slab data = {type, total, 0, first, matrix->count, values};
  Slab indices = {STORED_INT32, total, 0, first, matrix->count, matrix->indices};
  if (type == STORED_BOOL)
    store_trues(store, child(name, "data").text, total);
  else if (matrix->rack)
    store_racked(store, child(name, "data").text, data, matrix->rack,
                 type == STORED_DOUBLE ? RACK_TIMES : RACK_VALUES);
  else
    store_array(store, child(name, "data").text, data);
  if (matrix->rack)
    store_racked(store, child(name, "indices").text, indices, matrix->rack, RACK_COLUMNS);
  else
    store_array(store, child(name, "indices").text, indices);
  store_array(store, child(name, "indptr").text,
              (Slab){STORED_INT64, shape[0] + 1, 0, matrix->first_row,
                     matrix->rows + (comm->rank == comm->size - 1), offsets});
}

void anndata_start_sparse(Store *store, const char *name, const int64_t shape[2], int64_t chunk) {
  store_group(store, name);
  anndata_mark_sparse(store, name, shape);
  growing_create(store, child(name, "data").text, (Growing){.type = STORED_DOUBLE}, chunk);
  growing_create(store, child(name, "indices").text, (Growing){.type = STORED_INT32}, chunk);
  growing_create(store, child(name, "indptr").text, (Growing){.type = STORED_INT64},
                 smaller(chunk, shape[0] + 1));
}

void anndata_write_array(Store *store, const char *name, Slab slab) {
  store_array(store, name, slab);
  anndata_mark(store, name, "array", "0.2.0");
}

void anndata_start_frame(Store *store, const char *name, const char *const *columns, int count) {
  store_group(store, name);
  anndata_mark(store, name, "dataframe", "0.2.0");
  set_text(store, name, "_index", "_index");
  store_texts(store, name, "column-order", columns, count);
}

void anndata_write_frame(Store *store, const char *name, const Names *index, const FrameColumn *column) {
  anndata_start_frame(store, name, column ? &column->name : NULL, column != NULL);
  if (column) anndata_write_array(store, child(name, column->name).text, column->slab);
  store_names(store, child(name, "_index").text, index);
  anndata_mark(store, child(name, "_index").text, "string-array", "0.2.0");
}

void anndata_start_column(Store *store, const char *name, Growing rows, int64_t chunk) {
  growing_create(store, name, rows, chunk);
  anndata_mark(store, name, rows.digits ? "string-array" : "array", "0.2.0");
}

void anndata_number_rows(Store *store, int64_t rows) {
  const Growing type = {.type = STORED_INT64};
  int64_t numbers[USUAL_CHUNK];
  anndata_start_column(store, "obs/_index", type, USUAL_CHUNK);
  for (int64_t first = 0; first < rows && store_lays_out(store); first += USUAL_CHUNK) {
    for (int i = 0; i < USUAL_CHUNK; i++) numbers[i] = first + i + 1;
    growing_append(store, "obs/_index", type, numbers, smaller(USUAL_CHUNK, rows - first));
  }
}

void anndata_write_notes(Store *store, const cJSON *notes) {
  for (const cJSON *note = notes->child; note; note = note->next) {
    Node node = child("uns", note->string);
    if (cJSON_IsString(note))
      set_text(store, node.text, NULL, note->valuestring);
    else if (cJSON_IsBool(note))
      store_numbers(store, node.text, NULL, STORED_BOOL, &(int8_t){(int8_t)cJSON_IsTrue(note)}, STORE_SCALAR);
    else if (cJSON_IsNumber(note) && note->valuedouble == note->valueint)
      store_numbers(store, node.text, NULL, STORED_INT64, &(int64_t){note->valueint}, STORE_SCALAR);
    else if (cJSON_IsNumber(note))
      store_numbers(store, node.text, NULL, STORED_DOUBLE, &note->valuedouble, STORE_SCALAR);
    else
      continue;
    anndata_mark(store, node.text, cJSON_IsString(note) ? "string" : "numeric-scalar", "0.2.0");
  }
}
