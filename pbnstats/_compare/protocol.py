"""What a study did, for the head of its summary."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from .findings import Findings
from .metrics import Metric
from .needs import describe_labels
from .sources import Place
from .tables import span


@dataclass(frozen=True)
class Protocol:
    """Plain values only, so that a comparison can be pickled without the user's functions."""

    #: Each metric, without any function.
    metrics: Mapping[Hashable, Metric]
    labels: Mapping[Hashable, str] | None
    priors: Mapping[Place, float | None]
    #: The size of each sample in the first trial, wherever more is done than to split the rows.
    sizes: Mapping[Place, Mapping[str, int]]
    by_clusters: bool

    def summary_rows(self, found: Findings) -> Iterator[tuple[str, str]]:
        """Yield those on the part of the study that `found` has."""
        unique_rows = dict.fromkeys((key.data, key.setting) for key in found.contests)
        first, *others = {self.priors[place] for place in unique_rows}
        prior = "each setting's π" if others else None if first is None else f"π = {first:g}"
        titles = (self.metrics[name].title(name, prior) for name in found.lower_is_better)
        yield "Score", f"{'; '.join(titles)}, on the test rows"

        sizes = [self.sizes[place] for place in unique_rows if place in self.sizes]
        if sizes and self.labels is not None:
            counts = (f"{span([each[name] for each in sizes])} {name}" for name in sizes[0])
            yield "Labels", describe_labels(self.labels)
            yield "Sizes", f"{', '.join(counts)}, in the first trial"
        if self.by_clusters:
            yield "Split", "by clusters"
