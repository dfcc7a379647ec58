"""An evaluation that shows itself in a terminal and in a notebook. Users' text stays text in both."""

from collections.abc import Iterator
from html import escape

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from foldwise_client.digits import Digits, figure
from foldwise_client.schemas import evaluations
from foldwise_client.schemas.analyses import FinalFitResult, ImportanceResult
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.results import ModelResult, Thresholds
from foldwise_client.terminal import printable

MOST_COMPARISONS, MOST_FEATURES = 6, 5
LEGEND = "* could be best. Spread is the standard deviation across folds. The interval is for the score on new data."


class Evaluation(evaluations.Evaluation):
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
        return bool(self.result and self.result.gate and self.result.gate.passed)

    def __str__(self) -> str:
        console = Console(width=120, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            console.print(self, crop=False)
        return "\n".join(line.rstrip() for line in captured.get().splitlines())

    def __repr__(self) -> str:
        return f"<Evaluation {self.id}: {printable(self.summary)}>"

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = [Text(printable(self.summary), "bold")]
        if rows := self.rows():
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for position, heading in enumerate(self.headings()):
                table.add_column(heading, justify="left" if position == 1 else "right", overflow="fold")
            for row in rows:
                table.add_row(*(Text(printable(cell)) for cell in row))
            parts += [table, Text(LEGEND, "dim")]
        for heading, lines in self._notes().items():
            items = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
            for line in lines:
                items.add_row("-", Text(printable(line)))
            parts += [Text(), Text(heading, "bold"), items]
        if self.links:
            parts += [Text(), Text(f"Report: {printable(self.links.report)}", no_wrap=True, overflow="ignore")]
        return Group(*parts)

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            return "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)

        parts = [f"<p><strong>{escape(self.summary)}</strong></p>"]
        if rows := self.rows():
            body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
            parts.append(f"<table><tr>{line('th', self.headings())}</tr>{body}</table><p><small>{LEGEND}</small></p>")
        parts += [f"<p>{heading}</p><ul>{line('li', lines)}</ul>" for heading, lines in self._notes().items()]
        if self.links and self.links.report.startswith("http"):
            parts.append(f'<p><a href="{escape(self.links.report)}" target="_blank">Report</a></p>')
        # The classes keep a notebook from typesetting text between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def headings(self) -> list[str]:
        """Of the table that `print` shows."""
        primary, *others = self.request["metrics"]
        return ["rank", "model", primary, "spread", "interval", *others]

    def rows(self) -> list[list[str]]:
        """Of that table, as text."""
        models = [model for model in self.result.models if model.scores] if self.result else []
        models.sort(key=lambda model: (model.rank is None, model.rank, -(model.dropped_after or 0)))
        finished = [model for model in models if not model.dropped_after] or models
        primary, *others = self.request["metrics"]
        digits = {name: Digits.of_scores(model.scores[name] for model in finished) for name in self.request["metrics"]}
        own = digits[primary]
        return [
            [
                f"{model.rank or '-'}{'*' * bool(model.could_be_best and models[1:])}",
                _named(model),
                own(score.mean),
                own(score.fold_sd),
                own.span(score.interval),
            ]
            + [digits[name](model.scores[name].mean) for name in others]
            for model in models
            for score in [model.scores[primary]]
        ]

    def _notes(self) -> dict[str, list[str]]:
        if (result := self.result) is None:
            return {}
        dropped = {model.name for model in result.models if model.dropped_after}
        shown = [one for one in result.comparisons if not dropped & {one.a, one.b}]
        leaders = {model.name for model in result.models if model.rank == 1}
        if len(shown) > MOST_COMPARISONS:
            shown = [one for one in shown if leaders & {one.a, one.b}]
        rules = result.gate.rules if result.gate else []
        notes = {
            "Gate": [f"{'passed' if rule.passed else 'FAILED'}: {rule.summary}" for rule in rules],
            "Comparisons": [one.summary for one in shown],
            "Thresholds": [_thresholds(model.name, model.threshold) for model in result.models if model.threshold],
            "Most important columns": list(_importances(result.analyses.importance)),
            "Final fit": list(_final_fit(result.analyses.final_fit)),
            "Failed models": [f"{model.name}: {model.error.message}" for model in result.models if model.error],
            "Findings": [_finding(finding) for finding in result.findings],
        }
        return {heading: lines for heading, lines in notes.items() if lines}


def _named(model: ModelResult) -> str:
    return f"{model.name} (dropped after {model.dropped_after} folds)" if model.dropped_after else model.name


def _thresholds(name: str, chosen: Thresholds) -> str:
    digits = Digits.of([chosen.mean])
    return f"{name}: {digits(chosen.mean)} on average by {chosen.metric}, from {digits.span([chosen.min, chosen.max])}."


def _importances(answer: ImportanceResult | None) -> Iterator[str]:
    for model in answer.models if answer else ():
        digits, shown = Digits.of([model.features[0].importance]), model.features[:MOST_FEATURES]
        parts = (f"{one.feature} {digits(one.importance)} ({digits.span(one.interval)})" for one in shown)
        yield f"{model.model}: {', '.join(parts)}"


def _final_fit(answer: FinalFitResult | None) -> Iterator[str]:
    if answer is None:
        return
    if answer.model is None:
        yield answer.reasons["model"].message
        return
    settings = [f"{name}={value}" for name, value in answer.params.items()]
    settings += [] if answer.threshold is None else [f"threshold {figure(answer.threshold)}"]
    yield f"{answer.model}, on all rows" + (f", with {', '.join(settings)}." if settings else ".")
    for metric, score in answer.scores.items():
        digits = Digits.of([score.value])
        yield f"{metric} on the test table: {digits(score.value)} ({digits.span(score.interval)})"


def _finding(finding: Finding) -> str:
    about = f" ({finding.model})" if finding.model and not finding.models[1:] else ""
    return f"{finding.severity}{about}: {finding.message} {finding.remedy}"


class ReportPage(str):
    """A report's HTML. A notebook shows it in a frame, apart from its own styles."""

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self)}" style="width:100%;height:80vh;border:0"></iframe>'
