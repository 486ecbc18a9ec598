// Puts host matrices on the device of an arena.
#pragma once

#include "core/device.h"
#include "core/matrix.h"
#include "core/real.h"
#include "core/sparse.h"

// As with device_view, `host` has to outlive the result.
Status matrix_place(Arena *arena, const Sparse *host, Matrix *matrix);

// Gives the matrix a new schedule, which splits the rows longer than `limit`.
Status matrix_schedule(Arena *arena, const Sparse *host, int64_t limit, Matrix *matrix);

// All zero.
Status vectors_allocate(Arena *arena, Precision precision, int32_t count, int width, Vectors *vectors);
void vectors_copy(Device *device, Precision precision, const Vectors *to, const Vectors *from);

// Rows `first` to `first + count` on the host: unpadded, with the values times `scale` and the biases
// times its square.
typedef struct {
  int32_t first, count;
  void *values, *biases;
  double scale;
} HostVectors;

Status vectors_upload(Device *device, Precision precision, const Vectors *vectors, const HostVectors *host);
Status vectors_download(Device *device, Precision precision, const Vectors *vectors, const HostVectors *host);
