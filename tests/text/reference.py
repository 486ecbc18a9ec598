"""What the text commands should give, computed the slow and plain way, and corpora to try them on."""

import random
import re
import unicodedata
from collections import Counter
from fractions import Fraction
from itertools import groupby
from math import lcm
from pathlib import Path

import h5py

LONGEST_WORD = 1000


def kind_of(character):
    if unicodedata.name(character, "").startswith(("CJK UNIFIED IDEOGRAPH", "CJK COMPATIBILITY IDEOGRAPH")):
        return "alone"
    return "letter" if unicodedata.category(character)[0] in "LMN" else "gap"


def split_words(line):
    for kind, run in groupby(line, kind_of):
        characters = "".join(run)
        if kind != "gap":
            yield from characters if kind == "alone" else [characters]


def documents(text, tokens="words", keep_case=False):
    def nfc(word):
        return unicodedata.normalize("NFC", word)

    def form(word):
        return word if tokens == "spaces" else nfc(word) if keep_case else nfc(nfc(word).casefold())

    split = split_words if tokens == "words" else lambda line: re.findall("[^ \t]+", line)
    return [[form(w) for w in split(line) if len(w.encode()) <= LONGEST_WORD] for line in re.split("[\r\n]", text)]


def vocabulary(lines, min_count=1, max_words=None):
    counts = Counter(word for line in lines for word in line)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0].encode()))
    return [item for item in ranked if item[1] >= min_count][:max_words]


def pairs(lines, words, window=10, context="symmetric", weight="harmonic"):
    """Exact weights, rounded once, in the order of the words."""
    place = {word: i for i, word in enumerate(words)}
    unit = lcm(*range(1, window + 1))
    sums = Counter()
    for line in lines:
        kept = [place[word] for word in line if word in place]
        for distance in range(1, min(window, len(kept)) + 1):
            amount = unit // distance if weight == "harmonic" else unit
            for earlier, later in zip(kept, kept[distance:]):
                if context != "right":
                    sums[later, earlier] += amount
                if context != "left":
                    sums[earlier, later] += amount
    return [(words[a], words[b], float(Fraction(total, unit))) for (a, b), total in sorted(sums.items())]


def cells(run):
    return [line.replace("\\\\", "\\").split("\t") for line in run.out.split("\n")[1:-1]]


def listed_words(run):
    return [(word, int(count)) for word, count in cells(run)]


def listed_pairs(run):
    return [(word, context, float(weight)) for word, context, weight in cells(run)]


def stored_arrays(path):
    with h5py.File(path) as file:
        return [file["obs/_index"].asstr()[:], *(file["X"][name][:] for name in ("indptr", "indices", "data"))]


def stored_pairs(path):
    words, starts, columns, weights = stored_arrays(path)
    return [
        (word, words[columns[at]], weights[at]) for word, a, b in zip(words, starts, starts[1:]) for at in range(a, b)
    ]


ALPHABETS = [
    "abcdeABC",
    "abcdefghijklmnopqrstuvwxyz019",
    "абвгдЖЯё",
    "σςΣάΐ",
    "eé\u0301\u0323ßİﬁ",
    "的人\uf900𠀀あ",
    "한\u1112\u1161",
    "𐐀𐐨",
]
GAPS = [" "] * 12 + ["  ", "\t", ", ", "-", "\\", "’", "\u00a0", "😀", "。"]


def random_text(seed, tokens=3000, words=300, line_chance=0.08):
    rng = random.Random(seed)
    lengths = [1, 2, 3, 4, 7, 8, 9, 16, 17, 40]
    spellings = ["".join(rng.choices(rng.choice(ALPHABETS), k=rng.choice(lengths))) for _ in range(words)]
    chosen = rng.choices(spellings, [1 / (rank + 1) for rank in range(words)], k=tokens)
    return "".join(word + rng.choice(["\n", "\n\n", "\r\n"] if rng.random() < line_chance else GAPS) for word in chosen)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode() if isinstance(text, str) else text)
    return path
