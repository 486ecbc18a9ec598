#!/usr/bin/env bash
# How near the default launch shapes are to the tuned ones, and the studies of docs/devices.md, for jobs/bench.
# `jobs/study plot` draws their tables.
# shellcheck disable=SC2154  # jobs/bench sets the variables.

# The figure is the default's share of the best shape's speed, for the kernel where that is least.
for backend in cuda opencl; do
  if wanted "launch-$backend" && has_device $backend; then
    XDG_CACHE_HOME=$XDG_CACHE_HOME/tuned measure "launch-$backend" ratio 0.87 1 '' null '[.result[][] | .seconds / .default_seconds] | min' \
      '"\([.result[][].wrong_shapes] | add) wrong shapes"' 'startswith("0 ")' \
      doctor --tune --device $backend -o "$work/launches.tsv"
    mv "$work/launches.tsv" "$out/launches-$backend.tsv"
  fi
done

# study_row RATINGS USERS LABEL ARGUMENT...: trains, and prints where the time went.
study_row() {
  timed factor train "$1" --test "$(workload test "$2")" --lambda 0.05 --iterations 3 "${@:4}" | jq -r --arg backend "$3" '
    def seconds: . * 1e5 | round / 1e5;
    [$backend, .options.solver, .options.factors, (.result.seconds_per_iteration, .phases.load.seconds, .phases.device.seconds,
      .phases.prepare.seconds, .result.test_rmse | seconds), .device_name] | @tsv'
}

# study NAME: stores the rows that function study_NAME prints, if all back ends agree on each model's error.
study() {
  wanted "study-$1" || return 0
  printf 'backend\tsolver\tfactors\tseconds_per_iteration\tload_seconds\tdevice_seconds\tprepare_seconds\ttest_rmse\tmachine\n' >"$work/study.tsv"
  "study_$1" >>"$work/study.tsv"
  if awk -F '\t' 'NR > 1 { model = $2 FS $3; if (model in error && (error[model] - $8) ^ 2 > 1e-6) exit 1; error[model] = $8 }' "$work/study.tsv"; then
    tee "$out/devices-$1.tsv" <"$work/study.tsv"
  else
    echo "study-$1: the back ends disagree; see $work/study.tsv" >&2
    # shellcheck disable=SC2034
    failed=1
  fi
}

study_factors() {
  local ratings=$work/train-$reference_users.h5 backend solver factors
  [[ -e $ratings ]] || timed import "$(workload train "$reference_users")" -o "$ratings" >/dev/null
  for backend in cuda opencl; do
    has_device $backend || continue
    for solver in als ccd++; do
      for factors in 5 10 20 40 100; do
        study_row "$ratings" "$reference_users" $backend --device $backend --solver $solver --factors $factors
      done
    done
  done
}

# A tenth of the users, so that one thread can take part.
study_backends() {
  local users=$((reference_users / 10)) ratings solver threads processor cores
  cores=$(nproc)
  ratings=$(workload train $users)
  processor=$(awk -F '\t' '/^opencl:.*, a CPU/ { print $1; exit }' <<<"$devices")
  for solver in als ccd++; do
    local row=(--solver "$solver" --factors 40 --device)
    for ((threads = 1; threads < 4 * cores; threads *= 4)); do
      ((threads <= cores)) || threads=$cores
      study_row "$ratings" $users "CPU threads: $threads" "${row[@]}" cpu --threads "$threads"
    done
    if [[ -n $processor ]]; then study_row "$ratings" $users "OpenCL on the CPU" "${row[@]}" "$processor"; fi
    if has_device opencl; then study_row "$ratings" $users "OpenCL on the GPU" "${row[@]}" opencl; fi
    if has_device cuda; then study_row "$ratings" $users CUDA "${row[@]}" cuda; fi
  done
}

study factors
study backends
