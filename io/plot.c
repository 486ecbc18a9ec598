#include "io/plot.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/names.h"

enum { LEFT = 70, TOP = 50, WIDTH = 520, HEIGHT = 340, BELOW = 60, LEGEND = 230, LINE = 20, MOST_TICKS = 10 };

// Okabe and Ito's colours, which the colour-blind can tell apart.
static const char *const COLOURS[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#000000"};

static double across(const Plot *plot, double x) {
  double span = plot->xs[plot->point_count - 1] - plot->xs[0];
  return LEFT + WIDTH * (span > 0 ? (x - plot->xs[0]) / span : 0.5);
}

static double down(double share) { return TOP + HEIGHT * (1 - share); }

static void draw_axes(FILE *svg, const Plot *plot) {
  for (int step = 0; step <= 4; step++)
    fprintf(svg, "<path d='M%d %.1fh%d' stroke='#ccc'/><text x='%d' y='%.1f' text-anchor='end'>%g</text>\n",
            LEFT, down(step / 4.0), WIDTH, LEFT - 8, down(step / 4.0) + 4, step / 4.0);
  double labelled = -INFINITY;
  for (int i = 0; i < plot->point_count; i++) {
    double x = across(plot, plot->xs[i]);
    if (x - labelled < (double)WIDTH / (MOST_TICKS + 2)) continue;
    fprintf(svg, "<path d='M%.1f %dv5' stroke='#000'/><text x='%.1f' y='%d'>%.0f</text>\n", x, TOP + HEIGHT,
            x, TOP + HEIGHT + LINE, plot->xs[i]);
    labelled = x;
  }
  fprintf(svg, "<text x='%d' y='%d' font-size='16'>%s</text>\n", LEFT + WIDTH / 2, TOP - LINE, plot->title);
  fprintf(svg, "<text x='%d' y='%d'>%s</text>\n", LEFT + WIDTH / 2, TOP + HEIGHT + 2 * LINE + 4,
          plot->x_label);
  fprintf(svg, "<text transform='translate(%d %d) rotate(-90)'>%s</text>\n", LINE, TOP + HEIGHT / 2,
          plot->y_label);
}

static void draw_curve(FILE *svg, const Plot *plot, int number) {
  const Curve *curve = &plot->curves[number];
  const char *colour = COLOURS[number % LENGTH(COLOURS)];
  fprintf(svg,
          "<g fill='%s'><polyline fill='none' stroke='%s' stroke-width='2' stroke-dasharray='8 %d' points='",
          colour, colour, 3 * (number / LENGTH(COLOURS)));
  for (int i = 0; i < plot->point_count; i++)
    fprintf(svg, "%.1f,%.1f ", across(plot, plot->xs[i]), down(curve->shares[i]));
  fputs("'/>\n", svg);
  for (int i = 0; i < plot->point_count; i++)
    fprintf(svg, "<circle cx='%.1f' cy='%.1f' r='3'/>", across(plot, plot->xs[i]), down(curve->shares[i]));
  fprintf(svg, "\n<text x='%d' y='%d' text-anchor='start'>%s</text></g>\n", LEFT + WIDTH + LINE,
          TOP + 4 + number * LINE, curve->label);
}

Status plot_write(const Output *output, const Plot *plot) {
  char *text = NULL;
  size_t length = 0;
  FILE *svg = open_memstream(&text, &length);
  if (!svg) return FAIL("out of host memory");
  fprintf(svg,
          "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
          "font-size='13' "
          "text-anchor='middle'>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
          LEFT + WIDTH + LEGEND, TOP + (int)larger(HEIGHT + BELOW, plot->curve_count * LINE));
  draw_axes(svg, plot);
  for (int number = 0; number < plot->curve_count; number++) draw_curve(svg, plot, number);
  Status status = fclose(svg) == 0 ? output_write(output, (Span){text, length}, span_of("</svg>\n"))
                                   : FAIL("out of host memory");
  free(text);
  return status;
}
