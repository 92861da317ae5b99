"""The result of a fit: one class for every method, built up from a module per topic."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._display.describe import describe_linear, describe_network
from .._display.summary import Summary
from .._formula.rewriting import BoundText, caller_names, substitute
from .._formula.rows import read_terms
from .._inputs.columns import as_frame
from .._results.fit import NetworkFit
from .._results.plotting import Plotting
from .._storage.atomic import replacing
from .sensitivity import Sensitivity, vary


@dataclass(frozen=True, repr=False, eq=False)
class Results(Plotting):
    """A fitted classifier, as returned by `pbn` and its relatives. It cannot be changed.

    The bootstrap runs once, when a standard error is first needed. An attribute that does
    not apply to the method is None.

    Examples
    --------
    >>> import pbnstats as pb
    >>> res = pb.pbn("label ~ x1 + x2", pb.datasets.make_situation(1).train, prior=0.5)
    >>> list(res.params.index), res.nobs, res.converged
    (['Intercept', 'x1', 'x2'], 600, True)
    """

    def summary(self, alpha: float = 0.05, *, method: str = "normal") -> Summary:
        """Return the assumptions, coefficient table and notes, ready to print.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.

        Examples
        --------
        >>> print(res.summary())  # doctest: +ELLIPSIS
        Adjusted PbN classification
        ...
        """
        if isinstance(self._fit, NetworkFit):
            return describe_network(self._fit)
        return describe_linear(self._linear, self._table(alpha, method), alpha, method)

    def glance(self) -> pd.DataFrame:
        """Return one row that describes the fit. It does not run the bootstrap.

        Examples
        --------
        >>> res.glance()[["method", "nobs", "rho"]]
          method  nobs  rho
        0    pbn   600  0.1
        """
        fit = self._fit
        row: dict[str, Any] = {"method": fit.method.name, "nobs": self.nobs}
        for group, size in zip(fit.method.groups, fit.sizes, strict=True):
            row[f"n_{group.lower().replace(' ', '_')}"] = size
        row["n_dropped"] = int((~fit.frame.used).sum())
        for name in "prior", "rho", "phi", "k_star", "tau", "intercept_shift", "fnr", "converged":
            if getattr(self, name) is not None:
                row[name] = getattr(self, name)
        row |= {"loss": fit.settings.loss.name, "alpha": fit.alpha, "solver": fit.settings.solver}
        return pd.DataFrame([row])

    def update(self, formula: str | None = None, data: Any = None, **changes: Any) -> Results:
        """Fit again, with whatever is given in place of what the call had.

        Parameters
        ----------
        formula : str, optional
            As in R, a dot stands for what was on that side: ``". ~ . + x3"``.
        data : DataFrame, optional
        **changes
            Any other arguments of the function that made this fit.

        Examples
        --------
        >>> res.update(". ~ . - x2 + I(x1^2)", prior=0.4).model.formula
        'label ~ x1 + I(x1 ** 2)'
        """
        call, terms = self._fit.call, self._fit.frame.design.terms
        if formula is not None and call.layout is None:
            if not isinstance(formula, str):
                raise TypeError("formula must be text like '. ~ . + x3'. Give a frame as data=.")
            rows, names = call.data if data is None else as_frame(data), caller_names() | terms.own
            old = terms.sides(without=call.arguments["offset"])
            new = read_terms(substitute(formula, *old), rows, names).sides()
            formula = BoundText.of(" ~ ".join(new), names)
        return call.again(formula, data, **changes)

    def sensitivity(
        self,
        *,
        prior: Sequence[float] | None = None,
        rho: Sequence[float] | None = None,
        phi: Sequence[float] | None = None,
        new: Any = None,
        alpha: float = 0.05,
        n_boot: int | None = None,
        progress: bool | None = None,
    ) -> Sensitivity:
        """Refit over a range of each assumption in turn, and see what moves.

        Parameters
        ----------
        prior, rho, phi : sequence of float, optional
            The values to try. If none are given, each that the fit has gets a default range.
        new : DataFrame, optional
            The rows whose predictions are followed; by default, those that were fitted.
        alpha : float
            The level at which significance is judged.
        n_boot : int, optional
            Replicates for each refit; by default, as many as this fit has. 0 is much quicker.
        progress : bool, optional
            As in `pbn`.

        Examples
        --------
        >>> list(res.sensitivity(prior=[0.3, 0.7], n_boot=0).table["value"])
        [0.3, 0.5, 0.7]
        """
        return vary(self, {"prior": prior, "rho": rho, "phi": phi}, new, alpha, n_boot, progress)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to a file that `pbnstats.load` reads, here and in later releases.

        The file is no pickle. It holds the training data's columns that the fit used, and the
        bootstrap, which is run first if it has not been.

        Examples
        --------
        >>> import tempfile, pbnstats as pb
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     res.save(f"{folder}/fit.pbn")
        ...     pb.load(f"{folder}/fit.pbn").params.equals(res.params)
        True
        """
        from .._storage.archive import write

        with replacing(path) as file:
            write(self._fit, file)

    def report(
        self, path: str | os.PathLike[str], *, sensitivity: Sensitivity | bool = True
    ) -> None:
        """Write one self-contained HTML page: summary, assumptions, plots and sensitivity.

        Parameters
        ----------
        path : str or Path
        sensitivity : bool or Sensitivity
            Whether to include it, which takes about 20 refits; or one that is already made.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     res.report(f"{folder}/fit.html", sensitivity=False)
        """
        from .._display.report import page

        with replacing(path) as file:
            file.write(page(self, sensitivity).encode())
