// Draws curves of shares, from 0 to 1, as SVG.
#pragma once

#include "io/output.h"

// Texts are the program's own, and are written as they are.
typedef struct {
  const char *label;
  const double *shares;  // One for each x.
} Curve;

typedef struct {
  const char *title, *x_label, *y_label;
  const double *xs;  // Rising.
  int point_count;
  const Curve *curves;
  int curve_count;
} Plot;

// For rank 0 alone.
Status plot_write(const Output *output, const Plot *plot);
