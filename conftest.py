"""Set-up shared by the tests and the examples in docstrings."""

import matplotlib
import pytest

import pbnstats as pb

matplotlib.use("Agg")


@pytest.fixture(scope="session", autouse=True)
def _example_fit(doctest_namespace):
    """Provide the `res` that the examples of `Results` methods refer to."""
    data = pb.datasets.make_situation(1).train
    doctest_namespace["res"] = pb.pbn("label ~ x1 + x2", data, prior=0.5)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
