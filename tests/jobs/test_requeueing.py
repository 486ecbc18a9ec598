"""Jobs that outlast their time, or lose their nodes, on real Slurm."""

import json
import random
import shlex
from pathlib import Path

import numpy as np
import pytest
from support.driver import LODE, ROOT
from support.ratings import Model
from support.resuming import leftovers

SCRIPT = ROOT / "jobs" / "run.sbatch"
UNTIL_IDLE = 'while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done'

# Slurm's shortest limit is a minute. This site file spares the wait: it puts the script's clock ahead in the first run.
OUT_OF_TIME = '[ -n "${SLURM_RESTART_COUNT:-}" ] || date() { command date --date="10 minutes" "$@"; }'


def write_corpus(path, lines=4000):
    chance = random.Random(3)
    topics = [[f"{topic}{chr(97 + i)}" for i in range(20)] for topic in ("sea", "law", "art", "war")]
    Path(path).write_text("".join(" ".join(chance.choices(chance.choice(topics), k=30)) + "\n" for _ in range(lines)))


def test_every_family_requeues_itself_at_the_time_limit(lode, slurm, ratings):
    write_corpus("corpus.txt")
    numbers = np.random.default_rng(1)
    np.save("atoms.npy", numbers.normal(size=(32, 64)))
    np.save("signals.npy", numbers.normal(size=(3000, 32)))
    commands = {
        "factor.h5": "factor train train.tsv",
        "itemsets.tsv": "itemsets mine corpus.txt --min-count 150 --memory 1M",
        "text.tsv": "text cooccur corpus.txt --memory 1M",
        "signal.npy": "signal recover signals.npy --dictionary atoms.npy --sparsity 4 --memory 1M",
    }
    Path("site.sh").write_text(OUT_OF_TIME)
    script = [
        f"sbatch --nodes=2 --time=10 {shlex.quote(str(SCRIPT))} {command} -o {name} --report {name}.json"
        for name, command in commands.items()
    ]
    _, log = slurm("bash", "-c", "\n".join([*script, UNTIL_IDLE]), LODE=LODE, LODE_SITE="site.sh")
    assert log.count("stopped before the time limit") == log.count("requeueing") == len(commands), log
    for name, command in commands.items():
        assert json.loads(Path(f"{name}.json").read_text())["result"]["resumed"]
        lode(*command.split(), "-o", f"whole-{name}")
    assert np.allclose(Model("factor.h5").scores(), Model("whole-factor.h5").scores(), atol=0.01)
    assert np.allclose(np.load("signal.npy"), np.load("whole-signal.npy"), atol=1e-4)
    for name in ("itemsets.tsv", "text.tsv"):
        assert Path(name).read_bytes() == Path(f"whole-{name}").read_bytes()
    assert leftovers() == [] and not list(Path().glob("lode-*"))


def test_a_preempted_job_comes_back_and_a_cancelled_one_does_not(slurm, ratings):
    """Preemption with a grace time signals the ranks; without one, Slurm requeues the job itself."""
    submit = f"sbatch {shlex.quote(str(SCRIPT))} factor train train.tsv --iterations 1000000 --threads 1"
    script = f"""
        started() {{ until [ "$(grep -c device: slurm-$1.out)" = $2 ]; do sleep 0.1; done 2>/dev/null; }}
        {submit}; {submit}
        started 1 1; scancel --signal=TERM 1
        started 2 1; scontrol requeue 2
        started 1 2; scancel 1
        started 2 2; scancel 2
        {UNTIL_IDLE}"""
    _, log = slurm("bash", "-c", script, LODE=LODE)
    assert [log.count(words) for words in ("stopped by SIGTERM", "resuming from", "requeueing")] == [4, 2, 1], log


def test_a_table_for_the_log_runs_without_a_checkpoint(slurm):
    Path("baskets.txt").write_text("tea milk\n" * 3)
    code, log = slurm("sbatch", "--wait", SCRIPT, "itemsets", "mine", "baskets.txt", "--min-count", 2, LODE=LODE)
    assert code == 0 and "cannot resume" in log and "tea,milk" in log


@pytest.mark.parametrize("is_sound", [True, False])
def test_the_overnight_chain(lode, slurm, is_sound):
    write_corpus("my corpus.txt")
    if not is_sound:
        Path("my corpus.txt").write_bytes(b"sea \xff\n")
    Path("questions.txt").write_text(": topics\nseaa seab lawa lawb\n")
    Path("pairs.tsv").write_text("seaa\tseab\t9\nseaa\tlawa\t1\nwara\twarb\t8\narta\twarc\t2\n")
    options = ["my corpus.txt", "--window", "3", "--min-count=2", "--dimensions", "4", "--threads", "1"]
    scores = ["--questions", "questions.txt", "--pairs", "pairs.tsv"]
    command = shlex.join([str(ROOT / "jobs" / "overnight"), "--out", "100% done", "--nodes=2", *scores, "--", *options])
    code, log = slurm("bash", "-ec", f"{command}\n{UNTIL_IDLE}", LODE=LODE)
    assert code == 0, log
    reports = {path.stem: json.loads(path.read_text()) for path in Path("100% done").glob("*.json")}
    if not is_sound:
        assert [path.name for path in Path("100% done").iterdir()] == ["corpus.log"]
        assert "my corpus.txt, line 1" in Path("100% done/corpus.log").read_text()
        return
    direct = lode("text", "embed", *options, "-o", "vectors.h5").result
    assert reports["vectors"]["ranks"] == 2 and reports["vectors"]["result"]["pairs"] == direct["pairs"]
    assert reports["vectors"]["result"]["first_singular_value"] == pytest.approx(direct["first_singular_value"], 1e-4)
    assert reports["analogies"]["result"]["answered"] == 1 and reports["similarity-1"]["result"]["spearman"] > 0.5
