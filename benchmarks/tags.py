"""LabelRanker on many labels: the tags of documents, and top-5 lists.

The comparison with a probabilistic label tree needs napkinxc. For a peak of memory that means
something, run one part at a time.
"""

import resource
import tempfile
import warnings

import common
import numpy as np
from common import header, processor_time, row, seconds
from scipy import sparse
from scipy.optimize import minimize
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MultiLabelBinarizer

from permlearn import LabelRanker, SparseRankings, from_scores
from permlearn.metrics import kendall_tau_score

TAG_SETS = ("bibtex", "delicious")


def load_tags(folder, name):
    """Tf-idf features and 0/1 tags, in the standard split."""
    files = [folder / "tags" / f"{name}_{part}.svm" for part in ("train", "test")]
    X, tags, new, true = load_svmlight_files(files, multilabel=True, zero_based=True)
    tfidf, binarizer = TfidfTransformer().fit(X), MultiLabelBinarizer(sparse_output=True)
    binarizer.fit([*tags, *true])
    return (
        tfidf.transform(X),
        binarizer.transform(tags),
        tfidf.transform(new),
        binarizer.transform(true),
    )


def label_ranker(X, tags):
    ranker = LabelRanker(random_state=0).fit(X, SparseRankings.from_labels(tags))
    return lambda new: ranker.predict_top(new, 5)


def label_tree(X, tags):
    from napkinxc.models import PLT

    folder = tempfile.TemporaryDirectory()
    tree = PLT(folder.name, seed=0)
    tree.fit(X, tags.tolil().rows.tolist())
    return lambda new, folder=folder: np.array(tree.predict(new, top_k=5))


def logistic(X, tags):
    """One against the rest, with the penalty that the label tree's nodes have."""
    X = sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    fits = [LogisticRegression(C=10, solver="liblinear").fit(X, tag) for tag in tags.T.toarray()]
    return lambda new: np.argsort([-fit.decision_function(new) for fit in fits], axis=0).T[:, :5]


def peak():
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"


def precision(folder):
    header("Data", "Learner", "P@1", "P@3", "P@5", "Mean")
    for name in TAG_SETS:
        X, tags, new, true = load_tags(folder, name)
        for learner in (label_ranker, label_tree, logistic):
            hits = np.take_along_axis(true.toarray(), learner(X, tags)(new), axis=1)
            shares = [hits[:, :k].mean() for k in (1, 3, 5)]
            row(name, learner.__name__, *(f"{p:.3f}" for p in [*shares, np.mean(shares)]))


def memory(folder):
    header("Data", "Peak memory")
    for name in TAG_SETS:
        label_ranker(*load_tags(folder, name)[:2])
        row(name, peak())


def keep_common(X, tags, n_documents):
    """The 1,000 commonest words and 50 commonest tags, of the first documents with such a tag."""
    tags = tags[:, np.argsort(-tags.getnnz(axis=0), kind="stable")[:50]]
    words = np.argsort(-X.getnnz(axis=0), kind="stable")[:1000]
    rows = np.flatnonzero(tags.getnnz(axis=1))[:n_documents]
    return X[rows][:, words], tags[rows]


def speed(folder):
    header("Data", "Documents", "Tags", "Fit", "Times the label tree's")
    for name in TAG_SETS:
        X, tags = load_tags(folder, name)[:2]
        label_ranker(*keep_common(X, tags, 100))  # Compiles the loops.
        for task in [*(keep_common(X, tags, n) for n in (300, 1000, 3000)), (X, tags)]:
            own, tree = (processor_time(fit, *task)[0] for fit in (label_ranker, label_tree))
            row(name, *(f"{n:,}" for n in task[1].shape), seconds(own), f"{own / tree:.1f}")


def simulate(n_rows, n_items, seed, spread=1.5, n_features=10, length=5):
    """A linear Plackett-Luce model: features, coefficients, and the head of each order."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    coef = rng.normal(size=(n_features, n_items)) * spread / n_features**0.5
    heads = []
    for part in np.array_split(X, n_rows * n_items // 2**22 + 1):
        times = rng.standard_exponential((len(part), n_items)) * np.exp(-part @ coef)
        top = np.argpartition(times, length - 1, axis=1)[:, :length]
        heads.append(np.take_along_axis(top, np.take_along_axis(times, top, 1).argsort(), 1))
    return X, coef, np.vstack(heads)


def as_lists(heads, n_items):
    return SparseRankings.from_orders(heads.tolist(), range(n_items), unranked="last")


def own_fit(X, heads, n_items, penalty):
    """The coefficients of the true model, by maximum likelihood with a ridge penalty."""
    rows = np.arange(len(X))

    def objective(flat):
        worths = np.exp(X @ flat.reshape(-1, n_items))
        loss, slopes = penalty * flat @ flat / 2, np.zeros_like(worths)
        for chosen in heads.T:
            shares = worths / worths.sum(axis=1, keepdims=True)
            loss -= np.log(shares[rows, chosen]).sum()
            shares[rows, chosen] -= 1
            slopes += shares
            worths[rows, chosen] = 0
        return loss, (X.T @ slopes).ravel() + penalty * flat

    start = np.zeros(X.shape[1] * n_items)
    return minimize(objective, start, jac=True, method="L-BFGS-B").x.reshape(-1, n_items)


def lists(folder):
    header("Labels", "Rows", "LabelRanker", "The model's own fit")
    for n_items, n in [(30, 300), (30, 2000), (200, 2000)]:
        taus = []
        for seed in range(2):
            X, coef, heads = simulate(n + 1000, n_items, seed)
            noise = np.random.default_rng(seed + 100).gumbel(size=(1000, n_items))
            true = from_scores(X[n:] @ coef + noise)
            ranker = LabelRanker(random_state=0).fit(X[:n], as_lists(heads[:n], n_items))
            fit = own_fit(X[:n], heads[:n], n_items, penalty=10 / 1.5**2)
            answers = ranker.predict(X[n:]), from_scores(X[n:] @ fit)
            taus.append([kendall_tau_score(true, answer) for answer in answers])
        row(n_items, f"{n:,}", *(f"{tau:.3f}" for tau in np.mean(taus, axis=0)))


def scale(folder):
    header("Labels", "Fit", "Peak so far", "Precision at 5", "That of the true model")
    X, _, heads = simulate(100, 50, 0)
    LabelRanker(regressor="neural").fit(X, as_lists(heads, 50))  # Compiles the loops.
    for n_items in (1000, 10_000):
        X, coef, heads = simulate(101_000, n_items, 0, spread=3)
        y = as_lists(heads[1000:], n_items)
        time, ranker = processor_time(LabelRanker(random_state=0).fit, X[1000:], y)
        tops = ranker.predict_top(X[:1000], 5), np.argsort(-X[:1000] @ coef)[:, :5]
        hits = [(top[:, :, None] == heads[:1000, None]).any(axis=2).mean() for top in tops]
        row(f"{n_items:,}", seconds(time), peak(), *(f"{share:.3f}" for share in hits))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    common.run(
        __doc__,
        {"precision": precision, "speed": speed, "memory": memory, "lists": lists, "scale": scale},
    )
