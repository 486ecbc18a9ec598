"""The layouts, files as people save them, and what lode writes."""

import csv
import gzip
import io
import random
from pathlib import Path

import h5py
import pytest
from support.baskets import dense, frequent, listed, write_baskets

BASKETS = [{"whole milk", "bread"}, {"bread"}, {"bread", "café", "whole milk"}, {"007", "7", "#12"}]
PLAIN = "whole milk,bread\nbread\nbread,café,whole milk\n007,7,#12\n"


def mine(lode, text, *options, **how):
    Path("data.txt").write_bytes(text.encode() if isinstance(text, str) else text)
    return lode("itemsets", "mine", "data.txt", "--min-count", 1, *options, **how)


def assert_reads(lode, text, baskets, *options, **how):
    run = mine(lode, text, *options, **how)
    assert dict(listed(run)) == frequent(baskets, 1)
    assert run.result["transactions"] == len(baskets)
    assert run.result["items"] == len(set().union(*baskets))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", " , "),
        "\ufeff" + PLAIN.replace("\n", "\r\n\r\n").rstrip(),
        "sep=;\n" + PLAIN.replace(",", ";"),
        'whole milk,bread,,\n,bread,,bread\n,,,\n"bread",café,"whole milk",\n007,7,#12,7\n',
        '"whole milk" bread\nbread \n bread  café "whole milk"\n007 7 #12\n',
        gzip.compress(PLAIN.encode(), mtime=0),
    ],
    ids=range(9),
)
def test_baskets_as_people_save_them(lode, text):
    assert_reads(lode, text, BASKETS)


def test_numbers_are_names(lode):
    lines = ["0 00 10 1234567 12345678 123456789012 10", "1234567 0 1x 16777216", "10  0 ", "0"] * 2
    assert_reads(lode, "1 2\t3\n1 2\n", [{"1", "2", "3"}, {"1", "2"}])
    assert_reads(lode, "\n".join(lines), [set(line.split()) for line in lines])


def test_other_encodings_and_standard_input(lode):
    assert_reads(lode, PLAIN.encode("utf-16"), BASKETS, "--encoding", "UTF-16")
    run = lode("itemsets", "mine", "-", "--min-count", 1, stdin=PLAIN.encode())
    assert dict(listed(run)) == frequent(BASKETS, 1)


def test_a_basket_may_be_very_wide(lode):
    run = mine(lode, (",".join(f"n{i}" for i in range(3000)) + "\n") * 2, "--maximal")
    assert run.result["by_size"] == [0] * 2999 + [1]


TABLE = [{"colour=red", "size=1"}, {"colour=red"}, {"size=2"}]


@pytest.mark.parametrize(
    "text",
    [
        "colour,size\nred,1\nred,\n\n,2\n",
        "Survey\n# made today\ncolour;size\r\nred;1\r\nred;\r\n;\r\n;2",
        ',"colour",size\n0,red,1\n1,red,\n2,,2\n',
    ],
)
def test_table(lode, text):
    assert_reads(lode, text, TABLE, "--layout", "table")


def test_table_without_header_or_with_chosen_columns(lode):
    assert_reads(lode, "red,1\nred,\n", [{"1=red", "2=1"}, {"1=red"}], "--layout", "table", "--no-header")
    text = "id,colour,size\n1,red,1\n2,red,\n3,,2\n"
    assert_reads(lode, text, TABLE, "--layout", "table", "--columns", "Colour,3")


@pytest.mark.parametrize("ranks", [0, 3])
def test_bins_are_quantiles(lode, ranks):
    rows = [f"{n - 50},{n % 2},{'x' if n == 3 else n},{min(n, 30)}.5\n" for n in range(100)] * 40 + ["NA,,,\n"]
    random.Random(1).shuffle(rows)
    options = ["--layout", "table", "--bins", 4, "--max-size", 1]
    counts = {row[2]: int(row[0]) for row in mine(lode, "a,b,c,d\n" + "".join(rows), *options, ranks=ranks).rows}
    assert sum(name.startswith("c=") for name in counts) == 100
    assert {name: count for name, count in counts.items() if name[0] != "c"} == {
        **dict.fromkeys(["a=-50..-26", "a=-25..-1", "a=0..24", "a=25..49", "d=0.5..24.5"], 1000),
        **{"a=NA": 1, "b=0": 2000, "b=1": 2000, "d=25.5..30.5": 3000},
    }


@pytest.mark.parametrize(
    ("header", "line", "options"),
    [
        ("", "{t} {i}", []),
        ("", "T{t},{i}", []),
        ("transaction,item\n", "T{t},{i}", []),
        ("visit\tthing\n", "{t}\t{i}", []),
        ("Product Name;quantity;OrderID\n", "{i};2;{t}", []),
        ("a,b,c\n", "{i},x,T{t}", ["--columns", "c,a"]),
    ],
)
def test_pairs_in_any_order(lode, header, line, options):
    baskets = dense(1, rows=30, items=4)
    lines = [line.format(t=t, i=item) + "\n" for t, basket in enumerate(baskets) for item in sorted(basket)] * 2
    random.Random(1).shuffle(lines)
    assert_reads(lode, header + "".join(lines), baskets, "--layout", "pairs", *options)


def test_pairs_meet_across_ranks(lode):
    baskets = dense(2, rows=3000, items=4)
    lines = [f"{t},{item}\n" for t, basket in enumerate(baskets) for item in sorted(basket)]
    random.Random(1).shuffle(lines)
    assert_reads(lode, "".join(lines), baskets, "--layout", "pairs", ranks=3)


@pytest.mark.parametrize("text", ["a,b,c\n1,0,0\n1,1,0\n0,0,0\n", ",a,b\n0,True,False\n1,TRUE,true\n2,False,\n"])
def test_flags(lode, text):
    assert_reads(lode, text, [{"a"}, {"a", "b"}, set()], "--layout", "flags")


@pytest.mark.parametrize(
    ("text", "options", "phrases"),
    [
        ("a,b\n1,0\n0,1\n", [], ["--layout flags"]),
        ("a\tb\nTrue\tFalse\n", [], ["--layout flags"]),
        ("colour,size\nred,1\nblue,2\n", [], ["--layout table"]),
        ("colour,shape\n" + "red,round\nblue,flat\n" * 5, [], ["--layout table"]),
        ("Survey\ncolour,size\nred,1\nblue,2\n", [], ["--layout table"]),
        ("1,2,3\n1,0,0\n0,1,1\n", [], ["--layout flags"]),
        ("order_id,product\n1,milk\n", [], ["--layout pairs"]),
        ("\n\n", [], ["no transactions"]),
        ("a,b\n", ["--layout", "table"], ["no transactions"]),
        ('a,b\n"c,d\n', [], ["line 2", "quote"]),
        (b"a,b\ncaf\xe9\n", [], ["line 2", "--encoding"]),
        ("a,b\n1,2\n1,2,3\n1,2\n", ["--layout", "table"], ["line 3", "column 3"]),
        ("a,b\n1,2\n\n1\n1,2\n", ["--layout", "table"], ["line 4", "short"]),
        ("a,a\n1,2\n", ["--layout", "table"], ['"a" twice']),
        ("a,b\n1,2\n", ["--layout", "table", "--columns", "z"], ['"z"']),
        ('a,b\n"1,234",2\n', ["--layout", "table", "--bins", 2], ["ambiguous"]),
        ("a,b\n1,0\n1,2\n", ["--layout", "flags"], ["line 3", '"2" under "b"']),
        ("1,a\n2,\n", ["--layout", "pairs"], ["line 2", "item"]),
        ("order,x,y\n1,a,b\n", ["--layout", "pairs"], ["--columns"]),
    ],
)
def test_bad_input_is_named(lode, text, options, phrases):
    Path("data.txt").write_bytes(text.encode() if isinstance(text, str) else text)
    lode.refuses(["itemsets", "mine", "data.txt", "--min-count", 1, *options], "data.txt", *phrases)


def test_a_bad_line_on_a_later_rank_is_told_once(lode):
    Path("data.txt").write_text("a,b\n" + "1,0\n" * 90_000 + "1,x\n")
    lode.refuses(["itemsets", "mine", "data.txt", "--top", 1, "--layout", "flags"], "line 90002", ranks=3)


def test_names_are_escaped_and_never_formulas(lode):
    text = '"a,b",=c\\d,"e\tf"\n'
    assert mine(lode, text, "--maximal").rows == [["1", "1", "a\\,b,e\\tf,=c\\\\d"]]
    mine(lode, text, "--max-size", 2, "-o", "out.csv")
    cells = [row[2] for row in csv.reader(io.StringIO(Path("out.csv").read_text()))]
    assert cells[:5] == ["items", "a\\,b", "e\tf", "a\\,b,e\tf", "'=c\\\\d"]


@pytest.mark.parametrize("ranks", [0, 3])
def test_import_changes_no_result(lode, ranks):
    baskets = dense(3, rows=2000, items=6)
    Path("data.txt").write_text("".join(" ".join([*sorted(b), "all"]) + "\n" for b in baskets))
    stored = lode("import", "data.txt", "--layout", "baskets", "-o", "data.h5", ranks=ranks).result
    assert (stored["transactions"], stored["entries"]) == (2000, sum(map(len, baskets)))
    assert lode("info", "data.h5").result == {"kind": "transactions", "format": 1, **stored}
    expected = lode("itemsets", "mine", "data.txt", "--min-count", 9).out
    assert lode("itemsets", "mine", "data.h5", "--min-count", 9, ranks=ranks).out == expected
    lode("export", "data.h5", "-o", "pairs.csv")
    assert lode("itemsets", "mine", "pairs.csv", "--layout", "pairs", "--min-count", 9).out == expected
    with h5py.File("data.h5") as file:
        names, starts, indices = file["var/_index"].asstr()[:], file["X/indptr"][:], file["X/indices"][:]
        assert [sorted(names[indices[a:b]]) for a, b in zip(starts, starts[1:])] == list(map(sorted, baskets))


def test_stored_pairs_keep_their_ids_and_ratings_serve_as_baskets(lode):
    Path("pairs.csv").write_text("user,item,rating\nann,tea,1\nbob,tea,4\nann,jam,2\nbob,egg,0\n")
    lode("import", "pairs.csv", "--layout", "pairs", "--columns", "user,item", "-o", "pairs.h5")
    assert lode("export", "pairs.h5").rows == [["ann", "jam"], ["ann", "tea"], ["bob", "egg"], ["bob", "tea"]]
    lode("import", "pairs.csv", "-o", "ratings.h5")
    assert [row[2] for row in lode("itemsets", "mine", "ratings.h5", "--top", 9).rows] == ["tea", "jam", "tea,jam"]


@pytest.mark.parametrize("least", [5, 9999])
def test_itemsets_in_hdf5(lode, least):
    write_baskets("data.txt", dense(4))
    words = ["itemsets", "mine", "data.txt", "--min-count", least, "--memory", "1M"]
    run = lode(*words)
    lode(*words, "-o", "out.h5")
    with h5py.File("out.h5") as file:
        names, starts, indices = file["var/_index"].asstr()[:], file["X/indptr"][:], file["X/indices"][:]
        itemsets = [frozenset(names[indices[a:b]]) for a, b in zip(starts, starts[1:])]
        assert list(zip(itemsets, file["obs/count"][:])) == listed(run)
        assert list(file["obs/support"][:] * 700) == pytest.approx(list(file["obs/count"][:]))
    assert lode("export", "out.h5").out == run.out
    told = lode("info", "out.h5").result
    assert (told["kind"], told["rows"], told["transactions"]) == ("itemsets", len(run.rows), 700)
    lode.refuses(["itemsets", "mine", "out.h5", "--top", 1], "transactions are needed")


@pytest.mark.filterwarnings("ignore:Transforming to str index")
def test_anndata_opens_both_kinds(lode):
    anndata = pytest.importorskip("anndata")
    run = mine(lode, PLAIN)
    mine(lode, PLAIN, "-o", "out.h5ad")
    lode("import", "data.txt", "--layout", "baskets", "-o", "data.h5ad")
    found, stored = anndata.read_h5ad("out.h5ad"), anndata.read_h5ad("data.h5ad")
    assert [set(stored.var_names[row]) for row in stored.X.toarray()] == BASKETS
    assert list(zip((set(found.var_names[row]) for row in found.X.toarray()), found.obs["count"])) == listed(run)


@pytest.mark.parametrize("name", ["X/indices", "X/indptr"])
def test_damaged_files_are_refused(lode, name):
    mine(lode, PLAIN, "-o", "out.h5")
    lode("import", "data.txt", "--layout", "baskets", "-o", "data.h5")
    for path in "out.h5", "data.h5":
        with h5py.File(path, "r+") as file:
            file[name][1] = 1000
        lode.refuses(["export", path], path, "X")


def test_info_describes_a_kind_that_it_does_not_know(lode):
    with h5py.File("new.h5", "w") as file:
        file.attrs.update(lode_kind="novelty", lode_format=1)
        file["uns/depth"] = 3
    assert lode("info", "new.h5").result == {"kind": "novelty", "format": 1, "depth": 3}


def test_a_table_of_many_short_cells(lode):
    """More kinds of cells than a thread remembers, and the same ones in both columns."""
    chance = random.Random(1)
    rows = [["v" + "0" * chance.randrange(6) + str(chance.randrange(900)) for _ in "ab"] for _ in range(20000)]
    text = "a,b\n" + "".join(f"{a},{b}\n" for a, b in rows)
    assert_reads(lode, text, [{f"a={a}", f"b={b}"} for a, b in rows], "--layout", "table")
