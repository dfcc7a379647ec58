"""A model written as a tree of calls. The same tree gives the objects, their source code and their identity."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Importable:
    """A class or function, by its module and name. Only the catalogue names a module, never a caller."""

    module: str
    name: str
    alias: str | None = None
    """What source code calls it, where two libraries use one name."""
    enabled_by: str | None = None
    """A module that must be imported first."""

    @property
    def library(self) -> str:
        return self.module.partition(".")[0]

    def load(self) -> Any:
        if self.enabled_by:
            import_module(self.enabled_by)
        return getattr(import_module(self.module), self.name)

    def __call__(self, *args: Any, **params: Any) -> "Node":
        """Write down a call of it. Nothing is imported or run."""
        return Node(self, params, args)


@dataclass(frozen=True)
class FromTraining:
    """A value that depends on the training rows: an attribute of `Training`, or with `args` one of its methods."""

    name: str
    args: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class Node:
    """A call, such as `PCA(n_components=2)`. Its arguments are plain values, containers or any class of this file."""

    cls: Importable
    params: Mapping[str, Any] = field(default_factory=dict)
    args: tuple[Any, ...] = ()
    gives_frames: bool = False
    """Whether `set_output(transform="pandas")` is called on the object."""
    where: str = field(default="", compare=False)
    """Its path in the request, if the caller wrote it."""

    @cached_property
    def key(self) -> str:
        """A string that is equal for equal trees."""
        return json.dumps(as_json(self), sort_keys=True)

    def with_params(self, **params: Any) -> "Node":
        return replace(self, params={**self.params, **params})


def build(value: Any, training: object) -> Any:
    """Make the unfitted object that a tree describes."""
    match value:
        case Node():
            args = build(value.args, training)
            params = build(dict(value.params), training)
            built = value.cls.load()(*args, **params)
            return built.set_output(transform="pandas") if value.gives_frames else built
        case Importable():
            return value.load()
        case FromTraining(args=None):
            return getattr(training, value.name)
        case FromTraining():
            method = getattr(training, value.name)
            return method(*build(value.args, training))
        case list() | tuple():
            return type(value)(build(item, training) for item in value)
        case dict():
            return {name: build(item, training) for name, item in value.items()}
    return value


def as_json(value: Any) -> Any:
    """Write a tree as JSON for a hash. Stored hashes depend on this form, so it must not change."""
    match value:
        case Node():
            call = {"class": as_json(value.cls), "params": as_json(dict(value.params)), "args": as_json(value.args)}
            if value.gives_frames:
                call["output"] = "pandas"
            return call
        case Importable():
            return {"name": f"{value.library}.{value.name}"}
        case FromTraining():
            return {"training": value.name, "args": as_json(value.args)}
        case list() | tuple():
            return [as_json(item) for item in value]
        case dict():
            return {str(name): as_json(item) for name, item in value.items()}
    return value


def children(value: Any) -> list[Any]:
    """List what a value holds directly."""
    match value:
        case Node():
            return [value.cls, *value.args, *value.params.values()]
        case FromTraining():
            return list(value.args or ())
        case dict():
            return list(value.values())
        case list() | tuple():
            return list(value)
    return []


def walk(value: Any) -> Iterator[Any]:
    """Yield the value and all that it holds, at any depth."""
    yield value
    for child in children(value):
        yield from walk(child)


def nodes(value: Any) -> list[Node]:
    """List the calls in a tree, each before those that it holds."""
    return [part for part in walk(value) if isinstance(part, Node)]
