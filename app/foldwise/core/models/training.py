"""What a model needs to know about its training rows. The reproduction script holds a copy of this class's source."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Training:
    """The facts about one split's training rows that a model's parameters depend on."""

    seed: int
    labels: list[str]
    """The classes among the training rows, as text, in the order in which the model sorts them."""
    numbers: list[int]
    """The positions of the numeric columns that have a value in some training row."""
    categories: list[int]
    """The positions of the categorical columns."""
    texts: Sequence[int] = ()
    """The positions of the columns of free text."""
    dates: Sequence[int] = ()
    """The positions of the dates that are taken apart. Each is among the numbers too, as days."""
    names: Sequence[str] = ()
    """The name of the column at each position."""
    documents: Sequence[Sequence[str]] = ()
    """The training rows of each column of free text."""
    classes: Sequence[Any] | None = None
    """What stands for each of `labels` in the model's `y`. Left out, that is the label's position."""
    predicts_classes: bool = True
    y: Any = None
    groups: Any = None

    # Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese are written without spaces between words.
    UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
    # Hebrew, Arabic and the scripts of India write vowels as marks, which `\w` does not match.
    MARKS = r"\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0670\u0900-\u0963\u0966-\u0dff"

    # Classes. A parameter names one by its label, as JSON spells it.

    def position(self, label: str) -> int | None:
        """Find a label in `labels`. As in Python, true is the same as 1, and false as 0."""
        if label in self.labels:
            return self.labels.index(label)
        as_number = {"false": "0", "true": "1"}
        spellings = [as_number.get(known.lower(), known) for known in self.labels]
        wanted = as_number.get(label.lower(), label)
        if wanted not in spellings:
            return None
        return spellings.index(wanted)

    def class_of(self, label: str, in_ensemble: bool = False) -> Any:
        """Give what the model knows this class as, or -1 if no training row has it."""
        matching_classes = list(self.by_class({label: None}, in_ensemble))
        return matching_classes[0] if matching_classes else -1

    def by_class(self, by_label: dict[str, Any], in_ensemble: bool = False) -> dict[Any, Any]:
        """Key some values by what the model knows each class as. Classes that no training row has are left out.

        An ensemble, such as a vote, gives its members the classes as 0, 1, 2 and so on.
        """
        if in_ensemble and self.are_class_numbers(list(by_label)):
            return {int(number): value for number, value in by_label.items()}

        classes = self.classes
        if in_ensemble or classes is None:
            classes = range(len(self.labels))

        keyed = {}
        for label, value in by_label.items():
            position = self.position(label)
            if position is not None:
                keyed[classes[position]] = value
        return keyed

    def are_class_numbers(self, keys: list[str]) -> bool:
        """Say whether a member of an ensemble would accept these keys of `class_weight` as they are."""
        if not all(key.isdecimal() for key in keys):
            return False
        class_count = len(self.labels)
        class_numbers = {str(number) for number in range(class_count)}
        return class_numbers.issuperset(keys) or class_numbers.issubset(keys)

    def class_weight(self, by_label: dict[str, float]) -> dict[Any, float]:
        """Give every class a weight, which is 1 unless `by_label` has another."""
        all_ones = dict.fromkeys(self.labels, 1)
        return self.by_class(all_ones) | self.by_class(by_label)

    def class_weight_by_number(self, by_label: dict[str, float]) -> dict[int, float]:
        """Do the same for a model that numbers the classes for itself."""
        weights = self.class_weight(by_label)
        return dict(enumerate(weights.values()))

    def target_type(self) -> str:
        # Left to guess, TargetEncoder takes whole amounts for classes.
        return "auto" if self.predicts_classes else "continuous"

    def folds_of(self, splitter: Any) -> list[Any]:
        """Split the training rows by group, for a step that cannot be given the groups itself."""
        if self.groups is None:
            return []
        return list(splitter.split(self.y, self.y, self.groups))

    # Text. `place` counts among the columns of free text.

    def text(self, place: int) -> int:
        return self.texts[place]

    def token_pattern(self, place: int) -> str:
        """Say what a token is. In a script without spaces, each character is one."""
        if self._share_written_in(self.UNSPACED + self.MARKS, place) == 0:
            return r"(?u)\b\w\w+\b"
        return rf"[{self.UNSPACED}]|(?:[^\W{self.UNSPACED}]|[{self.MARKS}]){{2,}}"

    def ngram_range(self, place: int) -> tuple[int, int]:
        """Say how many tokens make a feature. Where tokens are characters, a word is a few of them."""
        unspaced_share = self._share_written_in(self.UNSPACED, place)
        return (1, 3) if unspaced_share >= 0.1 else (1, 1)

    def _share_written_in(self, characters: str, place: int) -> float:
        """Give the share of a column's documents that hold any of these characters."""
        pattern = re.compile(f"[{characters}]")
        documents = [document for document in self.documents[place] if document]
        if not documents:
            return 0.0
        beyond_ascii = [document for document in documents if not document.isascii()]
        matches = [document for document in beyond_ascii if pattern.search(document)]
        return len(matches) / len(documents)

    # Columns after preprocessing: the numbers, the categories, and four parts of each date.

    def per_column(self, of_numbers: object, of_categories: object) -> list[object]:
        """List one value for each column, according to its kind."""
        numbers = [of_numbers] * len(self.numbers)
        categories = [of_categories] * len(self.categories)
        date_parts = [of_numbers] * (4 * len(self.dates))
        return numbers + categories + date_parts

    def signs(self, by_name: dict[str, int], positive_label: str | None = None) -> tuple[int, ...]:
        """Put monotone constraints in the order of the columns, and make them apply to the positive label."""
        # The library constrains the probability of its later class.
        direction = -1 if self.labels[:1] == [positive_label] else 1
        number_names = [self.names[position] for position in self.numbers]
        of_numbers = [direction * by_name.get(name, 0) for name in number_names]

        other_columns = len(self.categories) + 4 * len(self.dates)
        unconstrained = [0] * other_columns
        return (*of_numbers, *unconstrained)

    def category_positions(self) -> list[int]:
        """List where the categories stand after preprocessing."""
        start = len(self.numbers)
        stop = start + len(self.categories)
        return list(range(start, stop))


def seed_of(evaluation_seed: int, repeat: int) -> int:
    """Give the `random_state` of one repeat's models. LightGBM takes no more than 31 bits."""
    return (evaluation_seed + repeat) % 2**31
