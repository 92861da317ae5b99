"""Simulated data: the four situations of Watanabe and Matsui, and a PU sample."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.options import integer, number, seed

#: The mean m of each mixture component of the negatives, which is centred at (m, m).
LARGE_OVERLAP = (1.0, 1.5, 2.0, 2.5)
SMALL_OVERLAP = (2.0, 3.0, 4.0, 5.0)
#: The mixture weights of the negatives in the population.
_UNBIASED_MIXTURE = (0.25, 0.25, 0.25, 0.25)
#: The mixture weights of the observed negatives in situations 3 and 4, for each `bias`.
MIXTURES = (
    _UNBIASED_MIXTURE,
    (0.40, 0.10, 0.35, 0.15),
    (0.15, 0.40, 0.10, 0.35),
    (0.35, 0.15, 0.40, 0.10),
)


@dataclass(frozen=True, eq=False)
class Split:
    """The training, validation, test and reference sets of one trial of an experiment.

    In each set, ``label`` is 1 for a positive and 0 for a negative.

    Attributes
    ----------
    train : DataFrame
        Positives and biased negatives.
    validation : DataFrame
        Further positives.
    test : DataFrame
        Positives and unbiased negatives.
    reference : DataFrame
        A second unbiased sample, from which Watanabe and Matsui estimate the false-negative rate.
    prior : float
        The share of positives in the population.

    Examples
    --------
    >>> from pbnstats.datasets import make_situation
    >>> split = make_situation(1)
    >>> len(split.train), len(split.validation), len(split.test), split.prior
    (600, 500, 1000, 0.5)
    """

    train: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    reference: pd.DataFrame
    prior: float


def make_situation(
    situation: int,
    bias: int = 0,
    *,
    n_positive: int = 500,
    n_negative: int = 100,
    n_test: int = 1000,
    rng: int | np.random.Generator | None = 0,
) -> Split:
    """Simulate positives and biased negatives, as in the experiments of Watanabe and Matsui.

    The inputs are ``x1`` and ``x2``. Positives are standard normal. The population's negatives are
    an equal mixture of four unit-variance normals, but the training set samples them unequally.

    Parameters
    ----------
    situation : {1, 2, 3, 4}
        In 1 and 3 the components are centred at 1, 1.5, 2 and 2.5 on both axes (large overlap);
        in 2 and 4, at 2, 3, 4 and 5. In 1 and 2 a single component is observed; in 3 and 4 all
        are, with the mixture weights that `bias` selects.
    bias : {0, 1, 2, 3}
        Which negatives are observed. In situations 1 and 2 it numbers the observed component, from
        the nearest to the farthest. In situations 3 and 4 it selects the mixture weights
        (.25, .25, .25, .25), (.4, .1, .35, .15), (.15, .4, .1, .35) or (.35, .15, .4, .1).
    n_positive, n_negative : int
        The numbers of positives and negatives in the training set. The validation set has
        `n_positive` further positives.
    n_test : int
        Rows of the test set, and of the reference set; half are positive.
    rng : int, Generator or None
        The seed.

    Returns
    -------
    Split

    Examples
    --------
    >>> from pbnstats.datasets import make_situation
    >>> make_situation(2, bias=3).train.groupby("label")["x1"].mean().round().abs().tolist()
    [5.0, 0.0]
    """
    if integer("situation", situation, 1) > 4 or integer("bias", bias) > 3:
        raise ValueError(f"situation must be 1 to 4, and bias 0 to 3; got {situation} and {bias}.")
    integer("n_positive", n_positive, 1)
    integer("n_negative", n_negative, 1)
    integer("n_test", n_test, 1)
    generator = np.random.default_rng(seed(rng))
    means = LARGE_OVERLAP if situation in (1, 3) else SMALL_OVERLAP
    only_one_component = np.eye(len(means))[bias]
    observed = only_one_component if situation in (1, 2) else MIXTURES[bias]

    def draw(positives: int, negatives: int, probabilities: ArrayLike) -> pd.DataFrame:
        negative_centres = generator.choice(means, negatives, p=np.asarray(probabilities))
        centres = np.append(np.zeros(positives), negative_centres)
        x1, x2 = centres + generator.standard_normal((2, positives + negatives))
        label = np.repeat([1, 0], [positives, negatives])
        return pd.DataFrame({"label": label, "x1": x1, "x2": x2})

    half = n_test // 2
    return Split(
        train=draw(n_positive, n_negative, observed),
        validation=draw(n_positive, 0, _UNBIASED_MIXTURE),
        test=draw(half, n_test - half, _UNBIASED_MIXTURE),
        reference=draw(half, n_test - half, _UNBIASED_MIXTURE),
        prior=0.5,
    )


def make_pu(
    *,
    prior: float = 0.4,
    distance: float = 3.0,
    n_positive: int = 300,
    n_unlabeled: int = 1500,
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Simulate positives (``label`` 1) and unlabeled rows of the population (``label`` 0).

    Positives are standard normal in ``x1`` and ``x2``; negatives are moved by `distance` along
    ``x1``. So the true log-odds are logit(prior) + distance² / 2 - distance * x1.

    Parameters
    ----------
    prior : float
        The prevalence: the probability that an unlabeled row is positive.
    distance : float
        The distance between the means of the two classes, in standard deviations.
    n_positive, n_unlabeled : int
        The numbers of labelled positives and of unlabeled rows.
    rng : int, Generator or None
        The seed.

    Returns
    -------
    DataFrame
        The columns ``label``, ``x1`` and ``x2``.

    Examples
    --------
    >>> from pbnstats.datasets import make_pu
    >>> make_pu()["label"].value_counts().to_dict()
    {0: 1500, 1: 300}
    """
    n_positive = integer("n_positive", n_positive, 1)
    n_unlabeled = integer("n_unlabeled", n_unlabeled, 1)
    generator = np.random.default_rng(seed(rng))
    prior = number("prior", prior, 0, 1)
    distance = number("distance", distance, 0, np.inf, "[)")

    label = np.repeat([1, 0], [n_positive, n_unlabeled])
    negative = (label == 0) & (generator.random(len(label)) >= prior)
    x1, x2 = generator.standard_normal((2, len(label)))
    x1[negative] += distance
    return pd.DataFrame({"label": label, "x1": x1, "x2": x2})
