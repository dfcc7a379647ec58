"""Names the variants of a plan. Worker slots pass these names on, so this module loads no fitting library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variant:
    """The request's own plan, or a changed copy on which a strict test or an analysis also fits the models.

    For example, `Variant("permutation", 7)` is the eighth shuffle of the target in a permutation test.
    """

    kind: str
    number: int = 0


MAIN = Variant("main")
"""The request's own plan."""

HALVES = "halves"
"""The kind of variant that cross-validates within one half of the table."""
