"""Damages each node of each kind of file. A command then refuses the file, or has not needed that node.

A seeded sample of the cases runs; with LODE_THOROUGH=1, all do.
"""

import os
import random
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import stored
from support.driver import Driver, capped

BAD = "bad.h5"
INDEXING = "--method random-indexing --dimensions 6 --nonzeros 2"
SHORT = "--factors 2 --iterations 1"
MINING = ["itemsets mine bad.h5 --min-count 1", "itemsets rules bad.h5 --min-count 2"]
READERS = {
    "ratings": [
        f"factor train bad.h5 {SHORT} --holdout 0.2 --split time",
        f"factor train ratings.csv {SHORT} --test bad.h5",
        f"factor tune bad.h5 {SHORT} --folds 2",
        "factor evaluate model.h5 bad.h5",
        "factor predict model.h5 bad.h5",
        "factor recommend model.h5 --ratings bad.h5",
        "import bad.h5 -o out.h5",
        *MINING,
    ],
    "model": [
        "factor evaluate bad.h5 ratings.csv --top 2",
        "factor predict bad.h5 ratings.csv",
        "factor recommend bad.h5",
        "factor recommend bad.h5 --ratings ratings.csv",
        "factor similar bad.h5",
        "factor train ratings.csv --iterations 1 --init bad.h5 -o out.h5",
    ],
    "transactions": [*MINING, "import bad.h5 --layout baskets -o out.h5"],
    "itemsets": [],
    "vocabulary": ["text cooccur corpus.txt --vocab bad.h5", "export bad.h5 -o out.txt"],
    "cooccurrence": [
        "text embed bad.h5 --dimensions 2",
        "text embed bad.h5 --dimensions 2 --method glove --iterations 1",
        "export bad.h5 -o out.bin",
    ],
    "vectors": [
        "text neighbors bad.h5 cat",
        "text analogy bad.h5 cat dog the",
        "text similarity bad.h5 words.tsv",
        f"text embed corpus.txt --min-count 1 {INDEXING} --init bad.h5",
    ],
    "samples": ["signal recover bad.h5 --sparsity 1 -o out.npy", "export bad.h5 -o out.npy"],
    "codes": ["export bad.h5 -o out.npy"],
    "checkpoint": [],
}
for kind, commands in READERS.items():
    commands += ["info bad.h5"] + ["export bad.h5"] * (kind != "checkpoint")


@pytest.fixture
def lode(lode):
    stored.copy_all()
    Path("words.tsv").write_text("cat\tdog\t3\ncat\tthe\t1\na\tthe\t2\n")
    return Driver("--device", "cpu", "--threads", "1", "--quiet")


def outcome(lode, command):
    """What the command wrote, or None if it has refused the file as it should."""
    run = lode.attempt(*command.split(), **capped(512))
    written = {path.name: path.read_bytes() for path in Path().glob("out.*")}
    for name in written:
        os.remove(name)
    if run.code == 0:
        # The time is in the last line of `train`, and in the last column but one of `tune`.
        timeless = re.sub(
            r"seconds_per_iteration.*|(?<=\t)\S+(?=\t\d\n)" if "factor t" in command else "^", "", run.out
        )
        return timeless, written.keys() if "out.h5" in written else written
    assert (run.code, len(run.err.splitlines()), written) == (2, 1, {}), (command, run.err)
    assert BAD in run.err, (command, run.err)
    return None


def put(file, name, values=None, **creation):
    attributes = dict(file[name].attrs)
    del file[name]
    if isinstance(values, h5py.ExternalLink | h5py.SoftLink):
        file[name] = values
    else:
        file.create_dataset(name, data=values, **creation).attrs.update(attributes)


def with_last(value, dtype=None):
    def damage(file, name):
        values = file[name][()].astype(dtype or file[name].dtype)
        values.flat[-1] = values.flat[0] if value is None else value
        put(file, name, values, dtype=dtype or file[name].dtype)

    return damage


def make_virtual(file, name):
    layout = h5py.VirtualLayout(file[name].shape, file[name].dtype)
    layout[...] = h5py.VirtualSource("absent.h5", name, file[name].shape)
    del file[name]
    file.create_virtual_dataset(name, layout)


def store_outside(file, name):
    put(file, name, shape=file[name].shape, dtype=file[name].dtype, external=[("corpus.txt", 0, h5py.h5f.UNLIMITED)])


def claim(rows):
    return lambda file, name: put(file, name, shape=(rows, *file[name].shape[1:]), dtype=file[name].dtype, chunks=True)


ANY_ARRAY = {
    "missing": lambda file, name: file.pop(name),
    "a group": lambda file, name: (file.pop(name), file.create_group(name)),
    "a loop": lambda file, name: put(file, name, h5py.SoftLink("/" + name)),
    "an external link": lambda file, name: put(file, name, h5py.ExternalLink("corpus.txt", name)),
    "a scalar": lambda file, name: put(file, name, 1),
    "without a shape": lambda file, name: put(file, name, h5py.Empty("f4")),
    "three-dimensional": lambda file, name: put(file, name, np.ones((2, 2, 2))),
    "of records": lambda file, name: put(file, name, np.ones(file[name].shape, "i4,f4")),
    "large": claim(2 * 10**7),
    "huge": claim(2**58),
}
NUMBERS = {
    "shorter": lambda file, name: put(file, name, file[name][:-1]),
    "longer": lambda file, name: put(file, name, np.concatenate([file[name][()]] * 2)),
    "text": lambda file, name: put(file, name, file[name][()].astype("S8")),
    "virtual": make_virtual,
    "stored outside": store_outside,
    "infinite": with_last(np.inf, "f8"),
}
WHOLE = {"negative": with_last(-7), "a fraction": with_last(0.5, "f8"), "2^64 - 1": with_last(2**64 - 1, "u8")}
PLACES = {"2^31 - 1": with_last(2**31 - 1), "2^32": with_last(2**32, "i8"), "2^63 - 1": with_last(2**63 - 1, "i8")}
NAMES = {
    "twice": with_last(None),
    "too long": with_last(b"x" * 100_000, h5py.string_dtype()),
    "not text": with_last(b"caf\xe9", h5py.string_dtype()),
}
NOTES = {
    f"{value!r}": lambda file, name, value=value: put(file, name, value)
    for value in (np.nan, np.inf, -1, 0, 1e300, 2**62, "text", [1, 2])
}


def damages_of(name, node):
    if name.startswith("uns/"):
        return {"missing": ANY_ARRAY["missing"], **NOTES}
    if isinstance(node, h5py.Group):
        return {key: ANY_ARRAY[key] for key in ("an external link", "a scalar")} if name != "uns" else {}
    if not node.size:
        return ANY_ARRAY
    if node.dtype.kind in "OS":
        return ANY_ARRAY | NAMES
    is_place = name.endswith(("indices", "indptr", "chips"))
    not_a_number = {"NaN": with_last(np.nan, "f8")} if "time" not in name else {}
    return ANY_ARRAY | NUMBERS | not_a_number | (WHOLE if node.dtype.kind == "i" else {}) | (PLACES if is_place else {})


@pytest.mark.parametrize("kind", READERS)
def test_damaged_nodes(lode, kind):
    shutil.copy(f"{kind}.h5", BAD)
    sound = {command: outcome(lode, command) for command in READERS[kind]}
    assert all(sound.values())
    nodes = {}
    with h5py.File(BAD) as file:
        file.visititems(lambda name, node: nodes.update({name: damages_of(name, node)}))
    cases = [(name, damage, command) for name in nodes for damage in nodes[name] for command in sound]
    if not os.environ.get("LODE_THOROUGH"):
        cases = random.Random(1).sample(cases, 25)
    faults = []
    for name, damage, command in cases:
        shutil.copy(f"{kind}.h5", BAD)
        with h5py.File(BAD, "r+") as file:
            nodes[name][damage](file, name)
        # Another setting is another sound file, and `info` reports sizes as it finds them.
        may_differ = name.startswith("uns/") or command.startswith("info")
        try:
            assert outcome(lode, command) in (None, sound[command]) or may_differ, (command, "another result")
        except AssertionError as fault:
            faults.append(f"{name}, {damage}: {str(fault).splitlines()[0][:300]}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "kind, name, damage, phrase",
    [
        ("vocabulary", "obs/_index", NAMES["too long"], "longer than 4096 bytes"),
        ("ratings", "var/_index", NAMES["not text"], "not UTF-8"),
        ("ratings", "X/indices", WHOLE["a fraction"], "not whole"),
        ("ratings", "X/data", store_outside, "other files"),
        ("ratings", "X/data", make_virtual, "other files"),
        ("ratings", "layers", ANY_ARRAY["an external link"], "another file"),
        ("ratings", "layers", ANY_ARRAY["a scalar"], "not a group"),
        ("ratings", "layers/time/data", NUMBERS["infinite"], "time"),
        ("model", "uns/factors", lambda file, name: put(file, name, 512), "obsm/factors"),
        ("model", "uns/lowest", NOTES["1e+300"], "impossible"),
        ("transactions", "var/_index", ANY_ARRAY["large"], "cannot hold"),
        ("itemsets", "obs/count", WHOLE["negative"], "impossible count"),
        ("cooccurrence", "X/indptr", PLACES["2^63 - 1"], "does not end"),
        ("vectors", "obs/count", WHOLE["negative"], "negative"),
        ("samples", "measurements", NUMBERS["shorter"], "does not describe"),
    ],
)
def test_the_cause_is_named(lode, kind, name, damage, phrase):
    with h5py.File(f"{kind}.h5", "r+") as file:
        damage(file, name)
    lode.refuses(["export", f"{kind}.h5"], f"{kind}.h5", phrase, **capped(512))


def test_one_ranks_damage_ends_all(lode):
    with h5py.File("ratings.h5", "r+") as file:
        WHOLE["a fraction"](file, "X/indices")
    lode.refuses(["factor", "train", "ratings.h5"], "not whole", ranks=2)


def test_well_packed_arrays_are_no_huge_claim(lode):
    with h5py.File("packed.h5", "w") as file:
        for frame, count in ("obs", 3000), ("var", 3000):
            file.create_dataset(f"{frame}/_index", data=np.arange(count).astype("S4"), compression="gzip")
            file[frame].attrs["_index"] = "_index"
        file.create_dataset("X", data=np.eye(3000, dtype="f4"), compression="gzip", chunks=(300, 3000))
    assert lode("info", "packed.h5").result["ratings"] == 3000


@pytest.mark.parametrize("kind", READERS)
def test_cut_off_files(lode, kind):
    whole = Path(f"{kind}.h5").read_bytes()
    for turn, command in enumerate(READERS[kind]):
        Path(BAD).write_bytes(whole[: [len(whole) - 17, len(whole) // 2, 50][turn % 3]])
        assert outcome(lode, command) is None


@pytest.mark.parametrize("kind", READERS)
def test_flipped_bytes_in_the_arrays(lode, kind):
    """Any result will do, as the flip may give another sound file."""
    whole, places, choice = Path(f"{kind}.h5").read_bytes(), [], random.Random(1)

    def add_places(_, node):
        if isinstance(node, h5py.Dataset) and node.dtype.kind != "O" and node.id.get_storage_size():
            start = node.id.get_chunk_info(0).byte_offset if node.chunks else node.id.get_offset()
            places.extend(range(start, start + node.nbytes))

    with h5py.File(f"{kind}.h5") as file:
        file.visititems(add_places)
    for _ in range(300 if os.environ.get("LODE_THOROUGH") else 5):
        flipped = bytearray(whole)
        for place in choice.sample(places, 2):
            flipped[place] ^= choice.randrange(1, 256)
        Path(BAD).write_bytes(flipped)
        # From a huge factor, which is sound, training rightly diverges.
        outcome(lode, choice.choice([command for command in READERS[kind] if "--iterations 1 --init" not in command]))


def test_foreign_files(lode):
    with h5py.File(BAD, "w") as file:
        file["weather/cities"] = ["Oslo", "Lima"]
    for command in sorted({command for commands in READERS.values() for command in commands if " -o " not in command}):
        assert outcome(lode, command) is None


@pytest.mark.parametrize("kind", READERS)
def test_files_of_another_kind(lode, kind):
    others = [
        commands[0] for other, commands in READERS.items() if other not in (kind, "itemsets", "codes", "checkpoint")
    ]
    shutil.copy(f"{kind}.h5", BAD)
    for command in others:
        serves = command in READERS[kind] or ("--vocab" in command and kind in ("cooccurrence", "vectors"))
        assert (outcome(lode, command) is not None) == serves, command
