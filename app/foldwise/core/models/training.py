"""What a model needs to know about its training rows. The reproduction script holds a copy of this class's source."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Training:
    seed: int
    labels: list[str]
    """The classes among the training rows. The model knows each by its place in this list."""
    numbers: list[int]
    """The positions of the numeric columns that have a value in some training row."""
    categories: list[int]

    def class_number(self, label: str) -> int:
        return self.labels.index(label) if label in self.labels else -1

    def class_weight(self, by_label: dict[str, float]) -> dict[int, float]:
        return {number: by_label.get(label, 1) for number, label in enumerate(self.labels)}

    def per_column(self, of_numbers: object, of_categories: object) -> list[object]:
        return [of_numbers] * len(self.numbers) + [of_categories] * len(self.categories)

    def category_positions(self) -> list[int]:
        """After preprocessing, which puts numbers first."""
        return [len(self.numbers) + place for place in range(len(self.categories))]
