"""`text neighbors`, `analogy` and `similarity`, against NumPy, SciPy and gensim."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from text.reference import write
from text.vectors import keyed_vectors, unit, word2vec_text

SECTIONS = ["family", "capitals", "gram1-plural"]


def planted(width=40, count=200, seed=0):
    """Word `a5` is to `b5` as `a9` is to `b9`, under noise. Some words come in other cases too."""
    random = np.random.default_rng(seed)
    roots = random.normal(size=(count, width))
    values = np.vstack([roots, roots + random.normal(size=width), roots[:30], roots[:10]])
    values = (values + 0.9 * random.normal(size=values.shape)) * random.uniform(0.01, 100, (len(values), 1))
    words = [f"{kind}{i}" for kind, n in [("aé", count), ("b", count), ("Aé", 30), ("AÉ", 10)] for i in range(n)]
    write("v.vec", word2vec_text(words, values.astype("f4")))
    return words, unit(values)


def write_questions(count=600):
    random = np.random.default_rng(1)
    questions = [[f"aé{i}", f"B{i}", f"AÉ{j}", f"b{j}"] for i, j in random.integers(0, 210, (count, 2)) if i != j]
    sections = {name: questions[i :: len(SECTIONS)] for i, name in enumerate(SECTIONS)}
    write(
        "q.txt", "".join(f": {name}\n" + "".join(" ".join(q) + "\n" for q in part) for name, part in sections.items())
    )
    return sections


def write_pairs(count=300):
    random = np.random.default_rng(2)
    pairs = [
        (f"Aé{i}", f"b{i + shift}", random.integers(3) - shift) for i, shift in random.integers(0, [210, 2], (count, 2))
    ]
    write("p.tsv", "# A title\n# Word 1\tWord 2\tHuman (mean)\n" + "".join(f"{a}\t{b}\t{r}\n" for a, b, r in pairs))
    return pairs


def ranking(values, query, given, top):
    cosines = values @ unit(query)
    return [(i, cosines[i]) for i in np.argsort(-cosines) if i not in given][:top]


@pytest.mark.parametrize("width", [3, 40, 1000])
def test_neighbors(device, width):
    words, values = planted(width)
    rows = device("text", "neighbors", "v.vec", "b7", "Aé3", "--top", 12).rows
    expected = [
        (word, rank + 1, words[i], pytest.approx(cosine, abs=1e-5))
        for word in ["b7", "Aé3"]
        for rank, (i, cosine) in enumerate(ranking(values, values[words.index(word)], [words.index(word)], 12))
    ]
    assert [(word, int(rank), other, float(cosine)) for word, rank, other, cosine in rows] == expected


def test_one_analogy(device):
    words, values = planted()
    rows = device("text", "analogy", "v.vec", "aé50", "b50", "aé60", "--top", 10**6, ranks=2).rows
    expected = ranking(values, values[250] - values[50] + values[60], [50, 250, 60], len(words))
    assert [row[1] for row in rows[:20]] == [words[i] for i, _ in expected[:20]]
    assert [float(row[2]) for row in rows] == pytest.approx([cosine for _, cosine in expected], abs=1e-5)


@pytest.mark.parametrize("ranks", [0, 2])
def test_questions(device, ranks):
    words, values = planted()
    table = {}
    for name, questions in write_questions().items():
        known = [[words.index(word.lower()) for word in q] for q in questions if all(w.lower() in words for w in q)]
        correct = 0
        for a, b, c, answer in known:
            given = [i for i, word in enumerate(words) if word.lower() in (words[a], words[b], words[c])]
            correct += (
                words[ranking(values, values[b] - values[a] + values[c], given, 1)[0][0]].lower() == words[answer]
            )
        table[name] = np.array([len(questions), len(known), correct])
    table |= {"semantic": table["family"] + table["capitals"], "syntactic": table["gram1-plural"]}
    table["overall"] = questions, answered, correct = table["semantic"] + table["syntactic"]
    assert 0 < correct < answered < questions
    run = device("text", "analogy", "v.vec", "--questions", "q.txt", ranks=ranks)
    assert [(row[0], *map(float, row[1:])) for row in run.rows] == [(k, *n, n[2] / n[1]) for k, n in table.items()]
    assert [run.result[key] for key in ("questions", "answered", "correct")] == [questions, answered, correct]
    assert run.result["accuracy"] == pytest.approx(correct / answered)


@pytest.mark.parametrize("ranks", [0, 2])
def test_similarity_averages_tied_ranks(lode, ranks):
    words, values = planted()
    vectors = dict(zip(words, values))
    scores = [(r, vectors[a.lower()] @ vectors[b]) for a, b, r in write_pairs() if a.lower() in words and b in words]
    run = lode("text", "similarity", "v.vec", "p.tsv", ranks=ranks)
    assert (run.result["pairs"], run.result["answered"]) == (300, len(scores))
    assert run.result["spearman"] == pytest.approx(spearmanr(*zip(*scores))[0], abs=1e-9)
    assert float(dict(run.rows)["spearman"]) == pytest.approx(run.result["spearman"])


@pytest.mark.parametrize(("options", "same"), [((), {}), (("--max-words", 300), {"restrict_vocab": 300})])
def test_scores_are_gensims(lode, options, same):
    planted()
    write_questions()
    write_pairs()
    theirs = keyed_vectors().load_word2vec_format("v.vec")
    _, sections = theirs.evaluate_word_analogies("q.txt", **same)
    rows = lode("text", "analogy", "v.vec", "--questions", "q.txt", *options).rows
    assert [(int(row[2]), int(row[3])) for row in rows[:3] + rows[-1:]] == [
        (len(section["correct"]) + len(section["incorrect"]), len(section["correct"])) for section in sections
    ]
    ours = lode("text", "similarity", "v.vec", "p.tsv", *options).result
    _, (spearman, _), unknown = theirs.evaluate_word_pairs("p.tsv", **same)
    assert [ours["spearman"], 100 - ours["answered"] / 3] == pytest.approx([spearman, unknown], abs=1e-6)


def test_keeping_case_leaves_questions_unanswered(lode):
    planted()
    write_questions()
    run = lode("text", "analogy", "v.vec", "--questions", "q.txt", "--keep-case")
    assert (run.result["answered"], run.result["accuracy"], run.rows[-1][-1]) == (0, None, "")
    write("p.tsv", "b1\tb2\t3\nB1\tb3\t4\n")
    run = lode("text", "similarity", "v.vec", "p.tsv", "--keep-case")
    assert (run.result["answered"], run.result["spearman"]) == (1, None)


def test_a_query_is_folded_and_stemmed_as_the_corpus_was(lode):
    write("c.txt", "Kings ruled the Straße\nking rules a cafe\u0301\n" * 5)

    def found(word, *options, output="v.h5", query=()):
        lode("text", "embed", "c.txt", "--dimensions", 3, *options, "-o", output)
        run = lode.attempt("text", "neighbors", output, word, *query)
        return run.rows[0][0] if run.code == 0 else run.complaints[0]

    assert found("STRASSE") == "strasse"
    assert found("CAFÉ") == "café"
    assert found("RULING", "--stem", "english") == "rule"
    assert found("Kings", "--keep-case") == "Kings"
    assert found("kings", "--keep-case").endswith('has no vector for "kings"')
    assert found("KING", "--tokens", "spaces").endswith('has no vector for "KING"')
    assert found("Queens", "--stem", "english").endswith('"Queens", which in its corpus would be "queen"')
    assert found("KING", output="v.vec") == "king"
    assert found("Ruling", "--stem", "english", output="v.bin", query=("--stem", "english")) == "rule"


def test_a_zero_vector_is_near_nothing(device):
    write("v.txt", "a 1 0\nzero 0 0\nb -1 0\nc 3 4\n")
    rows = device("text", "neighbors", "v.txt", "a").rows
    assert [(row[2], round(float(row[3]), 5)) for row in rows] == [("c", 0.6), ("zero", 0), ("b", -1)]


def test_files_as_people_save_them(lode):
    planted()
    clean = "".join(f"aé{i} b{i} aé{i + 1} b{i + 1}\n" for i in range(50))
    expected = lode("text", "analogy", "v.vec", "--questions", write("q.txt", clean)).result
    messy = "\ufeff# my own test set\r\n:family \r\n\r\n" + clean.replace(" ", " \t").replace("\n", " \r\n").rstrip()
    assert lode("text", "analogy", "v.vec", "--questions", write("q.txt", messy)).result == expected
    write("q.txt", clean.encode("latin-1"))
    assert lode("text", "analogy", "v.vec", "--questions", "q.txt", "--encoding", "latin1").result == expected
    lode.refuses(["text", "analogy", "v.vec", "--questions", "q.txt"], "q.txt, line 1", "--encoding")
    lode.refuses(["text", "analogy", "v.vec", "--questions", write("q.txt", clean.replace("\n", "\r"))], "carriage")

    pairs = write_pairs()
    expected = lode("text", "similarity", "v.vec", "p.tsv").result
    write("p.csv", "Word 1;Word 2;Human (mean)\r\n" + "".join(f"{a};{b};{r},5\r\n" for a, b, r in pairs))
    assert lode("text", "similarity", "v.vec", "p.csv").result == expected
    write("p.txt", "word1\tword2\tPOS\tSimLex999\n" + "".join(f"{a}\t{b}\tN\t{r}\n" for a, b, r in pairs))
    assert lode("text", "similarity", "v.vec", "p.txt", "--columns", "word1,word2,SimLex999").result == expected


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["neighbors", "v.txt", "a", "nowhere"], '"nowhere"'),
        (["neighbors", "v.txt", ""], '""'),
        (["neighbors", "v.txt", "\udcff"], "UTF-8"),
        (["neighbors", "v.txt", "a", "--stem", "klingon"], "klingon"),
        (["analogy", "v.txt", "a", "b", "nowhere"], '"nowhere"'),
        (["analogy", "v.txt", "a", "b"], "usage"),
        (["analogy", "v.txt", "a", "b", "a", "--questions", "q.txt"], "usage"),
        (["analogy", "v.txt", "--questions", "q.txt"], "q.txt, line 3: a question is four words"),
        (["analogy", "v.txt", "--questions", "/dev/null"], "no questions"),
        (["similarity", "v.txt", "p.tsv"], "p.tsv, line 2"),
    ],
)
def test_bad_queries_are_refused(lode, arguments, phrase):
    write("v.txt", "a 1 0\nb 0 1\n")
    write("q.txt", ": s\na b a b\na b a\n")
    write("p.tsv", "a\tb\t1\na\tb\thigh\n")
    lode.refuses(["text", *arguments], phrase, ranks=2 * (arguments[-1] == "nowhere" and "b" in arguments))
