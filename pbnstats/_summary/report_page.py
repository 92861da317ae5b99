"""Layout of the self-contained HTML report: the findings first, then collapsible details."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from matplotlib.figure import Figure

from .._api.fit import Fit
from .._diagnostics import fit_notes, methods, probabilities
from .._diagnostics.note import Note, texts
from .._effects import plot as effect_plot
from .._effects.by_variable import VariableEffects
from .._inference import coefficients
from .._learners.linear import LinearModel
from .._metrics import plot as evaluation_plot
from .._metrics.performance import PerformanceEstimates
from .._sensitivity.bounds import plot as bounds_plot
from .._sensitivity.bounds import summary as bounds
from .._sensitivity.bounds.tables import BoundsData
from .._sensitivity.refits import plot as sensitivity_plot
from .._sensitivity.refits import tables as sensitivity
from .._sensitivity.refits.tables import SensitivityData
from . import cells, describe, diagnostics_plot, findings, plots, text
from .paper_table import RowLabels, table_cells, table_notes
from .summary import Summary

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.7rem; line-height: 1.2; margin-bottom: 0.4rem }
h2 { margin-top: 2rem; font-size: 1.3rem; border-bottom: 1px solid #ccc }
p, li { max-width: 46rem }
ul { padding-left: 1.4rem }
caption { display: none }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1rem 0;
  font-variant-numeric: tabular-nums }
th, td { padding: 0.15rem 0; vertical-align: top }
thead th { border-bottom: 1px solid #888 }
thead ~ tbody th { font-weight: normal }
thead th, thead ~ tbody td, thead ~ tbody th { white-space: nowrap }
ol { font-size: 0.9rem; padding-left: 1.4rem }
.caution { border-left: 3px solid #D55E00; padding-left: 0.7rem; font-size: 0.92rem }
details { border-bottom: 1px solid #ddd; padding: 0.5rem 0 }
summary { cursor: pointer; font-weight: 600 }
.figures { display: grid; gap: 1rem; align-items: start;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, var(--least, 26rem)), 1fr)) }
.small { --least: 18rem }
img { width: 100% }
@media (max-width: 32rem) { table { font-size: 0.72rem } }
"""
_BOUNDS = "Bounds for the population"
#: The maximum number of variables that get an effect plot.
_MAX_CURVES = 6
#: Figure sizes in inches, for two and for three figures side by side.
_WIDE, _SMALL = (5.6, 3.9), (3.8, 2.9)


class Performance(NamedTuple):
    """An evaluation of the fit, with its summary and the notes that qualify it."""

    measured: PerformanceEstimates
    summary: Summary
    caveats: tuple[Note, ...]


@dataclass(frozen=True)
class Contents:
    """The analyses in a report. A string in place of an analysis says why it is missing."""

    fit: Fit
    performance: Performance | str | None
    #: The input variables, the strongest first.
    variables: list[str]
    #: Empty unless the model has the formula's coefficients.
    effects: list[VariableEffects]
    variation: SensitivityData | None
    ranges: BoundsData | str | None


def page(contents: Contents) -> str:
    """Return the report as an HTML document."""
    fit = contents.fit
    title = html.escape(methods.title(fit))
    formula = "" if fit.encoder.layout else fit.encoder.terms.formula.text
    serious = dict.fromkeys([*fit_notes.problems(fit), *fit_notes.on_standard_errors(fit)])
    interpretation = " ".join(
        texts([*fit_notes.on_log_odds(fit), *fit_notes.on_interpretation(fit)])
    )
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{_STYLE}</style></head>',
        f"<body><h1>{title}</h1>",
        f"<p><code>{html.escape(formula)}</code><br>{html.escape(findings.sample_sentence(fit))}</p>"
        "",
        *_cautions(texts(serious)),
        "<h2>Findings</h2>",
        _list(findings.effect_sentences(fit, contents.variables, contents.effects)),
        *_cautions([interpretation] if interpretation else []),
        *_performance(contents.performance),
        "<h2>Assumptions</h2>",
        _list(findings.assumed(fit, contents.variation)),
        *_curves(fit, contents.variables),
        *_estimates(fit, contents.effects),
        "<h2>Details</h2>",
        *_details(contents),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _performance(performance: Performance | str | None) -> Iterator[str]:
    if performance is None:
        return
    yield "<h2>Performance as a classifier</h2>"
    if isinstance(performance, str):
        yield from _cautions([performance])
        return
    judged = dict(performance.summary._summary_rows)["Judged on"]
    level = f"{100 * (1 - performance.measured.alpha):g}%"
    yield f"<p>Judged on {html.escape(judged)}, with {level} intervals.</p>"
    yield _list(findings.performance_sentences(performance.measured))
    yield from _cautions(texts(performance.caveats))


def _curves(fit: Fit, variables: list[str]) -> Iterator[str]:
    images = []
    for name in islice(filter(partial(effect_plot.can_draw, fit), variables), _MAX_CURVES):
        figure = _figure(*_SMALL)
        effect_plot.draw(fit, name, None, findings.ALPHA, figure.subplots(), noted=False)
        images.append(_image(figure, f"The probability against {name}"))
    if not images:
        return
    intro = f"{plots.OTHERS_TYPICAL}. " if len(variables) > 1 else ""
    if len(variables) > len(images):
        intro += f"These are the {len(images)} strongest of {len(variables)} variables. "
    yield f"<h2>Effects</h2><p>{intro}Each plot has its own scale.</p>"
    yield from _cautions(texts(probabilities.prior_mismatch(fit)))
    yield _grid(images, "small")


def _estimates(fit: Fit, effects: list[VariableEffects]) -> Iterator[str]:
    """Yield the table of `Results.table`; or, for a kernel model, that of its mean slopes."""
    if not isinstance(fit.model, LinearModel) or coefficients.standardized_sizes(fit).empty:
        return
    heading = findings.estimate_noun(fit)
    yield f"<h2>{heading.capitalize()}s</h2>"
    if not effects:
        slopes = coefficients.table(fit, findings.ALPHA, "normal").dropna(axis=1, how="all")
        yield text.html_table(cells.coefficient_cells(slopes, findings.ALPHA, heading))
        return
    ratios = findings.has_odds_ratios(fit)
    yield text.html_table(table_cells(fit, effects, RowLabels({}), findings.ALPHA, None, ratios))
    notes = texts(table_notes(effects, RowLabels({})))
    yield from (f"<p><small>{html.escape(note)}</small></p>" for note in notes)


def _details(contents: Contents) -> Iterator[str]:
    fit, performance, ranges = contents.fit, contents.performance, contents.ranges
    yield _collapsible("Technical summary of the fit", describe.summary(fit).as_html())
    if isinstance(performance, Performance):
        images = []
        for name, panel in evaluation_plot.PANELS.items():
            figure = _figure(*_WIDE)
            panel(performance.measured, figure.subplots())
            images.append(_image(figure, name))
        yield _collapsible(
            "Performance measures and curves", performance.summary.as_html() + _grid(images)
        )
    yield _collapsible("Diagnostics", _grid(list(_diagnostics(fit))))
    if isinstance(ranges, str):
        yield _collapsible(_BOUNDS, f"<p>{html.escape(ranges)}</p>")
    elif ranges is not None:
        figure = _figure(*_WIDE)
        bounds_plot.fill(ranges, figure)
        image = _image(figure, "The bounds against gamma")
        yield _collapsible(_BOUNDS, bounds.summary(ranges, verbose=True).as_html() + image)
    if contents.variation is not None:
        yield _collapsible("Sensitivity to the assumptions", _sensitivity(contents.variation))


def _diagnostics(fit: Fit) -> Iterator[str]:
    sample = fit.rows("report()").sample
    if isinstance(fit.model, LinearModel) and (n := len(coefficients.standardized_sizes(fit))):
        figure = _figure(_WIDE[0], plots.height_for(n))
        ratios = findings.has_odds_ratios(fit)
        plots.coef(fit, figure.subplots(), findings.ALPHA, "normal", True, ratios)
        yield _image(figure, f"The {findings.estimate_noun(fit)}s per standard deviation")
    profile = coefficients.k_profile(fit)
    if profile is not None and len(profile) > 1:
        figure = _figure(*_WIDE)
        plots.k_profile(fit, figure.subplots())
        yield _image(figure, "The k profile")
    if fit.model.history is not None:
        figure = _figure(*_WIDE)
        plots.history(fit, figure.subplots())
        yield _image(figure, "The training history")
    for name, draw in diagnostics_plot.PANELS.items():
        if name == diagnostics_plot.WEIGHTS and not diagnostics_plot.has_varying_weights(
            fit, sample
        ):
            continue
        height = diagnostics_plot.draws_height(fit) if name == diagnostics_plot.DRAWS else _WIDE[1]
        figure = _figure(_WIDE[0], height)
        if draw(fit, sample, figure.subplots()):
            yield _image(figure, name)


def _sensitivity(variation: SensitivityData) -> str:
    images = []
    for name in variation.table["assumption"].unique():
        if variation.coefficients.empty:
            figure = _figure(*_WIDE)
            sensitivity_plot.column(variation, name, None, figure.subplots(), legend=True)
        else:
            figure = _figure(_WIDE[0], 6.6)
            top, bottom = figure.subplots(2)
            sensitivity_plot.column(variation, name, top, bottom, legend=True)
        images.append(_image(figure, f"Slopes and predictions against {name}"))
    return sensitivity.summary(variation, verbose=True).as_html() + _grid(images)


def _list(sentences: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{html.escape(sentence)}</li>' for sentence in sentences)}</ul>"


def _cautions(messages: Iterable[str]) -> Iterator[str]:
    return (f'<p class="caution">{html.escape(text)}</p>' for text in messages)


def _collapsible(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>{body}</details>"


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def _grid(items: list[str], kind: str = "") -> str:
    return f'<div class="figures {kind}">{"".join(items)}</div>'


def _image(figure: Figure, name: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{html.escape(name)}" src="data:image/png;base64,{encoded}">'
