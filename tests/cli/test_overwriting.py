"""No file that a command writes or removes may be one that it reads, under any name."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import stored
from support.driver import LODE

RECOVER = "signal recover y.npy --dictionary atoms.npy --sparsity 1"
RESTORE = "signal recover samples.h5 --sparsity 1"
SAMPLE = "signal sample radio.sigmf-meta --frame 4 --rate 2"
# Each command, and the files that it reads without being given their names.
COMMANDS = {
    "factor train ratings.csv --test held.csv --init model.h5": [],
    "factor train parts --test-pairs held.csv": ["parts/b.csv"],
    "factor train libpmf": ["libpmf/meta", "libpmf/train", "libpmf/test"],
    "factor train ratings.csv --test parts": ["parts/a.csv"],
    "factor tune parts": ["parts/a.csv"],
    "factor evaluate model.h5 parts": ["parts/a.csv"],
    "factor predict model.h5 libpmf": ["libpmf/train"],
    "factor recommend model.h5 --ratings parts --items held.csv --names ratings.csv": ["parts/a.csv"],
    "factor similar model.h5 --exclude held.csv": [],
    "itemsets mine baskets.txt --top 1": [],
    "itemsets rules baskets.txt --top 1": [],
    "text vocab books --stop-words corpus.txt": ["books/deep/a.tsv"],
    "text cooccur corpus.txt books --vocab vocabulary.h5": ["books/deep/a.tsv"],
    "text embed books --init vectors.h5": ["books/deep/a.tsv"],
    "text embed cooccurrence.h5": [],
    "text neighbors vectors.h5 cat": [],
    "text analogy vectors.h5 --questions corpus.txt": [],
    "text similarity vectors.h5 parts": ["parts/a.csv"],
    SAMPLE: ["radio.sigmf-data"],
    f"{RECOVER} --reference codes.h5": [],
    f"{RESTORE} --reference radio.sigmf-data": ["radio.sigmf-meta"],
    "import libpmf": ["libpmf/meta"],
    "export parts": ["parts/b.csv"],
    "info parts": ["parts/a.csv"],
}


@pytest.fixture(autouse=True)
def inputs(lode):
    stored.copy_all()
    for name, text in {
        "parts/a.csv": "a,b,1\n",
        "parts/b.csv": "c,d,2\n",
        "libpmf/meta": "2 2\n2 train\n1 test\n",
        "libpmf/train": "1 1 5\n2 2 3\n",
        "libpmf/test": "1 2 4\n",
        "books/deep/a.tsv": stored.CORPUS,
        "radio.sigmf-meta": '{"global": {"core:datatype": "ri8"}}',
        "radio.sigmf-data": "x" * 32,
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def changes_nothing(lode, command, phrase="also an input", **how):
    before = everything()
    lode.refuses(command.split(), phrase, **how)
    assert everything() == before


@pytest.mark.parametrize("command", COMMANDS)
def test_no_input_is_replaced(lode, command):
    for path in [*filter(os.path.isfile, command.split()), *COMMANDS[command]]:
        changes_nothing(lode, f"{command} -o {path}")
        changes_nothing(lode, f"{command} --report {path} -o {'out.h5' if 'sample ' in command else '/dev/null'}")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_nor_under_another_name(lode, link):
    link(Path("parts/a.csv").resolve(), "linked.tsv")
    changes_nothing(lode, "export parts -o linked.tsv")
    changes_nothing(lode, "export linked.tsv -o books/../parts/a.csv")
    link(Path("y.npy").resolve(), "out.npy.part-resume")
    changes_nothing(lode, f"{RECOVER} -o out.npy --checkpoint state.h5")
    link(Path("samples.h5").resolve(), "out.sigmf-data")
    changes_nothing(lode, f"{RESTORE} -o out.sigmf-meta")


@pytest.mark.parametrize("name", ["state.h5", "state.h5.previous", "state.h5.lode-parts/mine", "out.h5.part-resume"])
@pytest.mark.parametrize(
    "source, command",
    [("ratings.csv", "factor train"), ("baskets.txt", "itemsets mine --top 1"), ("corpus.txt", "text cooccur")],
)
def test_nor_by_a_checkpoints_files(lode, source, command, name):
    Path(name).parent.mkdir(exist_ok=True)
    shutil.copy(source, name)
    changes_nothing(lode, f"{command} {name} -o out.h5 --checkpoint state.h5")


@pytest.mark.parametrize(
    "options",
    [
        "-o out.h5 --report ./out.h5",
        "-o out.sigmf-meta --report out.sigmf-data",
        "-o out.sigmf-data --checkpoint out.sigmf-meta",
        "-o out.h5 --checkpoint out.h5",
        "-o out.h5 --checkpoint out.h5.part-resume",
        "-o out.h5 --checkpoint state.h5 --report state.h5.previous",
        "-o out.h5 --checkpoint state.h5 --report out.h5.part-resume",
        "-o state.h5.lode-parts/out.h5 --checkpoint state.h5",
    ],
)
def test_outputs_do_not_replace_each_other(lode, options):
    Path("state.h5.lode-parts").mkdir()
    changes_nothing(lode, f"{RESTORE} {options}", "it is both")


def test_a_plot_is_not_the_report(lode):
    changes_nothing(lode, "signal phase -o plot.svg --report plot.svg", "it is both")


def test_on_several_ranks(lode):
    changes_nothing(lode, "export parts -o parts/a.csv", ranks=2)


def test_redirections(lode):
    before = everything()
    with open("ratings.csv") as reading, open("ratings.csv", "a") as appending:
        for arguments, streams in (
            (["-", "-o", "ratings.csv"], {"stdin": reading}),
            (["ratings.csv"], {"stdout": appending}),
        ):
            done = subprocess.run(
                [LODE, "export", *arguments], stderr=subprocess.PIPE, text=True, check=False, **streams
            )
            assert done.returncode == 2 and "also an input" in done.stderr
    assert everything() == before


def test_a_file_that_is_not_read_may_lie_among_the_inputs(lode):
    for _ in range(2):
        lode("factor", "train", "libpmf", "--iterations", 1, "-o", "libpmf/model.h5")
        lode("export", "parts", "-o", "parts/_all.tsv")
