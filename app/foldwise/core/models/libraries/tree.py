"""A tree of classes and parameters. The same tree gives the objects, their source code and their identity."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Name:
    """A class or function. Only the catalogue names a module, never a caller."""

    module: str
    name: str
    alias: str | None = None
    """What source code calls it, where two libraries use one name."""
    enabled_by: str | None = None
    """A module that must be imported first."""

    @property
    def library(self) -> str:
        return self.module.partition(".")[0]

    @property
    def imports(self) -> str:
        statement = f"from {self.module} import {self.name}" + (f" as {self.alias}" if self.alias else "")
        return f"import {self.enabled_by}\n{statement}" if self.enabled_by else statement

    def load(self) -> Any:
        import_module(self.enabled_by or self.module)
        return getattr(import_module(self.module), self.name)

    def __call__(self, *args: Any, **params: Any) -> "Node":
        return Node(self, params, args)


@dataclass(frozen=True)
class FromTraining:
    """A value that depends on the training rows: an attribute of `Training`, or with `args` one of its methods."""

    name: str
    args: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class Node:
    """A call. Its values are plain ones, containers, or any of the three classes here."""

    cls: Name
    params: Mapping[str, Any] = field(default_factory=dict)
    args: tuple[Any, ...] = ()
    gives_frames: bool = False
    """scikit-learn's `set_output(transform="pandas")`."""
    where: str = field(default="", compare=False)
    """Its path in the request, if the caller wrote it."""

    @cached_property
    def key(self) -> str:
        """Equal for equal trees."""
        return json.dumps(as_json(self), sort_keys=True)

    def with_params(self, **params: Any) -> "Node":
        return replace(self, params={**self.params, **params})


def build(value: Any, training: object) -> Any:
    """The unfitted object."""
    match value:
        case Node():
            made = value.cls.load()(*build(value.args, training), **build(dict(value.params), training))
            return made.set_output(transform="pandas") if value.gives_frames else made
        case Name():
            return value.load()
        case FromTraining():
            found = getattr(training, value.name)
            return found if value.args is None else found(*build(value.args, training))
        case list() | tuple():
            return type(value)(build(item, training) for item in value)
        case dict():
            return {name: build(item, training) for name, item in value.items()}
    return value


def as_json(value: Any) -> Any:
    match value:
        case Node():
            call = {"class": as_json(value.cls), "params": as_json(dict(value.params)), "args": as_json(value.args)}
            return call | {"output": "pandas"} if value.gives_frames else call
        case Name():
            return {"name": f"{value.library}.{value.name}"}
        case FromTraining():
            return {"training": value.name, "args": as_json(value.args)}
        case list() | tuple():
            return [as_json(item) for item in value]
        case dict():
            return {str(name): as_json(item) for name, item in value.items()}
    return value


def source(value: Any, indent: str = "") -> str:
    """Python that builds the value, given a `training`. Whatever a caller wrote appears only as a literal."""
    inner = indent + "    "
    match value:
        case Node(gives_frames=True):
            return source(replace(value, gives_frames=False), indent) + ".set_output(transform='pandas')"
        case Node():
            keywords = (f"{name}={source(item, inner)}" for name, item in value.params.items())
            start, parts, end = f"{source(value.cls)}(", [*(source(item, inner) for item in value.args), *keywords], ")"
        case Name():
            return value.alias or value.name
        case FromTraining():
            return f"training.{value.name}" + ("" if value.args is None else f"({', '.join(map(source, value.args))})")
        case list() | tuple():
            start, end = "[]" if isinstance(value, list) else ("(", ",)" if len(value) == 1 else ")")
            parts = [source(item, inner) for item in value]
        case dict():
            start, parts, end = "{", [f"{name!r}: {source(item, inner)}" for name, item in value.items()], "}"
        case _:
            return f"float('{value}')" if isinstance(value, float) and value - value != 0 else repr(value)
    line = start + ", ".join(parts) + end
    if "\n" not in line and len(indent) + len(line) < 100:
        return line
    return start + "".join(f"\n{inner}{part}," for part in parts) + f"\n{indent}{end[-1]}"


def children(value: Any) -> list[Any]:
    match value:
        case Node():
            return [value.cls, *value.args, *value.params.values()]
        case FromTraining():
            return list(value.args or ())
        case dict():
            return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []


def walk(value: Any) -> Iterator[Any]:
    """The value and all that it holds."""
    yield value
    for item in children(value):
        yield from walk(item)


def nodes(value: Any) -> list[Node]:
    return [one for one in walk(value) if isinstance(one, Node)]
