"""The search against the definitions."""

import random
from itertools import product
from math import comb
from pathlib import Path

import pytest
from support.baskets import dense, frequent, items_of, listed, of_kind, output_order, rules, sparse, write_baskets

SHAPES = {"dense": (dense, 40), "sparse": (sparse, 2)}
KINDS = ["all", "closed", "maximal"]


def mine(lode, *options, kind="all", **how):
    return lode("itemsets", "mine", "data.txt", *options, *([] if kind == "all" else [f"--{kind}"]), **how)


def in_order(baskets, found):
    key = output_order(baskets)
    return sorted(found.items(), key=lambda pair: key(pair[0]))


def assert_totals(result, found):
    sizes = [len(itemset) for itemset in found]
    assert result["itemsets"] == len(found)
    assert result["sum_of_counts"] == sum(found.values())
    assert result["by_size"] == [sizes.count(size) for size in range(1, max(sizes, default=0) + 1)]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_agrees_with_brute_force(device, shape, seed):
    make, least = SHAPES[shape]
    baskets = make(seed)
    write_baskets("data.txt", baskets)
    everything = frequent(baskets, least)
    for kind in KINDS:
        found = of_kind(everything, kind)
        run = mine(device, "--min-count", least, "--threads", 3, kind=kind)
        assert listed(run) == in_order(baskets, found)
        assert all(float(row[1]) == pytest.approx(int(row[0]) / len(baskets), rel=1e-11) for row in run.rows[:500])
        assert_totals(run.result, found)
        assert_totals(mine(device, "--min-count", least, "--count-only", kind=kind).result, found)


@pytest.mark.parametrize("least", [40, 41, 150])
def test_maximal_itemsets_of_long_bitmaps(lode, least):
    """Sorted rows make an extension lack transactions in one part of the bitmaps only."""
    baskets, repeats = sorted(dense(3), key=sorted), 150
    write_baskets("data.txt", [basket for basket in baskets for _ in range(repeats)])
    found = {itemset: repeats * count for itemset, count in of_kind(frequent(baskets, least), "maximal").items()}
    assert listed(mine(lode, "--min-count", repeats * least, "--device", "cpu", kind="maximal")) == in_order(
        baskets, found
    )


@pytest.mark.parametrize("seed", range(25))
def test_tiny_inputs_agree_with_brute_force(lode, seed):
    baskets = dense(seed, rows=1 + seed, items=1 + seed % 7)
    write_baskets("data.txt", baskets)
    least = 1 + seed % 4
    for kind in KINDS:
        found = of_kind(frequent(baskets, least), kind)
        assert listed(mine(lode, "--min-count", least, "--layout", "baskets", kind=kind)) == in_order(baskets, found)


def test_wide_classes_on_each_instruction_set(device):
    """Wide enough for several tiles on a GPU, and for condensing on a CPU."""
    draw = random.Random(5)
    baskets = [{f"i{i}" for i in range(45) if draw.random() < 0.3} for _ in range(2500)]
    write_baskets("data.txt", baskets)
    everything = frequent(baskets, 60)
    for level, kind in product(["baseline", "avx2", "avx512"], KINDS):
        run = mine(device, "--min-count", 60, kind=kind, env={"LODE_CPU": level})
        assert dict(listed(run)) == of_kind(everything, kind)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("shape", "needed", "banned"), [("dense", ["i2", "i5"], "i3"), ("sparse", ["1"], "0")])
def test_constraints(device, shape, needed, banned, kind):
    make, least = SHAPES[shape]
    baskets = make(3)
    write_baskets("data.txt", baskets)
    found = of_kind(frequent(baskets, least), kind)
    cases = [
        (["--min-size", 3, "--max-size", 7], {s: n for s, n in found.items() if 3 <= len(s) <= 7}),
        (["--max-size", 2], {s: n for s, n in found.items() if len(s) <= 2}),
        ([f"--require={item}" for item in needed], {s: n for s, n in found.items() if s >= set(needed)}),
        (["--exclude", banned], of_kind(frequent([b - {banned} for b in baskets], least), kind)),
    ]
    for options, expected in cases:
        assert listed(mine(device, "--min-count", least, *options, kind=kind)) == in_order(baskets, expected)
        assert_totals(mine(device, "--min-count", least, *options, "--count-only", kind=kind).result, expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_top_is_the_head_of_a_stable_sort(device, shape, kind):
    make, least = SHAPES[shape]
    baskets = make(4)
    write_baskets("data.txt", baskets)
    ranked = sorted(in_order(baskets, of_kind(frequent(baskets, least), kind)), key=lambda pair: -pair[1])
    threshold = ["--min-count", least] if kind == "maximal" else []
    for top in 1, 333:
        assert listed(mine(device, "--top", top, *threshold, kind=kind)) == ranked[:top]
    large = [pair for pair in ranked if len(pair[0]) >= 4][:20]
    assert listed(mine(device, "--top", 20, "--min-size", 4, *threshold, kind=kind)) == large
    assert listed(mine(device, "--top", 10**9, "--min-count", least, "--memory", "1M", kind=kind)) == ranked


def test_long_equal_transactions_need_no_enumeration(lode):
    write_baskets("data.txt", [{str(i) for i in range(50)}] * 3)
    assert mine(lode, "--min-count", 2, "--count-only").result["by_size"] == [comb(50, k) for k in range(1, 51)]
    assert mine(lode, "--min-count", 2, kind="maximal").result["by_size"] == [0] * 49 + [1]
    assert [row[2] for row in mine(lode, "--top", 4).rows] == ["0", "1", "0,1", "2"]


@pytest.mark.parametrize("support", ["0.28", "28%", "2.8e-1", ".27999999999999999999"])
def test_support_is_inclusive_and_exact(lode, support):
    write_baskets("data.txt", [{"a"}] * 7 + [{"b"}] * 6 + [{"c"}] * 12)
    assert mine(lode, "--min-support", support).rows == [["12", "0.48", "c"], ["7", "0.28", "a"]]
    assert len(mine(lode, "--min-support", "0.28000000000000000001").rows) == 1


def test_no_result_is_success_with_a_hint(device):
    write_baskets("data.txt", [{"a"}, {"a", "b"}, {"c"}, {"d"}])
    run = mine(device, "--min-support", "100%")
    assert run.out == "count\tsupport\titems\n"
    assert (run.result["itemsets"], run.result["by_size"], run.result["items"]) == (0, [], 4)
    assert "highest support present is 0.5" in run.err


@pytest.mark.parametrize(
    ("command", "options", "phrase"),
    [
        ("mine", [], "threshold"),
        ("mine", ["--min-count", 0], "--min-count"),
        *[("mine", ["--min-support", bad], "--min-support") for bad in ["0", "0%", "1.01", "101%", "-1", "x", "1e"]],
        ("mine", ["--min-count", 1, "--min-support", "1%"], "not both"),
        ("mine", ["--top", 1, "--closed", "--maximal"], "not both"),
        ("mine", ["--top", 1, "--min-size", 3, "--max-size", 2], "--min-size"),
        ("mine", ["--top", 1, "--require", "z"], 'no item "z"'),
        ("mine", ["--top", 1, "--require", "a", "--exclude", "a"], "both"),
        ("mine", ["--top", 1, "--bins", 3], "--layout table"),
        ("rules", ["--min-count", 1, "--min-confidence", "90"], "--min-confidence"),
        ("rules", ["--top", 1, "--sort", "lift"], "--min-support"),
        ("rules", ["--min-count", 1, "--min-lift", "-1"], "--min-lift"),
        ("rules", ["--min-count", 1, "--consequent", "z"], 'no item "z"'),
        ("rules", ["--min-count", 1, "-o", "rules.h5"], ".tsv or .csv"),
    ],
)
def test_bad_options_are_refused(lode, command, options, phrase):
    Path("data.txt").write_text("a b\n")
    lode.refuses(["itemsets", command, "data.txt", *options], phrase)


def find_rules(lode, least, confidence, *options):
    run = lode("itemsets", "rules", "data.txt", "--min-count", least, "--min-confidence", confidence, *options)
    assert run.result["rules"] == len(run.rows)
    return [((items_of(row[0]), items_of(row[1])), tuple(map(float, row[2:]))) for row in run.rows]


@pytest.mark.parametrize("most", [1, 3])
@pytest.mark.parametrize(("make", "least", "item"), [(dense, 150, "i3"), (sparse, 6, "1")])
def test_rules_agree_with_exact_fractions(device, make, least, item, most):
    baskets = make(6)
    write_baskets("data.txt", baskets)
    key = output_order(baskets)
    expected = rules(frequent(baskets, least), len(baskets), "0.6", most)
    ordered = sorted(expected, key=lambda rule: (key(rule[0]), key(rule[1])))
    found = find_rules(device, least, "60%", "--max-consequent", most)
    assert [rule for rule, _ in found] == ordered
    for rule, measures in found[::7]:
        assert measures == pytest.approx([float(x) for x in expected[rule]], rel=1e-11)
    cases = [
        (["--min-lift", 1], [r for r in ordered if expected[r][3] >= 1]),
        (["--consequent", item], [r for r in ordered if item in r[1]]),
        (["--require", item], [r for r in ordered if item in r[0] | r[1]]),
        (["--min-size", 3, "--max-size", 4], [r for r in ordered if 3 <= len(r[0] | r[1]) <= 4]),
        (["--top", 50], sorted(ordered, key=lambda r: -expected[r][0])[:50]),
    ]
    for options, wanted in cases:
        assert wanted
        assert [rule for rule, _ in find_rules(device, least, 0.6, "--max-consequent", most, *options)] == wanted


def test_confidence_is_inclusive_and_exact(lode):
    write_baskets("data.txt", [{"a", "b"}] * 7 + [{"a"}] * 18)
    assert len(find_rules(lode, 1, "0.28")) == 2
    assert len(find_rules(lode, 1, "0.280000000000000001")) == 1


@pytest.mark.parametrize("column", ["antecedent", "consequent", "count", "confidence", "leverage", "conviction"])
def test_sorting_is_stable_and_may_spill(lode, column):
    write_baskets("data.txt", dense(7))
    words = ["itemsets", "rules", "data.txt", "--min-count", 1, "--max-consequent", 2]
    plain = lode(*words)
    place = plain.out.split("\n", 1)[0].split("\t").index(column)
    expected = sorted(plain.rows, key=lambda row: row[place] if place < 2 else -float(row[place]))
    assert len(expected) > 100_000
    assert lode(*words, "--sort", column, "--memory", "1M").rows == expected


def test_a_spill_without_a_folder_says_so(lode):
    write_baskets("data.txt", dense(7))
    words = ["itemsets", "rules", "data.txt", "--min-count", 5, "--sort", "lift", "--memory", "1M", "-o", "out.tsv"]
    lode.refuses(words, "scratch files in missing", code=1, env={"TMPDIR": "missing"})
    assert [path.name for path in Path().iterdir()] == ["data.txt"]
