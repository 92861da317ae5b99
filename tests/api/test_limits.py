"""Work past a limit is refused before the model matrix is built, with a remedy that applies."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pbnstats as pb
from pbnstats._formula.model_spec import ModelSpec
from pbnstats._inference import sandwich

from ..helpers import FORMULA, simulate

N = 12_000
ROWS = pd.DataFrame(
    {"y": np.arange(N) // 6000, "x": np.sin(np.arange(N)), "k": np.arange(N) % 6000}
)
ROWS["g"] = pd.Categorical(ROWS["k"])


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (pb.pu, {"model": "ensemble"}, "the ensemble is 5,000"),
        (pb.pn, {}, "without the lasso is 5,000.*l1_ratio=1"),
        (pb.pbn, {"l1_ratio": 1, "unseen": "anywhere"}, "gate of unseen= is 5,000"),
        (pb.pbn, {"l1_ratio": 1}, "sigma is 5,000.*sigma=LogisticRegression"),
        (pb.pbn, {"model": "rbf", "unseen": "anywhere"}, "gate of unseen= is 5,000"),
    ],
)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_too_many_columns_are_refused_before_any_is_built(
    monkeypatch, function, options, message, is_sparse
):
    monkeypatch.setattr(ModelSpec, "build", None)
    monkeypatch.setattr(sparse.csr_matrix, "toarray", None)
    one_hot = sparse.csr_matrix((np.ones(N), (np.arange(N), ROWS["k"])))
    arguments = (one_hot, ROWS["y"]) if is_sparse else ("y ~ x + g", ROWS)
    with pytest.raises(ValueError, match=message) as caught:
        function(*arguments, prior=0.4, **options)
    assert "l1_ratio" not in options or "lasso" not in str(caught.value)


def test_too_many_rows_for_kernel_densities_are_refused_before_any_is_built(monkeypatch):
    monkeypatch.setattr(ModelSpec, "build", None)
    with pytest.raises(ValueError, match="limit is 100,000 rows"):
        pb.pbn("y ~ x", pd.concat([ROWS] * 9), prior=0.4, sigma="kde")


def test_memory_that_runs_out_after_the_fit_is_explained(monkeypatch):
    def run_out(*arguments):
        raise MemoryError

    monkeypatch.setattr(sandwich, "variance_inflation", run_out)
    res = pb.pbn(FORMULA, simulate(), prior=0.5, n_boot=10)
    with pytest.raises(ValueError, match=r"ran out of memory.*sample the rows"):
        res.summary()
