"""Draw the pictures of an analysis's section."""

import re
from dataclasses import dataclass

from markupsafe import Markup

from foldwise.core.results.analyses.analysis import ForestPlot, Section
from foldwise.report.data import ReportData
from foldwise.report.figures import scores
from foldwise.report.figures.forests import forest_plot


@dataclass(frozen=True)
class DrawnSection:
    section: Section
    curves: Markup | None
    forests: list[tuple[ForestPlot, Markup]]
    parts: list["DrawnSection"]

    @property
    def anchor(self) -> str:
        """The id of its heading, to which the first screen links."""
        words = re.findall(r"\w+", self.section.title.lower())
        return "-".join(words)


def draw_section(data: ReportData, section: Section) -> DrawnSection:
    forests = []
    for forest in section.forests:
        picture = forest_plot(forest, data.colours[forest.model])
        if picture is not None:
            forests.append((forest, picture))

    return DrawnSection(
        section=section,
        curves=scores.curves(data, section) if section.curves else None,
        forests=forests,
        parts=[draw_section(data, part) for part in section.parts],
    )
