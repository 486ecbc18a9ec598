#!/usr/bin/env bash
# Sparse recovery's corners, for jobs/corners.sh.
# shellcheck disable=SC2016,SC2154,SC2317  # As in factor.sh.

as_text() { "$python" -c 'import io, sys, numpy; numpy.savetxt(sys.stdout, numpy.load(io.BytesIO(sys.stdin.buffer.read())), delimiter=",")'; }

# pursuing NAME MEASUREMENTS ATOMS SPARSITY SIGNALS ARGUMENT...: a whole command, by the multiplications of batch OMP.
# Reading the planted coefficients would take longer than recovering them. So a first run shows that nine in ten supports
# are exact, and the timed runs have to find as many atoms.
pursuing() {
  wanted "$1" || return 0
  local prefix atoms query
  prefix=$(planted "$2" "$3" "$4" "$(scaled "$5")")
  query=("$prefix-measurements.npy" --dictionary "$prefix-dictionary.npy" --sparsity "$4" -o "$work/unused.h5" "${@:6}")
  if [[ $1 == *-text ]]; then query[0]=$(variant text.csv "${query[0]}" as_text); fi
  atoms=$(timed signal recover "${query[@]}" --reference "$prefix-codes.npy" | jq '.result | if .exact_supports > 0.9 then .mean_atoms else -1 end')
  corner "$1" omp multiplication ".result.signals * ($3 * ($2 + $4 * $4 / 2) + $4 * $4 * $2)" .whole .result.mean_atoms \
    ". / $atoms - 1 | fabs < 1e-3" signal recover "${query[@]}"
}
pursuing omp 200 8128 30 10000
pursuing omp-odd 199 8191 29 10000
pursuing omp-small 64 256 8 1000000
pursuing omp-tiny 33 257 3 1000000
pursuing omp-square 1001 1003 101 3000
pursuing omp-long 129 100003 9 1000
pursuing omp-double 200 8128 30 10000 --precision double
pursuing omp-text 200 8128 30 10000
pursuing omp-small-text 64 256 8 100000
pursuing omp-small-tsv 64 256 8 1000000 -o "$work/unused.tsv"
pursuing omp-small-npy 64 256 8 1000000 -o "$work/unused.npy"
pursuing omp-streamed 64 256 8 1000000 --memory "$(scaled 60)M"
if wanted mp; then
  prefix=$(planted 200 8128 10 "$(scaled 10000)")
  corner mp omp multiplication '.result | .signals * 8128 * (200 + .mean_iterations)' .whole .result.max_residual '. <= 1e-3' \
    signal recover "$prefix-measurements.npy" --dictionary "$prefix-dictionary.npy" --solver mp --residual 1e-3 -o "$work/unused.h5"
fi

# tones FRAME: ten million samples of five steady tones, which frames of that length hold whole.
tones() {
  local path
  path=$work/tones-$1-$(scaled 1e7).npy
  [[ -e $path ]] || "$python" -c 'import sys, numpy
frame = int(sys.argv[2])
turns = numpy.outer((numpy.arange(frame) + 0.5) / frame, [3, 17, 40, 111, 205])
numpy.save(sys.argv[1], numpy.tile(numpy.cos(2 * numpy.pi * turns).mean(1).astype("f4") * 0.9, int(sys.argv[3]) // frame))' "$path" "$1" "$(scaled 1e7)"
  echo "$path"
}
sampled() { stored sampled.h5 "$(tones "$1")" signal sample "$(tones "$1")" --frame "$1" --rate $(($1 / 4)) --sample-rate 48000; }
recording() { stored "restored.$1" "$(tones 1024)" signal recover "$(sampled 1024)" --sparsity 10; }
for format in npy wav flac f32 sigmf-meta; do
  name=sample-${format%-meta}
  wanted "${name%-npy}" || continue
  host_corner "${name%-npy}" sample sample .result.samples .whole .result.samples ". == $(($(scaled 1e7) / 1024 * 1024))" \
    signal sample "$(recording $format)" --frame 1024 --rate 256 -o "$work/unused.h5"
done

# restoring NAME FRAME FORMAT ARGUMENT...
restoring() {
  wanted "$1" || return 0
  corner "$1" restore sample ".result.signals * $2" .whole .result.snr_db '. > 60' \
    signal recover "$(sampled "$2")" --sparsity 10 --reference "$(tones "$2")" -o "$work/unused.$3" "${@:4}"
}
restoring restore 1024 npy
restoring restore-prime 1009 npy
restoring restore-long 65536 npy
restoring restore-cosines 1024 npy --basis dct
for format in wav flac; do restoring restore-$format 1024 $format; done

for matrix in gaussian demodulator; do
  name=phase-$matrix
  wanted "${name%-gaussian}" || continue
  corner "${name%-gaussian}" phase 'matrix entry' "$(scaled 10000) * 257 * 101" .whole ".result.successes / $(scaled 10000)" '. > 0.9' \
    signal phase --matrix $matrix --atoms 257 --measurements 101 --sparsity 7 --trials "$(scaled 10000)"
done
