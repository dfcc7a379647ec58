"""What a model needs to know about its training rows. The reproduction script holds a copy of this class's source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Training:
    seed: int
    labels: list[str]
    """The classes among the training rows. The model knows each by its place in this list."""
    numbers: list[int]
    """The positions of the numeric columns that have a value in some training row."""
    categories: list[int]
    texts: Sequence[int] = ()
    dates: Sequence[int] = ()
    """The positions of the dates that are taken apart. Each is among the numbers too, as days."""
    names: Sequence[str] = ()
    """The name of the column at each position."""
    y: Any = None
    groups: Any = None

    def class_number(self, label: str) -> int:
        return self.labels.index(label) if label in self.labels else -1

    def class_weight(self, by_label: dict[str, float]) -> dict[int, float]:
        return {number: by_label.get(label, 1) for number, label in enumerate(self.labels)}

    def by_class(self, by_label: dict[str, int]) -> dict[int, int]:
        return {number: by_label[label] for number, label in enumerate(self.labels) if label in by_label}

    def target_type(self) -> str:
        # Left to guess, TargetEncoder takes whole amounts for classes.
        return "auto" if self.labels else "continuous"

    def folds_of(self, splitter: Any) -> list[Any]:
        return [] if self.groups is None else list(splitter.split(self.y, self.y, self.groups))

    def text(self, place: int) -> int:
        return self.texts[place]

    def per_column(self, of_numbers: object, of_categories: object) -> list[object]:
        """After preprocessing: the numbers, the categories, and four parts of each date."""
        parts = [of_numbers] * 4 * len(self.dates)
        return [of_numbers] * len(self.numbers) + [of_categories] * len(self.categories) + parts

    def signs(self, by_name: dict[str, int]) -> tuple[object, ...]:
        """Monotone constraints, in the order that the columns have after preprocessing."""
        own = [by_name.get(self.names[at], 0) for at in self.numbers]
        return (*own, *self.per_column(0, 0)[len(own) :])

    def category_positions(self) -> list[int]:
        return [len(self.numbers) + place for place in range(len(self.categories))]
