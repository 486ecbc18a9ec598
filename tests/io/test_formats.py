"""HDF5, Matrix Market, NumPy and folders, checked with the libraries that users open them with."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from support.ratings import Model, write_ratings


@pytest.fixture
def anndata():
    return pytest.importorskip("anndata")


def exported(lode, path, *options, **how):
    return sorted((user, item, float(value)) for user, item, value, *_ in lode("export", path, *options, **how).rows)


def triples_of(table):
    table.X.check_format()
    matrix = table.X.tocoo()
    return sorted(zip(table.obs_names[matrix.row], table.var_names[matrix.col], matrix.data))


@pytest.mark.parametrize("ranks", [0, 3])
def test_anndata_opens_ratings_and_models(lode, anndata, ratings, ranks):
    lode("import", "train.tsv", "-o", "ratings.h5", ranks=ranks)
    assert triples_of(anndata.read_h5ad("ratings.h5")) == sorted(ratings[0])

    result = lode.train("ratings.h5", "--factors", 7, "--lambda", 0.1, "--holdout", 0.1, "-o", "model.h5", ranks=ranks)
    model = anndata.read_h5ad("model.h5")
    assert model.shape == (result["rows"], result["columns"])
    assert (model.X.sum(), model.layers["withheld"].sum()) == (result["ratings"], result["test_ratings"])
    assert (model.uns["factors"], model.uns["lambda"], model.uns["solver"]) == (7, 0.1, "als")
    user, item = model["u5"], model[:, "9"]
    by_hand = model.uns["mean"] + user.obs["bias"].iloc[0] + item.var["bias"].iloc[0]
    by_hand += user.obsm["factors"][0] @ item.varm["factors"][0]
    predicted = lode("factor", "predict", "model.h5", "-", stdin=b"u5,9\n").rows
    assert float(predicted[0][2]) == pytest.approx(np.clip(by_hand, 1, 5), abs=1e-5)


def test_a_model_survives_being_edited_in_anndata(lode, anndata, ratings):
    lode.train("train.tsv", "-o", "model.h5")
    model = anndata.read_h5ad("model.h5")
    model.X.check_format()
    model[::2, ::-1].copy().write_h5ad("edited.h5ad")
    before, after = (lode("factor", "recommend", path, "--user", "u4").rows for path in ("model.h5", "edited.h5ad"))
    assert before == after


@pytest.mark.parametrize("form", [scipy.sparse.csr_matrix, scipy.sparse.csc_matrix, np.asarray])
@pytest.mark.parametrize("kind", [np.float64, np.int16, bool])
def test_reads_what_anndata_wrote(lode, anndata, form, kind):
    values = np.random.default_rng(1).integers(0, 4, size=(9, 6)).astype(kind)
    users, items = [f"u{9 - i}" for i in range(9)], list("ébcafd")
    table = anndata.AnnData(form(values.astype(np.float32)))
    table.X, table.obs_names, table.var_names = form(values), users, items
    table.write_h5ad("theirs.h5ad", compression="gzip")
    expected = sorted((users[u], items[i], float(values[u, i])) for u, i in zip(*np.nonzero(values)))
    assert exported(lode, "theirs.h5ad", ranks=2 if kind is np.int16 else 0) == expected


def test_reads_a_nullable_index(lode, ratings):
    lode("import", "train.tsv", "-o", "ratings.h5")
    with h5py.File("ratings.h5", "r+") as file:
        file.move("obs/_index", "names")
        file.create_group("obs/_index")
        file.move("names", "obs/_index/values")
    assert exported(lode, "ratings.h5") == sorted(ratings[0])


@pytest.mark.parametrize("options", [[], ["--implicit"], ["--implicit", "--split", "time"], ["--split", "time"]])
def test_import_changes_no_result(lode, ratings, options):
    rows = ratings[0] + [(user, item, 5.5 - value) for user, item, value in ratings[0][::3] + ratings[0][::7]]
    write_ratings("repeats.tsv", [(*row, 1000 + n * 37 % 501) for n, row in enumerate(rows)])
    lode("import", "repeats.tsv", "-o", "repeats.h5", ranks=2 if not options else 0)
    text, stored = (lode.train(path, "--holdout", 0.2, *options) for path in ("repeats.tsv", "repeats.h5"))
    assert text["duplicates"] == stored["duplicates"] == len(rows) - len(ratings[0])
    assert text["objective"] == pytest.approx(stored["objective"], rel=1e-12)


def test_matrix_market_both_ways(lode):
    matrix = scipy.sparse.random(30, 30, density=0.3, random_state=1, dtype=np.float32)
    symmetric = (matrix + matrix.T).tocoo()
    scipy.io.mmwrite("in.mtx", symmetric, symmetry="symmetric", precision=9)
    lode("export", "in.mtx", "-o", "out.mtx")
    assert (scipy.io.mmread("out.mtx").astype(np.float32) != symmetric).nnz == 0
    Path("cut.mtx").write_text("".join(Path("out.mtx").read_text().splitlines(keepends=True)[:-1]))
    lode.refuses(["info", "cut.mtx"], "cut.mtx", f"promises {symmetric.nnz} entries")


def test_libpmf_folder_brings_its_test_file(lode, ratings):
    Path("toy").mkdir()
    for name, rows in zip(("training.ratings", "test.ratings"), ratings):
        write_ratings(f"toy/{name}", [(int(user[1:]) + 1, item, value) for user, item, value in rows])
    Path("toy/meta").write_text(f"120 80\n{len(ratings[0])} training.ratings\n{len(ratings[1])} test.ratings\n")
    files = lode.train("toy/training.ratings", "--test", "toy/test.ratings")
    assert lode.train("toy")["test_rmse"] == files["test_rmse"]
    Path("toy/meta").write_text("120 80\n5 training.ratings\n")
    lode.refuses(["info", "toy"], "toy/meta, line 2")


def test_netflix_folder_and_probe(lode):
    Path("training_set").mkdir()
    for movie in (1, 2, 3):
        Path(f"training_set/mv_{movie:07}.txt").write_text(
            f"{movie}:\n" + "".join(f"{u},{movie},2005-01-0{u}\n" for u in (7, 8, 9))
        )
    Path("probe.txt").write_text("1:\n7\n3:\n8\n9\n")
    assert lode.train("training_set", "--test-pairs", "probe.txt", "-o", "model.h5", ranks=2)["ratings"] == 6
    assert Model("model.h5").withheld == {("7", "1"), ("8", "3"), ("9", "3")}


@pytest.mark.parametrize("precision, kind", [("single", np.float32), ("double", np.float64)])
def test_exported_factors_are_exact(lode, ratings, precision, kind):
    lode.train("train.tsv", "--factors", 5, "--precision", precision, "-o", "model.h5")
    model = Model("model.h5")
    for side, names, factors, biases in (
        ("user", model.users, model.x, model.user_bias),
        ("item", model.items, model.y, model.item_bias),
    ):
        lode("export", "model.h5", "--side", side + "s", "-o", "factors.npy")
        assert np.load("factors.npy").dtype == kind
        assert (np.load("factors.npy") == factors).all()
        rows = [row for row in lode("export", "model.h5").rows if row[0] == side]
        assert [row[1] for row in rows] == names
        assert (
            np.array([row[2:] for row in rows], dtype=float).astype(kind) == np.column_stack([biases, factors])
        ).all()


def test_info(lode, ratings):
    lode.train("train.tsv", "--factors", 5, "-o", "model.h5")
    lode("import", "train.tsv", "-o", "ratings.h5")
    for kind in ("model", "ratings"):
        found = dict(lode("info", f"{kind}.h5").rows)
        assert [found[key] for key in ("kind", "format", "rows", "ratings")] == [kind, "1", "120", str(len(ratings[0]))]
    lode.refuses(["factor", "train", "model.h5"], "kind is model")
    lode.refuses(["factor", "recommend", "ratings.h5"], "not a model")


def replace(file, name, values):
    del file[name]
    file[name] = values


@pytest.mark.parametrize(
    "damage, phrase",
    [
        (lambda file: file.attrs.modify("lode_format", 2), "lode_format is 2"),
        (lambda file: file["X/indices"].__setitem__(5, 80), "outside the matrix"),
        (lambda file: file["X/indices"].__setitem__(5, -1), "outside the matrix"),
        (lambda file: file["X/indptr"].__setitem__(5, 0), "does not rise"),
        (lambda file: file["X/indptr"].__setitem__(120, 2**40), "X/indices"),
        (lambda file: file["obsm/factors"].__setitem__((1, 1), np.nan), "not finite"),
        (lambda file: file["var/_index"].__setitem__(1, "1"), "twice"),
        (lambda file: replace(file, "varm/factors", np.zeros((80, 3))), "varm/factors"),
        (lambda file: file["uns"].pop("unit"), "uns"),
    ],
)
def test_damaged_models_are_refused(lode, ratings, damage, phrase):
    lode.train("train.tsv", "--iterations", 1, "-o", "model.h5")
    with h5py.File("model.h5", "r+") as file:
        damage(file)
    lode.refuses(["factor", "recommend", "model.h5"], "model.h5", phrase)


def test_a_cut_off_file_is_refused(lode, ratings):
    lode("import", "train.tsv", "-o", "ratings.h5")
    Path("cut.h5").write_bytes(Path("ratings.h5").read_bytes()[:9000])
    lode.refuses(["factor", "train", "cut.h5"], "cut.h5", "truncated", env={"ASAN_OPTIONS": "detect_leaks=0"})
