"""The evaluation that the client returns, which shows itself in a terminal and in a notebook.

Users' text stays text in both: it is escaped for the terminal and for HTML.
"""

from html import escape

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from foldwise_client.digits import Digits, figure
from foldwise_client.notes import notes_on
from foldwise_client.schemas import evaluations
from foldwise_client.schemas.results import ModelResult
from foldwise_client.terminal import printable

LEGEND_OF_STAR = "* could be best."
LEGEND = "Spread is the standard deviation across folds. The interval is for the score on new data."
LEGEND_OF_ITEMS = "The interval is for the score on new items like these."
LEGEND_OF_ONE_SPLIT = "The interval is for this one fit's score on new data."
MODEL_COLUMN = 1


class Evaluation(evaluations.Evaluation):
    """An evaluation of the API. Print it for the verdict, the ranked table and the findings."""

    @property
    def summary(self) -> str:
        """The answer in a sentence or two, or else where the work stands."""
        if self.result and self.status == "succeeded":
            return self.result.summary
        if self.error:
            return f"{self.id} {self.status}: {self.error.message}"
        if self.status == "awaiting_predictions":
            return f"{self.id} is waiting for the predictions of {', '.join(self.awaiting)}."
        return f"{self.id} is {self.status}: {self.progress.fits_done} of {self.progress.fits_total} fits are done."

    @property
    def passed(self) -> bool:
        """True only when there is a gate and it passed."""
        if self.result is None or self.result.gate is None:
            return False
        return self.result.gate.passed

    @property
    def legend(self) -> str:
        """The line under the table."""
        if self.is_one_test_set:
            legend = LEGEND_OF_ITEMS
        elif self.has_one_split:
            legend = LEGEND_OF_ONE_SPLIT
        else:
            legend = LEGEND
        has_star = any("*" in rank for rank, *_ in self.rows())
        return f"{LEGEND_OF_STAR} {legend}" if has_star else legend

    def headings(self) -> list[str]:
        """List the headings of the table that `print` shows."""
        primary_metric, *other_metrics = self.request["metrics"]
        second_figure = "spread"
        if self.has_one_split:
            second_figure = "items" if self.is_one_test_set else "test rows"
        return ["rank", "model", primary_metric, second_figure, "interval", *other_metrics]

    def rows(self) -> list[list[str]]:
        """List the rows of that table, as text: one for each model that has scores, best first."""
        if self.result is None:
            return []
        models = [model for model in self.result.models if model.scores]
        models.sort(key=_place_in_table)
        metrics = self.request["metrics"]

        # The models that a race dropped do not decide how many digits the others get.
        finished = [model for model in models if not model.dropped_after]
        digits = {}
        for metric in metrics:
            digits[metric] = Digits.of_scores(model.scores[metric] for model in finished or models)

        has_rivals = len(models) > 1
        rows = []
        for model in models:
            score_cells = _score_cells(model, metrics, digits, self._items_of(model))
            rows.append([_rank_cell(model, has_rivals=has_rivals), _name_cell(model), *score_cells])
        return rows

    def _items_of(self, model: ModelResult) -> int | None:
        """Count the items or test rows that the model is scored on, unless there are several folds."""
        if not self.has_one_split:
            return None
        return self.plan.test_size.max - (model.items_missing or 0)

    def __str__(self) -> str:
        console = Console(width=120, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            console.print(self, crop=False)
        lines = captured.get().splitlines()
        return "\n".join(line.rstrip() for line in lines)

    def __repr__(self) -> str:
        return f"<Evaluation {self.id}: {printable(self.summary)}>"

    def __rich__(self) -> RenderableType:
        """Lay the evaluation out for a terminal."""
        blank_line = Text()
        parts: list[RenderableType] = [Text(printable(self.summary), "bold")]
        rows = self.rows()
        if rows:
            parts += [_terminal_table(self.headings(), rows), Text(self.legend, "dim")]
        for heading, lines in notes_on(self).items():
            parts += [blank_line, Text(heading, "bold"), _terminal_list(lines)]
        if self.links:
            report_line = f"Report: {printable(self.links.report)}"
            parts += [blank_line, Text(report_line, no_wrap=True, overflow="ignore")]
        return Group(*parts)

    def _repr_html_(self) -> str:
        """Lay the evaluation out for a notebook."""
        parts = [f"<p><strong>{escape(self.summary)}</strong></p>"]
        rows = self.rows()
        if rows:
            parts += [_html_table(self.headings(), rows), f"<p><small>{self.legend}</small></p>"]
        for heading, lines in notes_on(self).items():
            parts.append(f"<p>{heading}</p><ul>{_html_elements('li', lines)}</ul>")
        if self.links and self.links.report.startswith("http"):
            parts.append(f'<p><a href="{escape(self.links.report)}" target="_blank">Report</a></p>')

        content = "".join(parts)
        # The classes keep a notebook from typesetting text between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


class ReportPage(str):
    """A report's HTML. A notebook shows it in an iframe, so that their styles do not mix."""

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self)}" style="width:100%;height:80vh;border:0"></iframe>'


def _place_in_table(model: ModelResult) -> tuple[int, int, float]:
    """Sort ranked models first, and then the others by how long they lasted in a race and how narrowly they lost."""
    if model.rank is not None:
        return 0, model.rank, 0
    return 1, -(model.dropped_after or 0), model.lost_to.by if model.lost_to else 0


def _rank_cell(model: ModelResult, *, has_rivals: bool) -> str:
    # A rank that leaves out better models would mislead.
    rank = str(model.rank) if model.rank and not model.kept_behind else "-"
    return f"{rank}*" if model.could_be_best and has_rivals else rank


def _name_cell(model: ModelResult) -> str:
    if model.lost_to:
        loss = f"{figure(model.lost_to.by, digits=2)} behind {model.lost_to.model}"
        return f"{model.name} (dropped after {model.dropped_after} folds, {loss})"
    if model.dropped_after:
        return f"{model.name} (dropped after {model.dropped_after} folds)"
    if model.kept_behind:
        return f"{model.name} (kept, though behind {model.kept_behind} that were dropped)"
    return model.name


def _score_cells(model: ModelResult, metrics: list[str], digits: dict[str, Digits], items: int | None) -> list[str]:
    """Format the primary metric's mean, its spread or else `items`, and its interval. Add each other metric's mean."""
    primary_metric, *other_metrics = metrics
    score = model.scores[primary_metric]
    primary_digits = digits[primary_metric]
    second_figure = primary_digits(score.fold_sd) if items is None else f"{items:,}"
    cells = [primary_digits(score.mean), second_figure, primary_digits.span(score.interval)]
    for metric in other_metrics:
        mean = model.scores[metric].mean
        cells.append(digits[metric](mean))
    return cells


def _terminal_table(headings: list[str], rows: list[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="left" if position == MODEL_COLUMN else "right", overflow="fold")
    for row in rows:
        cells = [Text(printable(cell)) for cell in row]
        table.add_row(*cells)
    return table


def _terminal_list(lines: list[str]) -> Table:
    """Make a bulleted list. It is a grid so that a long line wraps beside its bullet."""
    grid = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
    for line in lines:
        grid.add_row("-", Text(printable(line)))
    return grid


def _html_table(headings: list[str], rows: list[list[str]]) -> str:
    header = f"<tr>{_html_elements('th', headings)}</tr>"
    body = "".join(f"<tr>{_html_elements('td', row)}</tr>" for row in rows)
    return f"<table>{header}{body}</table>"


def _html_elements(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
