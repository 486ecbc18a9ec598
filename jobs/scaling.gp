# Draws the scaling.tsv in this folder. `kind` is the column that varies, and `weak` says whether the work did.
set terminal svg size 640,440 font "sans,12" background "white" noenhanced
set datafile separator tab
table = "scaling.tsv"
stats table using (column(kind)) nooutput
least = STATS_min
most = STATS_max
columns = STATS_columns
set grid
set xlabel kind
set logscale x 2
set xrange [least / 1.1:most * 1.1]
set key top left

set output "speedup.svg"
set logscale y 2
set ylabel weak ? "scaled speedup" : "speedup"
plot x / least dt 2 lc rgb "gray40" title "ideal", \
     table using (column(kind)):(column("speedup")):xtic(stringcolumn(kind)) with linespoints pt 7 lc 2 title "measured"

set output "efficiency.svg"
unset logscale y
set yrange [0:1.1<*]
set ylabel "efficiency"
plot 1 dt 2 lc rgb "gray40" notitle, \
     table using (column(kind)):(column("efficiency")):xtic(stringcolumn(kind)) with linespoints pt 7 lc 2 notitle

set output "phases.svg"
unset logscale x
set autoscale
set yrange [0:*]
set ylabel "seconds"
set key outside right invert
set style data histograms
set style histogram rowstacked
set style fill solid 0.8
set boxwidth 0.7
FIRST_PHASE = 12
plot for [i = FIRST_PHASE:columns] table using i:xtic(stringcolumn(kind)) title columnheader(i)
