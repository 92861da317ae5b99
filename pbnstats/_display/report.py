"""One self-contained HTML page about a fit."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._api.sensitivity import Sensitivity, assumptions
from .._results.fit import NetworkFit
from .diagnostics import PANELS
from .sensitivity_plot import column

if TYPE_CHECKING:
    from .._api.results import Results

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
_DIAGNOSTICS = "σ by group", "The weights", "Scores by group", "Bootstrap draws"


def page(res: Results, sensitivity: Sensitivity | bool) -> str:
    summary, panels = res.summary(), []
    title = html.escape(summary._title)
    words = "".join(f"<li>{html.escape(sentence)}</li>" for sentence in _assumed(res))
    for draw, name in zip(PANELS, _DIAGNOSTICS, strict=True):
        if draw(res._fit, (figure := _figure()).subplots()):
            panels.append(_image(figure, name))
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{_STYLE}</style></head>',
        f"<body><h1>{title}</h1>{summary.as_html()}",
        f"<h2>What is assumed</h2><ul>{words}</ul>",
        *_fit_figures(res),
        "<h2>Diagnostics</h2>",
        "<p>A small effective sample size means that a few rows carry the fit.</p>",
        _grid(panels),
    ]
    if sensitivity is True and assumptions(res):
        sensitivity = res.sensitivity()
    if isinstance(sensitivity, Sensitivity):
        columns = []
        for name in sensitivity.table["assumption"].unique():
            top, bottom = (figure := _figure(6)).subplots(2)
            column(sensitivity, name, top, bottom, legend=True)
            columns.append(_image(figure, f"Slopes and predictions against {name}"))
        parts += ["<h2>Sensitivity</h2>", sensitivity.summary().as_html(), _grid(columns)]
    return "\n".join([*parts, "</body></html>\n"])


def _assumed(res: Results) -> Iterator[str]:
    fit, name = res._fit, res._fit.method.name
    yield "The positives are a fair sample of all positives."
    if res.prior is not None:
        origin = fit.origins.get("prior", "given")
        yield f"{res.prior:.1%} of the cases to be classified are positive (π, {origin})."
    if res.rho is not None:
        origin, unseen = fit.origins.get("rho", "given"), max(1 - (res.prior or 0) - res.rho, 0)
        yield (
            f"{res.rho:.1%} are negatives of the kind that was observed (ρ, {origin}), which "
            f"leaves {unseen:.1%} that are negatives of kinds never seen."
        )
    if fit.settings.uses_phi:
        origin = "assumed" if fit.settings.phi is None else "given"
        yield f"It is acceptable to miss {res.phi:.1%} of the positives (φ, {origin})."
    if name == "pbn" and fit.gate is not None:
        yield "Unseen negatives may lie anywhere, but do not look like the positives."
    elif name == "pbn":
        yield "Unseen negatives lie towards the observed ones. Any on another side are accepted."
    elif name == "pn":
        yield "The negatives are a fair sample of all negatives."
    elif name == "pconf":
        yield "Each confidence is the probability that such a case is positive."
    elif fit.method.single:
        yield "All the rows together are a fair sample of the cases to be classified."
    else:
        yield "The unlabeled rows are a fair sample of the cases to be classified."


def _fit_figures(res: Results) -> Iterator[str]:
    plots: dict[str, Callable[[Axes], Axes]] = {}
    if res.k_profile is not None:
        plots["The k profile"] = res.plot_k_profile
    if isinstance(res._fit, NetworkFit):
        plots["The training history"] = res.plot_history
    elif len(res.params) <= 25:
        plots["The coefficients"] = res.plot_coef
    images = []
    for name, plot in plots.items():
        plot((figure := _figure()).subplots())
        images.append(_image(figure, name))
    if plots:
        yield f"<h2>{' and '.join(plots).capitalize()}</h2>{_grid(images)}"


def _figure(height: float = 3.9) -> Figure:
    return Figure((5.6, height), layout="constrained")


def _grid(images: list[str]) -> str:
    return f'<div class="figures">{"".join(images)}</div>'


def _image(figure: Figure, name: str) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=150, metadata={"Software": None})
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{name}" src="data:image/png;base64,{encoded}">'
