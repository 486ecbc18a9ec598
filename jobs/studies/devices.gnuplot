# Draws devices-study.svg from the tables in the current folder.
has_backends = 0 + system("test -e devices-backends.tsv && echo 1 || echo 0")
set terminal svg size 1100,350 * (3 + has_backends) font "sans,12" background "white"
set output "devices-study.svg"
set datafile separator tab
set multiplot layout 3 + has_backends,2
set grid
set linetype 5 lc rgb "#c0392b"

shapes(backend, kernel, condition) = sprintf("< awk -F '\\t' '$2 == \"%s\" && %s' launches-%s.tsv", kernel, condition, backend)
backends = "opencl opencl cuda cuda"
kernels = "als-medium ccd++ als-medium ccd++"
titles = "'OpenCL, ALS at 40 factors' 'OpenCL, one sweep of CCD++' 'CUDA, ALS at 40 factors without tensor cores' 'CUDA, one sweep of CCD++'"
set logscale x
set xlabel "work-groups"
set ylabel "milliseconds"
set yrange [0:*]
set offsets graph 0, graph 0, graph 0.35, graph 0
set key top center horizontal
do for [i = 1:4] {
  backend = word(backends, i)
  kernel = word(kernels, i)
  sizes = system(sprintf("awk -F '\\t' '$2 == \"%s\" && !$7 { print $4 }' launches-%s.tsv | uniq | xargs", kernel, backend))
  set title word(titles, i)
  plot for [j = 1:words(sizes)] shapes(backend, kernel, "!$7 && $4 == ".word(sizes, j)) using 3:($5 * 1e3) \
         with linespoints lc j pt 7 ps 0.4 title "size ".word(sizes, j), \
       shapes(backend, kernel, "$7") using 3:($5 * 1e3) with points lc "black" pt 6 ps 1.2 title "default"
}

rows(table, condition) = sprintf("< awk -F '\\t' '%s' devices-%s.tsv", condition, table)
solvers = "als ccd++"
unset logscale
unset offsets
set key top left vertical
set xlabel "factors"
set ylabel "milliseconds per iteration"
do for [solver in solvers] {
  set title solver.", 100 million ratings"
  plot for [backend in "cuda opencl"] rows("factors", sprintf("$1 == \"%s\" && $2 == \"%s\"", backend, solver)) \
         using 3:($4 * 1e3) with linespoints pt 7 ps 0.4 title backend
}

unset xlabel
set logscale y
set yrange [1e-4:100]
set ylabel "seconds"
set style data histograms
set style fill solid
set xtics rotate by -25
set key top center horizontal samplen 1
do for [solver in has_backends ? solvers : ""] {
  set title solver.", 10 million ratings, 40 factors"
  plot rows("backends", sprintf("$2 == \"%s\"", solver)) using 4:xtic(1) title "an iteration", \
       "" using 5 title "loading", "" using ($6 + $7) title "set-up"
}
unset multiplot
