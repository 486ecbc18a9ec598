"""Corpora with known structure, and plain NumPy versions of what the word vectors should be."""

import gzip
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from text import reference

DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")


def dictionary_corpus():
    if not DICTIONARY.exists():
        pytest.skip("dict-gcide is not installed")
    paragraphs = re.split(b"\n\n+", gzip.decompress(DICTIONARY.read_bytes()))
    return b"\n".join(re.sub(b"[^a-z]+", b" ", paragraph.lower()) for paragraph in paragraphs)


def topical_text(lines=1500, topics=6, words=15, seed=0):
    """Most of a line's words are of one topic. Topic 2's words are t2w0, t2w1 and so on."""
    random = np.random.default_rng(seed)
    own = (topics * random.random((lines, 1)) ** 1.5).astype(int)
    chosen = np.where(random.random((lines, 12)) < 0.7, own, random.integers(topics, size=(lines, 12)))
    numbers = (words * random.random((lines, 12)) ** 1.5).astype(int)
    return "".join(" ".join(f"t{topic}w{n}" for topic, n in zip(*line)) + "\n" for line in zip(chosen, numbers))


def count_matrix(text, min_count=5, **window):
    lines = reference.documents(text)
    words = [word for word, _ in reference.vocabulary(lines, min_count)]
    place = {word: i for i, word in enumerate(words)}
    counts = np.zeros((len(words), len(words)))
    for word, context, weight in reference.pairs(lines, words, **window):
        counts[place[word], place[context]] = weight
    return words, counts


def ppmi(counts):
    contexts = counts.sum(axis=0) ** 0.75
    expected = np.outer(counts.sum(axis=1), contexts / contexts.sum())
    return np.log(np.maximum(1, counts / np.where(counts > 0, expected, 1)))


def stored(path):
    with h5py.File(path) as file:
        return list(file["obs/_index"].asstr()[:]), file["obsm/vectors"][:]


def assert_same(path, other, tolerance=0):
    (words, values), (other_words, other_values) = stored(path), stored(other)
    assert words == other_words
    np.testing.assert_allclose(values, other_values, rtol=0, atol=tolerance * np.abs(other_values).max())


def unit(values):
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


def word2vec_text(words, values, header=True):
    lines = [" ".join([word, *(repr(float(value)) for value in row)]) + "\n" for word, row in zip(words, values)]
    return (f"{len(words)} {len(values[0])}\n" if header else "") + "".join(lines)


def word2vec_binary(words, values, end=b"\n"):
    records = [word.encode() + b" " + np.asarray(row, "<f4").tobytes() + end for word, row in zip(words, values)]
    return f"{len(words)} {len(values[0])}\n".encode() + b"".join(records)


def keyed_vectors():
    return pytest.importorskip("gensim.models", reason="gensim is not installed").KeyedVectors
