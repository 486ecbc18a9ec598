#include "factor/model_file.h"

#include <float.h>

#include "io/hdf5/anndata_read.h"
#include "io/hdf5/anndata_write.h"

static const char WITHHELD[] = "layers/withheld";

static const struct {
  const char *frame, *factors, *biases;
} PLACES[SIDES] = {{"obs", "obsm/factors", "obs/bias"}, {"var", "varm/factors", "var/bias"}};

static void write_notes(Store *store, const Model *model, const cJSON *notes) {
  cJSON *all = cJSON_Duplicate(notes, true);
  json_set_number(all, "mean", model_objective(model).mean);
  json_set_number(all, "fallback", model->scale.mean);
  json_set_number(all, "unit", model->scale.unit);
  json_set_number(all, "lowest", model->scale.lowest);
  json_set_number(all, "highest", model->scale.highest);
  if (store_check(store, all ? NULL : FAIL("out of host memory"))) anndata_write_notes(store, all);
  cJSON_Delete(all);
}

static Status download_share(Job *job, Arena *arena, const Model *model, Side side, const int64_t *bounds,
                             HostVectors *share) {
  const Vectors *vectors = &model->vectors[side];
  Precision precision = model->design.precision;
  int64_t first = bounds[job->comm.rank], count = bounds[job->comm.rank + 1] - first;
  *share = (HostVectors){(int32_t)first, (int32_t)count,
                         arena_allocate(arena, count * vectors->width, real_bytes(precision)),
                         arena_allocate(arena, count, real_bytes(precision)), sqrt(model->scale.unit)};
  TRY(arena_status(arena));
  return vectors_download(&job->device, precision, vectors, share);
}

Status model_write(Job *job, const Output *output, const Model *model, const int64_t *item_bounds,
                   const cJSON *notes) {
  SCOPED Arena scratch = {0};
  const int64_t shape[SIDES] = {model->vectors[USERS].count, model->vectors[ITEMS].count};
  StoredType type = stored_real(model->design.precision);
  HostVectors shares[SIDES] = {0};
  Store store;
  anndata_create(&store, &job->comm, output, MODEL_KIND);
  // The large arrays go first, so that the disk works while the names are laid out.
  anndata_write_sparse(&store, "X", shape, &model->trained, STORED_BOOL, NULL);
  if (model->withheld.offsets)
    anndata_write_sparse(&store, WITHHELD, shape, &model->withheld, STORED_BOOL, NULL);
  for (Side side = USERS; side < SIDES; side++) {
    HostVectors *share = &shares[side];
    store_check(&store, download_share(job, &scratch, model, side,
                                       side == USERS ? model->labels.bounds : item_bounds, share));
    anndata_write_array(
        &store, PLACES[side].factors,
        (Slab){type, shape[side], model->design.factors, share->first, share->count, share->values});
    FrameColumn biases = {"bias", {type, shape[side], 0, share->first, share->count, share->biases}};
    anndata_write_frame(&store, PLACES[side].frame, side_names(&model->labels, side), &biases);
  }
  write_notes(&store, model, notes);
  return store_finish(&store);
}

static Status read_notes(ModelFile *file) {
  Model *model = &file->model;
  cJSON *notes = cJSON_CreateObject();
  source_scalars(&file->source, "uns", notes);
  model->scale = (Scale){json_number(notes, "fallback"), json_number(notes, "unit"),
                         json_number(notes, "lowest"), json_number(notes, "highest")};
  bool whole = design_recall(notes, &model->design) && model->scale.unit > 0 &&
               isfinite(model->scale.mean + model->scale.unit + model->scale.lowest + model->scale.highest) &&
               model->scale.lowest <= model->scale.highest && fabs(model->scale.mean) <= FLT_MAX &&
               isfinite(model->design.lambda + model->design.bias_lambda + model->design.alpha);
  cJSON_Delete(notes);
  return whole ? NULL
               : source_damaged(&file->source, "uns",
                                "lacks some of the model's settings, or has impossible ones");
}

static Status open_side(ModelFile *file, Side side, Names *names) {
  TRY(anndata_read_names(&file->source, &file->memory, PLACES[side].frame, names));
  if (!names->count) return REFUSE("%s: the model is empty", file->source.path);
  // Room for the factors is made by the names and the settings, before they are read.
  Slab none = {STORED_FLOAT, names->count, file->model.design.factors, .count = 0};
  SCOPED Arena scratch = {0};
  return source_read(&file->source, &scratch, PLACES[side].factors, &none);
}

static Status open_design(ModelFile *file, const char *path) {
  *file = (ModelFile){0};
  TRY(source_open(&file->source, path));
  // anndata drops the root's attributes when it saves a model again.
  if (*file->source.kind ? strcmp(file->source.kind, MODEL_KIND) != 0
                         : !source_has(&file->source, PLACES[USERS].factors))
    return REFUSE("%s: this is not a model from `lode factor train`%s%s", path,
                  *file->source.kind ? "; it holds " : "", file->source.kind);
  return read_notes(file);
}

Status model_file_open_items(ModelFile *file, const char *path) {
  TRY(open_design(file, path));
  return open_side(file, ITEMS, &file->model.labels.column_names);
}

Status model_file_open(ModelFile *file, const Comm *comm, const char *path) {
  Labels *labels = &file->model.labels;
  TRY(open_design(file, path));
  TRY(source_check_group(&file->source, "layers"));
  TRY(open_side(file, USERS, &labels->row_names));
  TRY(open_side(file, ITEMS, &labels->column_names));
  return anndata_balance(&file->source, &file->memory, "X", labels->row_names.count, comm->size,
                         &labels->bounds);
}

void model_file_close(ModelFile *file) {
  source_close(&file->source);
  arena_free(&file->memory);
}

static Status read_finite(const ModelFile *file, Arena *arena, const char *name, Precision precision,
                          Slab *slab) {
  TRY(source_read(&file->source, arena, name, slab));
  int finite = 1;
#pragma omp parallel for reduction(& : finite)
  for (int64_t i = 0; i < slab->count * larger(1, slab->width); i++)
    finite &= isfinite(real_get(precision, slab->values, i)) != 0;
  return finite ? NULL : source_damaged(&file->source, name, "holds a number that is not finite");
}

Status model_file_vectors(const ModelFile *file, Arena *arena, Side side, Precision precision,
                          HostVectors *vectors) {
  int32_t count = side_names(&file->model.labels, side)->count;
  Slab factors = {stored_real(precision), count, file->model.design.factors, .count = count};
  Slab biases = {stored_real(precision), count, .count = count};
  TRY(read_finite(file, arena, PLACES[side].factors, precision, &factors));
  TRY(read_finite(file, arena, PLACES[side].biases, precision, &biases));
  *vectors = (HostVectors){0, count, factors.values, biases.values, 1};
  return NULL;
}

static bool has_own_labels(const ModelFile *file, const Model *model) {
  return model->labels.bounds == file->model.labels.bounds;
}

Status model_file_load(const ModelFile *file, Device *device, Side side, Model *model) {
  SCOPED Arena scratch = {0};
  Precision precision = model->design.precision;
  const Vectors *vectors = &model->vectors[side];
  HostVectors stored;
  TRY(model_file_vectors(file, &scratch, side, precision, &stored));
  stored.scale = sqrt(model->scale.unit);
  if (has_own_labels(file, model)) return vectors_upload(device, precision, vectors, &stored);

  size_t size = real_bytes(precision), row_bytes = vectors->width * size;
  int32_t *numbers = NULL;
  HostVectors all = {0, vectors->count, arena_allocate(&scratch, vectors->count, row_bytes),
                     arena_allocate(&scratch, vectors->count, size), stored.scale};
  TRY(names_match(&scratch, side_names(&file->model.labels, side), side_names(&model->labels, side),
                  &numbers));
  TRY(vectors_download(device, precision, vectors, &all));
#pragma omp parallel for
  for (int32_t i = 0; i < stored.count; i++) {
    memcpy((char *)all.values + numbers[i] * row_bytes, (char *)stored.values + i * row_bytes, row_bytes);
    memcpy((char *)all.biases + numbers[i] * size, (char *)stored.biases + i * size, size);
  }
  return vectors_upload(device, precision, vectors, &all);
}

// Shelves the pairs if they outgrow the depot's room on any rank.
static Status read_pairs(const ModelFile *file, Comm *comm, Arena *arena, Depot *depot, const char *name,
                         Sparse *pairs) {
  SCOPED Arena memory = {0};
  const Labels *labels = &file->model.labels;
  const int64_t shape[SIDES] = {labels->row_names.count, labels->column_names.count};
  int64_t *offsets = NULL, first = labels->bounds[comm->rank], end = labels->bounds[comm->rank + 1];
  TRY(anndata_read_offsets(&file->source, &memory, name, shape[USERS], &offsets));
  Sparse mine = {(int32_t)first, (int32_t)(end - first), offsets[end] - offsets[first],
                 .offsets = offsets + first};
  int64_t most = mine.count;
  TRY(comm_reduce_integers(comm, &most, 1, COMM_MAX));
  if (depot && most <= depot->room) depot = NULL;
  Shelver shelver = {arena, depot, mine.count, .rows = mine.rows};
  for (int32_t row = 0, stop = -1; stop < mine.rows; row = stop) {
    SCOPED Arena scratch = {0};
    Sparse part;
    stop = window_end(&mine, row, depot ? window_entries(depot) : INT64_MAX);
    TRY(anndata_read_rows(&file->source, depot ? &scratch : arena, name, shape, offsets, first + row,
                          first + stop, &part, &(Slab){0}));
    // A program that reorders a model's columns leaves its rows unsorted.
    TRY(sparse_sort_rows(&part));
    TRY(shelver_add(&shelver, &part));
  }
  *pairs = shelver.whole;
  return NULL;
}

static Status add_pairs(const ModelFile *file, Comm *comm, Arena *arena, Depot *depot, const char *name,
                        const Model *model, Sparse *pairs) {
  Sparse stored;
  TRY(read_pairs(file, comm, arena, depot, name, &stored));
  if (!has_own_labels(file, model)) {
    Sparse read = stored;
    TRY(dataset_align(comm, arena, &read, &file->model.labels, &model->labels, UNKNOWNS_NONE, &stored));
    shelf_release(arena, &read);
  }
  if (pairs->offsets) return shelf_unite(arena, pairs, &stored, pairs);
  *pairs = stored;
  return NULL;
}

Status model_file_add_pairs(const ModelFile *file, Comm *comm, Arena *arena, Depot *depot, Model *model) {
  TRY(add_pairs(file, comm, arena, depot, "X", model, &model->trained));
  if (!source_has(&file->source, WITHHELD)) return NULL;
  return add_pairs(file, comm, arena, depot, WITHHELD, model, &model->withheld);
}
