"""Runs the examples of the README, the manual and every --help, on small files with the names that they use."""

import gzip
import os
import re
import shutil
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest
from support.driver import LOCAL_MPI, LODE, ROOT, Driver
from support.ratings import planted
from support.signals import plant

# What may stand before a command's words. A batch job's command is run without Slurm.
START = re.compile(r"^(mpirun [^|]*? )?(?:\S*/)?lode (?=[a-z-])|^sbatch .*(?:run\.sbatch|lode-sbatch) ")


def runnable(lines):
    commands = [START.sub(r"\1lode ", line) for line in lines if START.match(line)]
    # No file makes these small, and they would take gigabytes or minutes.
    return re.sub(r"(lode generate \w+|--trials) \d+", r"\1 10", "\n".join(commands))


def examples_of(page):
    """Each block of shell, and each command in running text that names a file and has no placeholder."""
    parts = re.split(r"^```(\w*)\n(.*?)^```$", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for language, block in zip(parts[1::3], parts[2::3]):
        if language in ("sh", "bash"):
            yield runnable(re.sub(r"\\\n|(?<=\|)\n", "", block).splitlines())
    for span in re.findall(r"`([^`]+)`", "".join(parts[::3])):
        if re.search(r"\w\.[a-z]", span) and not re.search(r" [A-Z]+\b|\.\.\.|…", span):
            yield runnable([" ".join(span.split())])


def examples_of_help():
    def help_of(*words):
        return subprocess.run([LODE, *words, "--help"], capture_output=True, text=True, check=True).stdout

    for line in help_of().split("\n\n")[1].splitlines():
        example = runnable(map(str.strip, help_of(*line[2:20].split()).split("\nExample:\n")[1].splitlines()))
        assert example, line
        yield example


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FOUND = [example for page in PAGES if page.exists() for example in examples_of(page)]
EXAMPLES = [example for example in dict.fromkeys([*FOUND, *examples_of_help()]) if example]


def write_rows(name, rows, separator=","):
    Path(name).write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def write_ratings():
    triples = [(user.removeprefix("u"), item, stars) for user, item, stars in planted()]
    header = ("userId", "movieId", "rating")
    write_rows("ratings.csv", [header, *triples])
    write_rows("test.csv", [header, *triples[::8]])
    write_rows("pairs.csv", [row[:2] for row in [header, *triples[::8]]])
    write_rows("movies.csv", [("movieId", "title"), *((item, f"Film {item}") for item in range(1, 81))])
    write_rows("plays.tsv", [(user, item, int(stars)) for user, item, stars in triples], "\t")
    write_rows("train.txt", triples, " ")
    write_rows("test.txt", triples[::8], " ")


def write_transactions(random):
    goods = ["milk", "bread", "rolled oats", "tea", "eggs", "jam"]
    write_rows("groceries.csv", [random.choice(goods, random.integers(1, 5), replace=False) for _ in range(200)])
    answers = [(age, "yes" if age == "old" else "no") for age in random.choice(["old", "young"], 2000)]
    write_rows("survey.csv", [("age", "retired"), *answers])
    shutil.copy("survey.csv", "data.csv")


def write_text(random):
    words = ["man", "king", "woman", "queen", *(a + b + c for a in "bcdfghjk" for b in "aeiou" for c in "lmnprstv")]
    Path("corpus").mkdir()
    for name in ("corpus.txt", "monday.txt", "tuesday.txt", "corpus/one.txt", "corpus/two.txt"):
        write_rows(name, [random.permutation(words) for _ in range(8)], " ")
    Path("corpus.txt.gz").write_bytes(gzip.compress(Path("corpus.txt").read_bytes()))
    Path("questions-words.txt").write_text(": family\nman king woman queen\n")
    write_rows("wordsim353.tsv", [("king", "queen", 8.5), ("man", "woman", 8), ("man", "bal", 1)], "\t")


def write_signals():
    plant(measurements=100)
    Path("y.npy").rename("measurements.npy")
    note = (np.sin(np.arange(4096) * np.pi / 16) / 2).astype("<f4")
    note.tofile("in.f32")
    with wave.open("note.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes((note * 32767).astype("<i2").tobytes())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A folder with all that an example may take for given."""
    folder = tmp_path_factory.mktemp("examples")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        random = np.random.default_rng(1)
        write_ratings()
        write_transactions(random)
        write_text(random)
        write_signals()
        for command in (
            "import ratings.csv -o ratings.h5",
            "import ratings.csv -o data.h5",
            "factor train ratings.csv --factors 4 -o model.h5",
            "text vocab corpus.txt -o vocab.h5",
            "text cooccur corpus.txt -o counts.h5",
            "text embed corpus.txt --dimensions 8 -o vectors.h5",
            "signal sample note.wav --frame 1024 --rate 256 -o sampled.h5",
            "signal recover measurements.npy --dictionary atoms.npy --sparsity 4 -o codes.h5",
        ):
            Driver()(*command.split())
        Path("bin").mkdir()
        Path("bin/lode").symlink_to(Path(LODE).resolve())
    return folder


@pytest.mark.skipif(not PAGES[0].exists(), reason="the tests are here without the manual")
def test_no_example_is_overlooked():
    for page in PAGES:
        lines = re.findall(r"^(?:mpirun .* |build/)?lode [a-z]+ .*--", page.read_text(), re.MULTILINE)
        assert sum(len(example.splitlines()) for example in examples_of(page)) >= len(lines), page
    assert len(FOUND) > 25


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.splitlines()[0][:60])
def test_example(example, files, lode, has_gpu, request):
    if "opencl" in example:
        request.getfixturevalue("opencl")
    if not has_gpu:
        example = "\n".join(line for line in example.splitlines() if not re.search("--device cuda|--tune", line))
        if not example:
            pytest.skip("no GPU")
    shutil.copytree(files, ".", symlinks=True, dirs_exist_ok=True)
    environment = {**os.environ, "PATH": f"{files}/bin:{os.environ['PATH']}"}
    if "mpirun" in example:
        environment |= LOCAL_MPI | {"OMPI_MCA_rmaps_base_oversubscribe": "1"}
    if "--tune" in example:
        environment["XDG_CACHE_HOME"] = str(Path("cache").resolve())
    outputs = [Path(name) for name in re.findall(r"(?:-o |--report |>)(\w\S*)", example)]
    before = [path.exists() and path.stat().st_mtime_ns for path in outputs]
    command = ["bash", "-euxo", "pipefail", "-c", example]
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
    assert outputs or done.stdout
    for path, old in zip(outputs, before):
        assert path.stat().st_size and path.stat().st_mtime_ns != old, path
