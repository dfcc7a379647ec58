"""Lists the public names of whichever release is on the path. `python -m tests.releases.names` prints them as JSON."""

import inspect
import io
import json
import re
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from pydantic import BaseModel

from foldwise.cli.main import main as command_line

# What the manual and its examples import from deeper in the package.
DOCUMENTED = ["foldwise.core.fitting.estimator:Estimator", "foldwise.cli.private:private_service"]
COMMANDS = ["evaluate", "serve", "worker", "migrate", "keys create", "keys list", "keys revoke"]


def imported(path):
    """The object that a path such as `foldwise:Client.evaluate` names."""
    module, _, names = path.partition(":")
    target = import_module(module)
    for name in names.split("."):
        target = getattr(target, name)
    return target


def arguments_of(function):
    """Each argument's name, kind and default. Only a plain default is kept, and any other reads as "set"."""
    arguments = []
    for argument in inspect.signature(function).parameters.values():
        if argument.default is argument.empty:
            default = "required"
        elif isinstance(argument.default, str | int | float | None):
            default = repr(argument.default)
        else:
            default = "set"
        arguments.append([argument.name, argument.kind.name, default])
    return arguments


def flags_of(command):
    printed = io.StringIO()
    with redirect_stdout(printed), suppress(SystemExit):
        command_line([*command.split(), "--help"])
    return sorted(set(re.findall(r"^  (--[a-z-]+)", printed.getvalue(), re.MULTILINE)))


def routes_of(openapi):
    return [f"{method} {path}" for path, methods in openapi["paths"].items() for method in methods]


def _classes_in(module_name, parent):
    members = inspect.getmembers(import_module(module_name), inspect.isclass)
    return {name: member for name, member in members if issubclass(member, parent)}


def _callables(packages):
    paths = list(DOCUMENTED)
    for package in packages:
        paths += [f"{package}:{name}" for name in ("Client", "External", "FoldwiseError", "verify_webhook")]
    methods = inspect.getmembers(imported("foldwise:Client"), inspect.isfunction)
    paths += [f"foldwise:Client.{name}" for name, _ in methods if not name.startswith("_")]
    return {path: arguments_of(imported(path)) for path in paths}


def _wire_models(package, openapi):
    """The fields of each model that the API's description names, by its path under `PACKAGE.schemas`."""
    models = {}
    for module in iter_modules(import_module(f"{package}.schemas").__path__):
        for name, model in _classes_in(f"{package}.schemas.{module.name}", BaseModel).items():
            if name in openapi["components"]["schemas"] and model.__module__.endswith(f".{module.name}"):
                models[f"{module.name}:{name}"] = list(model.model_fields)
    return models


def public_names(openapi):
    packages = ["foldwise", "foldwise_client"] if Path("client").is_dir() else ["foldwise"]
    exported = [f"{package}:{name}" for package in packages for name in import_module(package).__all__]
    for package in packages:
        exported += [f"{package}.errors:{name}" for name in _classes_in(f"{package}.errors", Exception)]
    return {
        "packages": packages,
        "exported": [*exported, "foldwise:Evaluation.summary", "foldwise:Evaluation.passed"],
        "callables": _callables(packages),
        "models": _wire_models(packages[-1], openapi),
        "settings": list(imported("foldwise.infra.settings:Settings").model_fields),
        "flags": {command: flags_of(command) for command in COMMANDS},
        "routes": routes_of(openapi),
        "schemas": list(openapi["components"]["schemas"]),
    }


if __name__ == "__main__":
    names = public_names(json.loads(Path("docs/openapi.json").read_text()))
    lines = (f"{json.dumps(kind)}: {json.dumps(listed)}" for kind, listed in names.items())
    sys.stdout.write("{\n" + ",\n".join(lines) + "\n}\n")
