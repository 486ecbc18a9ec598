"""Seeded transactions, and a plain miner that follows the definitions."""

import random
from collections import Counter
from fractions import Fraction
from itertools import combinations
from pathlib import Path


def dense(seed, rows=700, items=11):
    """With an item in every row, twins, and an item that implies another."""
    draw = random.Random(seed)
    shares = [draw.uniform(0.2, 0.9) for _ in range(items)]
    baskets = [{f"i{i}" for i in range(items) if draw.random() < shares[i]} | {"all"} for _ in range(rows)]
    return [b | ({"twin"} if "i1" in b else set()) | ({"i3"} if "i2" in b else set()) for b in baskets]


def sparse(seed, rows=3000, items=2500):
    """A few common items over a long tail, and patterns that recur."""
    draw = random.Random(seed)
    patterns = [draw.sample(range(items), draw.randint(2, 5)) for _ in range(300)]
    baskets = []
    for _ in range(rows):
        basket = {draw.randrange(items) for _ in range(2)} | {i for i in draw.choice(patterns) if draw.random() < 0.85}
        baskets.append({str(i) for i in basket | {i for i in range(3) if draw.random() < 0.6}})
    return baskets


def write_baskets(path, baskets, separator=" "):
    Path(path).write_text("".join(separator.join(sorted(basket)) + "\n" for basket in baskets))
    return path


def frequent(baskets, least):
    """Extends every frequent itemset by every later item."""
    holders = {}
    for row, basket in enumerate(baskets):
        for item in basket:
            holders.setdefault(item, set()).add(row)
    found, level = {}, {frozenset([item]): rows for item, rows in holders.items() if len(rows) >= least}
    while level:
        found |= {itemset: len(rows) for itemset, rows in level.items()}
        level = {
            itemset | {item}: rows & holders[item]
            for itemset, rows in level.items()
            for item, count in Counter(item for row in rows for item in baskets[row]).items()
            if count >= least and item > max(itemset)
        }
    return found


def of_kind(found, kind):
    beaten = {
        itemset - {item}
        for itemset, count in found.items()
        for item in itemset
        if kind == "maximal" or (kind == "closed" and found.get(itemset - {item}) == count)
    }
    return {itemset: count for itemset, count in found.items() if itemset not in beaten}


def output_order(baskets):
    """A sort key: the itemset as a binary number whose lowest bit is the most frequent item."""
    counts = Counter(item for basket in baskets for item in basket)
    ranked = sorted(counts, key=lambda item: (-counts[item], not item.isdigit(), len(item), item))
    bits = {item: 1 << place for place, item in enumerate(ranked)}
    return lambda itemset: sum(bits[item] for item in itemset)


def rules(found, total, confidence, most=1):
    """Maps (antecedent, consequent) to count, support, confidence, lift, leverage and conviction."""
    result = {}
    for itemset, count in found.items():
        for size in range(1, min(most, len(itemset) - 1) + 1):
            for consequent in map(frozenset, combinations(itemset, size)):
                trust, base = Fraction(count, found[itemset - consequent]), Fraction(found[consequent], total)
                if trust < Fraction(confidence):
                    continue
                support = Fraction(count, total)
                conviction = (1 - base) / (1 - trust) if trust < 1 else float("inf")
                measures = count, support, trust, trust / base, support - support / trust * base, conviction
                result[itemset - consequent, consequent] = measures
    return result


def items_of(cell):
    return frozenset(cell.split(","))


def listed(run):
    """The itemsets that a run printed, in order, with their counts."""
    return [(items_of(items), int(count)) for count, _, items in run.rows]
