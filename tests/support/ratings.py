"""Made-up ratings, and a model file read and used with NumPy alone."""

from pathlib import Path

import h5py
import numpy as np
import scipy.sparse


def planted(users=120, items=80, density=0.35, seed=1):
    """Triples of user, item and stars from three factors, biases and noise."""
    random = np.random.default_rng(seed)
    stars = 3.2 + 0.6 * random.normal(size=(users, 3)) @ random.normal(size=(3, items))
    stars += 0.4 * random.normal(size=(users, 1)) + 0.4 * random.normal(size=items)
    stars = np.clip(np.round(2 * (stars + 0.3 * random.normal(size=stars.shape))) / 2, 1, 5)
    chosen = random.random(stars.shape) < density * random.uniform(0.4, 1.6, size=(users, 1))
    return [(f"u{u}", str(i + 1), float(stars[u, i])) for u, i in zip(*np.nonzero(chosen))]


def write_ratings(path, rows):
    Path(path).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def read_pairs(group):
    """A stored sparse matrix's entries, as {(row, column): value}."""
    arrays = (group["data"][:], group["indices"][:], group["indptr"][:])
    matrix = scipy.sparse.csr_matrix(arrays, shape=tuple(group.attrs["shape"])).tocoo()
    return dict(zip(zip(matrix.row, matrix.col), matrix.data))


class Model:
    def __init__(self, path):
        with h5py.File(path) as file:
            self.users = list(file["obs/_index"].asstr()[:])
            self.items = list(file["var/_index"].asstr()[:])
            self.dtype = file["obsm/factors"].dtype
            self.x, self.y = (file[name][:].astype(float) for name in ("obsm/factors", "varm/factors"))
            self.user_bias, self.item_bias = (file[name][:].astype(float) for name in ("obs/bias", "var/bias"))
            self.notes = {key: value[()] for key, value in file["uns"].items()}
            self.trained = self.named(file["X"])
            self.withheld = self.named(file["layers/withheld"]) if "withheld" in file["layers"] else set()
        self.user_number = {name: i for i, name in enumerate(self.users)}
        self.item_number = {name: i for i, name in enumerate(self.items)}

    def named(self, group):
        return {(self.users[u], self.items[i]) for (u, i), value in read_pairs(group).items() if value}

    def is_finite(self):
        return all(np.isfinite(part).all() for part in (self.x, self.y, self.user_bias, self.item_bias))

    def scores(self):
        return self.notes["mean"] + self.user_bias[:, None] + self.item_bias + self.x @ self.y.T

    def predict(self, pairs):
        scores, found = self.scores(), []
        for user, item, *_ in pairs:
            u, i = self.user_number.get(user), self.item_number.get(item)
            biases = (0 if u is None else self.user_bias[u]) + (0 if i is None else self.item_bias[i])
            found.append(self.notes["fallback"] + biases if None in (u, i) else scores[u, i])
        return np.clip(found, self.notes["lowest"], self.notes["highest"])

    def dense(self, triples):
        """The values, and where there are any."""
        values = np.zeros((len(self.users), len(self.items)))
        present = np.zeros(values.shape)
        for user, item, value in triples:
            values[self.user_number[user], self.item_number[item]] = value
            present[self.user_number[user], self.item_number[item]] = 1
        return values, present

    def objective(self, triples, penalty, weighted):
        values, present = self.dense(triples)
        total = (present * (values - self.scores()) ** 2).sum()
        for factors, bias, axis in ((self.x, self.user_bias, 1), (self.y, self.item_bias, 0)):
            total += penalty * ((present.sum(axis) if weighted else 1) * ((factors**2).sum(1) + bias**2)).sum()
        return total
