"""One self-contained HTML page about a fit."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Callable, Iterator

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._core.sample import Sample
from .._results import coefficients
from .._results.bounds import Ranges
from .._results.fit import Fit
from .._results.sensitivity import Variation
from . import bounds, bounds_plot, describe, plots, probabilities, sensitivity, sensitivity_plot
from .diagnostics import PANELS

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.7rem; line-height: 1.2 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccc }
p, li { max-width: 46rem }
caption { display: none }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1rem 0;
  font-variant-numeric: tabular-nums }
th, td { padding: 0.15rem 1.1rem 0.15rem 0; vertical-align: top }
thead th { border-bottom: 1px solid #888 }
thead ~ tbody th { font-weight: normal }
thead th, thead ~ tbody td, thead ~ tbody th { white-space: nowrap }
ol { font-size: 0.9rem; padding-left: 1.4rem }
.figures { display: grid; gap: 1rem;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 26rem), 1fr)) }
img { width: 100% }
@media (max-width: 32rem) { table { font-size: 0.72rem } th, td { padding-right: 0.4rem } }
"""
#: With more coefficients than this, their plot is left out.
_MOST_COEFFICIENTS = 25


def page(fit: Fit, sample: Sample, variation: Variation | None, ranges: Ranges | str | None) -> str:
    """Return the page. `sample` holds the training rows; `ranges` may be why there are none."""
    title = html.escape(fit.method.heading(fit))
    assumed = "".join(f"<li>{html.escape(sentence)}</li>" for sentence in _assumed(fit))
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{_STYLE}</style></head>',
        f"<body><h1>{title}</h1>{describe.summary(fit).as_html()}",
        f"<h2>What is assumed</h2><ul>{assumed}</ul>",
        *_fit_figures(fit),
        "<h2>Diagnostics</h2>",
        "<p>A small effective sample size means that a few rows carry the fit.</p>",
        _grid(list(_diagnostics(fit, sample))),
        *([] if ranges is None else ["<h2>Bounds</h2>", _bounds(ranges)]),
        *([] if variation is None else _sensitivity(variation)),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _assumed(fit: Fit) -> Iterator[str]:
    method = fit.method
    yield "The positives are a fair sample of all positives."
    if fit.prior is not None:
        origin = method.prior_origin
        yield f"{fit.prior:.1%} of the cases to be classified are positive (π, {origin})."
    if fit.rho is not None:
        unseen = max(1 - (fit.prior or 0) - fit.rho, 0)
        yield (
            f"{fit.rho:.1%} are negatives of the kind that was observed (ρ, {method.rho_origin}), "
            f"which leaves {unseen:.1%} that are negatives of kinds never seen."
        )
    if any(probabilities.unfit_default_phi(fit)):
        yield (
            f"No φ was given, and the default misses {fit.rule.phi:.1%} of the positives. That is "
            "unlikely to be what you want: see the notes."
        )
    elif fit.settings.uses_phi:
        origin = fit.rule.phi_origin
        yield f"It is acceptable to miss {fit.rule.phi:.1%} of the positives (φ, {origin})."
    yield from method.assumptions(fit)


def _fit_figures(fit: Fit) -> Iterator[str]:
    wanted: dict[str, Callable[[Fit, Axes], Axes]] = {}
    if coefficients.k_profile(fit) is not None:
        wanted["The k profile"] = plots.k_profile
    if fit.scorer.history is not None:
        wanted["The training history"] = plots.history
    if fit.has_coefficients and len(fit.params()) <= _MOST_COEFFICIENTS:
        wanted["The coefficients"] = plots.coef
    images = []
    for name, plot in wanted.items():
        figure = _figure()
        plot(fit, figure.subplots())
        images.append(_image(figure, name))
    if wanted:
        yield f"<h2>{' and '.join(wanted).capitalize()}</h2>{_grid(images)}"


def _diagnostics(fit: Fit, sample: Sample) -> Iterator[str]:
    for name, draw in PANELS.items():
        figure = _figure()
        if draw(fit, sample, figure.subplots()):
            yield _image(figure, name)


def _bounds(ranges: Ranges | str) -> str:
    if isinstance(ranges, str):
        return f"<p>{html.escape(ranges)}</p>"
    figure = _figure()
    bounds_plot.fill(ranges, figure)
    return bounds.summary(ranges).as_html() + _image(figure, "The bounds against the ratio")


def _sensitivity(variation: Variation) -> list[str]:
    images = []
    for name in variation.table["assumption"].unique():
        figure = _figure(height=6)
        top, bottom = figure.subplots(2)
        sensitivity_plot.column(variation, name, top, bottom, legend=True)
        images.append(_image(figure, f"Slopes and predictions against {name}"))
    return ["<h2>Sensitivity</h2>", sensitivity.summary(variation).as_html(), _grid(images)]


def _figure(height: float = 3.9) -> Figure:
    return Figure((5.6, height), layout="constrained")


def _grid(images: list[str]) -> str:
    return f'<div class="figures">{"".join(images)}</div>'


def _image(figure: Figure, name: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{name}" src="data:image/png;base64,{encoded}">'
