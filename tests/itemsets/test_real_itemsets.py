"""Counts on which other miners agree."""

import csv

import pytest

FILES = ["chess.dat", "retail.dat", "T10I4D100K.dat", "groceries.csv", "mushrooms.csv", "connect-4.tsv"]


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize("name", FILES)
def test_expected_counts(device, data, name, kind):
    with open(data / "expected.tsv") as table:
        rows = [r for r in csv.DictReader(table, delimiter="\t") if (r["file"], r["kind"]) == (f"{name}.gz", kind)]
    assert rows
    for row in rows:
        words = ["itemsets", "mine", data / row["file"], "--min-count", row["min_count"]]
        words += [] if row["layout"] == "baskets" else ["--layout", row["layout"]]
        words += [] if kind == "all" else [f"--{kind}"]
        # Counting takes short cuts that listing cannot.
        for how in ["--count-only"], ["-o", "/dev/null"]:
            result = device(*words, *how).result
            assert result["itemsets"] == int(row["itemsets"])
            assert result["sum_of_counts"] == int(row["sum_of_counts"])
            assert result["by_size"] == [int(n) for n in row["by_size"].split(",")]


@pytest.mark.parametrize(
    ("count", "confidence", "single", "any_size", "best"),
    [
        (10, 0.8, 410, 413, ("liquor,red/blush wine", "bottled beer", 19, 11.2353)),
        (10, 0.5, 5668, 5829, ("Instant food products,soda", "hamburger meat", 12, 18.9957)),
        (60, 0.25, 463, 467, ("herbs", "root vegetables", 69, 3.9565)),
    ],
)
def test_grocery_rules(device, data, count, confidence, single, any_size, best):
    words = ["itemsets", "rules", data / "groceries.csv.gz", "--min-count", count, "--min-confidence", confidence]
    run = device(*words, "--sort", "lift")
    assert run.result["rules"] == len(run.rows) == single
    first = run.rows[0]
    assert (",".join(sorted(first[0].split(","))), first[1], int(first[2]), round(float(first[5]), 4)) == best
    assert device(*words, "--max-consequent", 99).result["rules"] == any_size


@pytest.mark.parametrize(("name", "count"), [("retail.dat.gz", 10), ("chess.dat.gz", 1918)])
def test_real_output_is_the_same_everywhere(lode, device, data, name, count):
    words = ["itemsets", "mine", data / name, "--min-count", count]
    expected = lode(*words, "--device", "cpu", "--threads", 1).out
    assert device(*words, "--threads", 3, "--memory", "1M").out == expected
    assert device(*words, ranks=2).out == expected
