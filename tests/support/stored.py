"""The files in tests/stored: the made-up data that they hold, and the commands that wrote them.

They are never written again, as every later release has to open them. A new lode_format adds files.
"""

import shutil
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parents[1] / "stored"

USERS, ITEMS = ["7", "007", "Zoë", "ann", "bob b"], ["1", "2", "10", "tea"]
# The last repeats a pair.
RATINGS = [
    *(
        (user, item, 1 + (3 * u + 2 * i) % 9 / 2, 1700000000 + 100 * u + i)
        for u, user in enumerate(USERS)
        for i, item in enumerate(ITEMS)
        if u != i
    ),
    ("ann", "1", 4.5, 1700009999),
]
BASKETS = [["bread", "milk"], ["bread", "café", "milk"], ["café", "milk"], ["jam"], ["bread", "café", "jam", "milk"]]
CORPUS = "the cat sees the dog\nthe dog sees a café\na cat naps\n"
# Two frames of 16, each a single tone.
RECORDING = np.concatenate([np.cos(np.pi * k * np.arange(16) / 8) / k for k in (2, 4)])
ATOMS = np.array([[2.0, 0, 0, 0, 1], [0, 1, 0, 0, 1], [0, 0, 4, 0, 1], [0, 0, 0, 1, -1]])
CODES = np.array([[1.5, 0, 0, 0, 0], [0, 0, -2, 0, 0], [0, 0, 0, 0, 0.25]])

TRAIN = "factor train ratings.csv --factors 2 --lambda 0.1 --iterations 3"
MADE_BY = {
    "ratings": "import ratings.csv -o ratings.h5",
    "model": f"{TRAIN} --test-pairs held.csv -o model.h5",
    "transactions": "import baskets.txt --layout baskets -o transactions.h5",
    "itemsets": "itemsets mine baskets.txt --min-count 2 -o itemsets.h5",
    "vocabulary": "text vocab corpus.txt -o vocabulary.h5",
    "cooccurrence": "text cooccur corpus.txt --window 2 -o cooccurrence.h5",
    "vectors": "text embed corpus.txt --min-count 1 --method random-indexing --dimensions 6 --nonzeros 2 -o vectors.h5",
    "samples": "signal sample recording.npy --frame 16 --rate 8 --sample-rate 8000 -o samples.h5",
    "codes": "signal recover y.npy --dictionary atoms.npy --sparsity 1 -o codes.h5",
    "checkpoint": f"{TRAIN} --checkpoint checkpoint.h5 --time-limit 0s",
}


def write_inputs():
    lines = ["user,item,rating,timestamp", *(",".join(map(str, rating)) for rating in RATINGS)]
    Path("ratings.csv").write_text("\n".join(lines) + "\n", "utf-8")
    Path("held.csv").write_text("user,item\n7,tea\n")
    Path("baskets.txt").write_text("".join(",".join(basket) + "\n" for basket in BASKETS), "utf-8")
    Path("corpus.txt").write_text(CORPUS, "utf-8")
    np.save("recording.npy", RECORDING)
    np.save("atoms.npy", ATOMS)
    np.save("y.npy", CODES @ ATOMS.T)


def copy_all():
    """Puts the inputs and the stored files in the current folder."""
    write_inputs()
    for kind in MADE_BY:
        shutil.copyfile(FOLDER / f"{kind}.h5", f"{kind}.h5")
