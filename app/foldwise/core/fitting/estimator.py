"""The public name of `Estimator`, at which an operator's entry point may point."""

from foldwise.core.models.libraries.estimator import Estimator

__all__ = ["Estimator"]
