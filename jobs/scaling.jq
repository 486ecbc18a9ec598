# Turns a scaling study's reports into its table. Each is named SIZE-REPEAT.json.
$study[0] as $study |

def short: if type != "number" or . == floor then . else pow(10; 3 - (fabs | log10 | floor)) as $scale
  | (. * $scale | round) / $scale | if fabs > 1000 then round else . end end;

# What a run found, without what tells how it went.
def answer: .result | with_entries(select(.key
  | test("second|history|^(resumed|runs|spilled_bytes|split|operator|best_iteration)$|latency|delay") | not));

# Counts are identical. Other numbers agree to 0.1%, and after a stochastic method to 0.01 or 5%.
def differences($other):
  (.options.solver // .options.method | IN("sgd", "dsgd", "glove")) as $stochastic
  | [answer, ($other | answer)] as [$a, $b] | $a + $b | keys[] | . as $key | [$a[$key], $b[$key]] as [$x, $y]
  | select($x != $y and (([$x, $y] | all(type == "number") and any(. != floor)) and
      (($x - $y | fabs) <= if $stochastic | not then 0.001 * ($y | fabs) + 1e-6
                           elif $key == "test_rmse" then 0.01 else 0.05 * ($y | fabs) end) | not));

[inputs | .size = (input_filename | ltrimstr("runs/") | split("-")[0] | tonumber)
  | .work = .seconds - .phases.start.seconds] | group_by(.size) as $sizes
| ($sizes | map(sort_by(.work)[length / 2 | floor])) as $medians | $medians[0] as $first
| ([$medians[].phases | keys_unsorted[]] | reduce .[] as $name ([]; if index([$name]) then . else . + [$name] end)) as $phases
| ["ranks", "nodes", "threads", "seconds", "speedup", "efficiency", "karp_flatt", "imbalance", "bytes_sent",
   "peak_host_bytes", "agrees", ($phases[] + "_seconds")],
  (range($sizes | length) as $i | $medians[$i] | (.size / $first.size) as $growth
   | ($first.work / .work * if $study.weak then $growth else 1 end) as $speedup
   | ([$sizes[$i][] | differences(if $study.weak then $medians[$i] else $first end),
       if .result.resumed or .result.stopped then "the run was interrupted" else empty end] | unique) as $differences
   | [.ranks, if $study.kind == "nodes" then .size else 1 end, .threads, .work, $speedup, $speedup / $growth,
      if $growth > 1 then (1 / $speedup - 1 / $growth) / (1 - 1 / $growth) else null end,
      .imbalance, ([.phases[].bytes_sent] | add), .peak_host_bytes,
      if $differences == [] then "yes" else "no: " + ($differences | join(", ")) end,
      (.phases[$phases[]].seconds // 0)] | map(short))
| @tsv
