"""The files that measurements and dictionaries come in."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.signals import assert_same_codes, plant


def command(measurements, dictionary="atoms.npy", *options):
    return ["signal", "recover", measurements, "--dictionary", dictionary, "--sparsity", 4, "-o", "out.npy", *options]


def text_of(matrix, separator=","):
    return "".join(separator.join(str(value) for value in row) + "\n" for row in matrix)


def with_row_names(text, header):
    return header + "\n" + "".join(f"{i},{line}" for i, line in enumerate(text.splitlines(keepends=True)))


SPELLINGS = {
    "plain": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: " " + text.replace(",", "  "),
    "padded": lambda text: text.replace(",", " , "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n").rstrip(),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "headed": lambda text: "Run 7 of 2024\n# made today\n" + text_of([[f"m{i}" for i in range(60)]]) + text + ",,,\n",
    "data frame": lambda text: with_row_names(text, "," + ",".join(map(str, range(60)))),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_as_people_save_it(lode, spelling):
    y, _, expected = plant()
    Path("y.csv").write_bytes(SPELLINGS[spelling](text_of(y)).encode())
    lode(*command("y.csv"))
    assert_same_codes(np.load("out.npy"), expected)


def test_packed_recoded_piped_and_complex_text(lode):
    y, dictionary, expected = plant(dtype="c16")
    np.savetxt("atoms.txt.gz", dictionary)
    Path("y.gz").write_bytes(gzip.compress(text_of(y).encode()))
    lode(*command("y.gz", "atoms.txt.gz"))
    assert_same_codes(np.load("out.npy"), expected)
    lode(*command("-", "atoms.npy", "--encoding", "UTF-16"), stdin=text_of(y).encode("utf-16"))
    assert_same_codes(np.load("out.npy"), expected)


def test_lines_longer_than_a_piece(lode):
    y, dictionary, _ = plant(measurements=4, atoms=170_000, signals=2)
    np.savetxt("atoms.txt", dictionary)
    lode(*command("y.npy", "atoms.txt"))
    assert abs(np.load("out.npy") @ dictionary.T - y).max() < 1e-4


@pytest.mark.parametrize(
    "text, phrases",
    [
        ("1,2,3\n4,5\n", ["line 2", "2 numbers"]),
        ("1,nan,3\n", ["line 1, column 2", "finite"]),
        ("NaN,2,3\n1,2,3\n", ["line 1, column 1", "finite"]),
        ("NA,NA,NA\n1,2,3\n", ["line 1, column 1"]),
        ("1,2,3\n#DIV/0!,2,3\n", ["line 2, column 1"]),
        ("oops,2,3\n1,2,3\n", ["line 1, column 1"]),
        (",2,3\n1,2,3\n", ["line 1, column 1"]),
        ("1,2,3\n\n4,,6\n", ["line 3, column 2"]),
        ("0,1,2\n1.5,2,3\n", ["line 1", "header"]),
        ("1,2,3\r4,5,6\r", ["carriage return"]),
        ("1\0", ["--encoding"]),
        ("", ["no numbers"]),
    ],
)
def test_bad_text(lode, text, phrases):
    Path("y.csv").write_bytes(text.encode())
    lode.refuses(command("y.csv"), "y.csv", *phrases)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_hdf5(lode, dtype):
    y, dictionary, expected = plant(dtype=dtype)
    with h5py.File("both.h5", "w") as file, h5py.File("one.h5", "w") as one, h5py.File("odd.h5", "w") as odd:
        file["measurements"], file["dictionary"], odd["a"], odd["b"] = y, dictionary, y, dictionary
        one.create_dataset("run/values", data=y, compression="gzip")
    for inputs in [
        ["both.h5", "both.h5"],
        ["one.h5"],
        ["odd.h5", "odd.h5", "--dataset", "a", "--dictionary-dataset", "b"],
    ]:
        lode(*command(*inputs))
        assert np.load("out.npy").dtype == dtype
        assert_same_codes(np.load("out.npy"), expected)
    lode.refuses(command("odd.h5"), "odd.h5", "2 arrays")


@pytest.mark.parametrize("dtype", [">f4", ">f8", "i1", ">i2", "i8"])
def test_other_number_types(lode, dtype):
    _, dictionary, expected = plant()
    np.save("atoms.npy", np.sign(dictionary).astype(dtype))
    np.save("y.npy", expected @ np.sign(dictionary).T)
    lode(*command("y.npy"))
    assert_same_codes(np.load("out.npy"), expected)


def test_damaged_npy(lode):
    y, _, _ = plant()
    whole = Path("y.npy").read_bytes()
    for damaged, phrase in [
        (whole[:-1], "cut short"),
        (whole.replace(b"(20, 60), }" + b" " * 16, b"(999999999999999999, 60), }"), "cut short"),
        (whole[:40], "header"),
        (whole.replace(b"(20", b"(-2"), "header"),
        (whole.replace(b"<f4", b"|O8"), "type"),
        (b"PK" + whole, "not a .npy"),
    ]:
        Path("bad.npy").write_bytes(damaged)
        lode.refuses(command("bad.npy"), "bad.npy", phrase)
    np.save("bad.npy", y[None])
    lode.refuses(command("bad.npy"), "3 dimensions")
    lode.refuses(command("absent.npy"), "absent.npy")
