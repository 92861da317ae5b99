"""The fitting function for positives alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._core import options
from .._learners.settings import DEFAULT_GRID
from .._learners.training import Training
from .._methods.pconf import Pconf
from .results import Results
from .shared import Shared


@options.spell_checked
def pconf(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    phi: float | None = None,
    k: float | Sequence[float] | None = None,
    calibrate: bool = True,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives alone, each with its probability of being positive.

    Without `phi` this is plain Pconf (Ishida et al. 2018), which takes the confidences as they
    are. With it, they are adjusted by a power k (Shinoda et al. 2020). Classes are 1 and 0.

    Parameters
    ----------
    formula, data
        As in `pbn`, but on the left is the confidence: ``"confidence ~ x1 + x2"``. Values under
        0.01 are raised to that.
    phi : float, optional
        The false-negative rate to aim at.
    k : float or sequence of float, optional
        The power of the confidences; or, with `phi`, a grid to choose it from. By default 1, or
        with `phi` the grid of `pbn`.
    calibrate : bool
        With `phi`: after choosing k, move the intercept so that the false-negative rate is φ.
    model, loss, alpha, l1_ratio, solver, weights, groups, offset
        As in `pbn`.
    n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = {"x": [-2, -1, 0, 1, 2] * 4, "confidence": [0.88, 0.73, 0.5, 0.27, 0.12] * 4}
    >>> round(float(pb.pconf("confidence ~ x", rows, alpha=0).params["x"]), 2)
    -1.0
    """
    shared = Shared.of(pconf, locals())
    calibrate = options.flag("calibrate", calibrate) and phi is not None
    searched = phi is not None and (not shared.network or not calibrate)
    settings = shared.settings(
        grid=options.grid("k", k, DEFAULT_GRID if searched else (1.0,)),
        phi=None if phi is None else options.number("phi", phi, 0, 1, "[)"),
        calibrate=calibrate,
    )
    if phi is None and len(settings.grid) > 1:
        raise ValueError("Choosing k from a grid needs phi. Give phi, or a single k.")
    frame = shared.frame(confidence=True)
    assert frame.sigma is not None
    return shared.fit(frame, Pconf(frame.sigma), settings)
