"""evaluate, predict, recommend and similar, against NumPy on the stored model."""

from pathlib import Path

import numpy as np
import pytest
from support.ratings import Model, write_ratings


@pytest.fixture
def model(lode, ratings):
    lode.train("train.tsv", "--factors", 6, "--lambda", 0.05, "--holdout", 0.1, "-o", "model.h5")
    return Model("model.h5")


def best(model, scores, banned, top):
    order = [i for i in np.argsort(-scores, kind="stable") if model.items[i] not in banned]
    return [(model.items[i], scores[i]) for i in order[:top]]


def assert_lists(rows, expected, tolerance=1e-5):
    flat = [(query, place + 1, *entry) for query, entries in expected.items() for place, entry in enumerate(entries)]
    assert [(row[0], int(row[1]), row[2]) for row in rows] == [entry[:3] for entry in flat]
    assert [float(row[3]) for row in rows] == pytest.approx([entry[3] for entry in flat], abs=tolerance)


def lists_for(model, users, top, banned=(), seen=None):
    scores, seen = model.scores(), model.trained | model.withheld if seen is None else seen
    return {
        user: best(
            model, scores[model.user_number[user]], {item for who, item in seen if who == user} | set(banned), top
        )
        for user in users
    }


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("options", [[], ["--no-bias", "--precision", "double"]])
def test_predict_and_evaluate(device, ratings, options, ranks):
    device.train("train.tsv", *options, "-o", "model.h5")
    model = Model("model.h5")
    pairs = [*ratings[1][::-1], ("u1", "unknown", 2), ("nobody", "3", 2), ("nobody", "unknown", 2)]
    expected = model.predict(pairs)
    assert expected[-1] == pytest.approx(np.mean([value for *_, value in ratings[0]]))
    write_ratings("pairs.tsv", [("user", "item"), *[pair[:2] for pair in pairs + pairs[:1]]])
    rows = device("factor", "predict", "model.h5", "pairs.tsv", ranks=ranks).rows
    assert [tuple(row[:2]) for row in rows] == [pair[:2] for pair in pairs + pairs[:1]]
    assert [float(row[2]) for row in rows[:-1]] == pytest.approx(expected, abs=1e-5)

    errors = expected - [value for *_, value in pairs]
    result = device("factor", "evaluate", "model.h5", write_ratings("truth.tsv", pairs), ranks=ranks).result
    mse, mae = np.mean(errors**2), abs(errors).mean()
    assert [result[key] for key in ("rmse", "mse", "mae", "nmae")] == pytest.approx(
        [mse**0.5, mse, mae, mae / 4], rel=1e-5
    )


@pytest.mark.parametrize("ranks", [0, 3])
def test_recommend(device, model, ranks):
    recommend = ["factor", "recommend", "model.h5"]
    run = device(*recommend, ranks=ranks)
    assert run.out.startswith("user\trank\titem\tscore\n")
    assert_lists(run.rows, lists_for(model, model.users, 10))
    assert max(float(row[3]) for row in run.rows) > 5
    assert run.result["scoring_seconds"] > 0
    named = ["u99", "u2", "u100", "u50"]
    run = device(*recommend, *[word for user in named for word in ("--user", user)], "--top", 10**12, ranks=ranks)
    assert_lists(run.rows, lists_for(model, named, 80))


def test_recommend_narrows_and_names(device, model):
    recommend = ["factor", "recommend", "model.h5", "--user", "u7"]
    assert_lists(device(*recommend, "--include-seen", "--top", 99).rows, lists_for(model, ["u7"], 80, seen=set()))
    Path("items.txt").write_text("movieId\n" + "".join(f"{item}\n" for item in range(1, 41)))
    Path("exclude.txt").write_text("\n".join(map(str, range(1, 41, 2))))
    Path("movies.csv").write_text(
        "movieId,title,genres\n" + "".join(f'{n},"Film, The ({n})",A|B\n' for n in range(10, 90))
    )
    rows = device(
        *recommend, "--items", "items.txt", "--exclude", "exclude.txt", "--names", "movies.csv", "--top", 99
    ).rows
    assert_lists(rows, lists_for(model, ["u7"], 99, banned=[str(n) for n in range(1, 81) if n % 2 or n > 40]))
    assert [row[4] for row in rows] == [f"Film, The ({row[2]})" if int(row[2]) >= 10 else "" for row in rows]
    device.refuses([*recommend, "--user", "nobody"], '"nobody"')


@pytest.mark.parametrize("ranks", [0, 2])
@pytest.mark.parametrize("implicit", [False, True])
def test_recommend_for_new_users(device, ratings, implicit, ranks):
    device.train("train.tsv", "--factors", 6, *(["--implicit"] if implicit else []), "--lambda", 0.2, "-o", "model.h5")
    model = Model("model.h5")
    fresh = {"new": {"3": 5, "10": 1, "11": 4.5}, "newer": {"7": 2}}
    write_ratings("fresh.tsv", [(user, *pair) for user in fresh for pair in [*fresh[user].items(), ("unknown", 3)]])
    expected = {}
    for user, given in fresh.items():
        known, values = [model.item_number[item] for item in given], np.array(list(given.values()))
        if implicit:
            y, weights = model.y[known], np.log1p(values)
            scores = model.y @ np.linalg.solve(
                model.y.T @ model.y + y.T * weights @ y + 0.2 * np.eye(6), y.T @ (1 + weights)
            )
        else:
            ys, base = np.column_stack([model.y, np.ones(80)]), model.notes["mean"] + model.item_bias
            y = ys[known]
            scores = base + ys @ np.linalg.solve(y.T @ y + 0.2 * len(y) * np.eye(7), y.T @ (values - base[known]))
        expected[user] = best(model, scores, given, 5)
    assert_lists(
        device("factor", "recommend", "model.h5", "--ratings", "fresh.tsv", "--top", 5, ranks=ranks).rows,
        expected,
        1e-4,
    )


@pytest.mark.parametrize("ranks", [0, 2])
def test_similar(device, model, ranks):
    unit = model.y / np.linalg.norm(model.y, axis=1, keepdims=True)
    expected = {item: best(model, unit @ unit[model.item_number[item]], {item}, 4) for item in ("70", "5")}
    similar = ["factor", "similar", "model.h5", "--top", 4]
    assert_lists(device(*similar, "--item", 70, "--item", 5, ranks=ranks).rows, expected)
    device.refuses([*similar, "--item", "nothing"], '"nothing"', ranks=ranks)


@pytest.mark.parametrize("ranks", [0, 3])
def test_ranking_measures(device, ratings, ranks):
    held_out = [*ratings[1], ("u1", "unknown", 1), ("nobody", "1", 1)]
    write_ratings("held.tsv", held_out)
    trained = device.train("train.tsv", "--implicit", "--test", "held.tsv", "--top", 4, "-o", "model.h5", ranks=ranks)
    model = Model("model.h5")
    shown, measures = lists_for(model, model.users, 4), []
    for user in {row[0] for row in held_out}:
        wanted = {item for who, item, _ in held_out if who == user}
        hits = np.array([item in wanted for item, _ in shown.get(user, [("", 0)] * 4)])
        gains, most = 1 / np.log2(np.arange(2, 6)), min(4, len(wanted))
        average = (hits * hits.cumsum() / np.arange(1, 5)).sum() / most
        measures.append([hits.mean(), hits.sum() / len(wanted), average, hits @ gains / gains[:most].sum()])
    keys = ["precision", "recall", "map", "ndcg"]
    stored = device("factor", "evaluate", "model.h5", "held.tsv", "--top", 4, ranks=ranks).result
    assert [stored[key] for key in keys] == pytest.approx(np.mean(measures, axis=0))
    assert [trained[f"test_{key}"] for key in keys] == pytest.approx(np.mean(measures, axis=0))
