"""Writes reference.md from the entries that the service runs on."""

from collections import defaultdict
from pathlib import Path

from foldwise.infra.settings import Settings
from foldwise.operations.catalog import build_catalog
from foldwise_client.schemas.limits import Limits

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

`make docs` writes this page from the catalogue. `GET /v1/catalog` gives the same with each estimator's parameters, \
and `/docs` or [openapi.json](openapi.json) gives every route and field.
"""


def best_of(metric):
    if metric.has_direction:
        return "higher" if metric.higher_is_better else "lower"
    return "neither" if metric.ideal is None else f"near {metric.ideal:g}"


def code(*names):
    return ", ".join(f"`{name}`" for name in names)


def section(title, header, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"## {title}", "", *lines, ""])


def setting(name):
    field = Settings.model_fields[name]
    default = f"{field.default:,}" if type(field.default) in (int, float) else field.default
    return [code(f"FOLDWISE_{name.upper()}"), "" if default in (None, "") else default, field.description]


def reference():
    catalog = build_catalog(Limits())
    families = defaultdict(lambda: {"classification": [], "regression": [], "survival": []})
    for one in catalog.estimators:
        families[one.family.replace("_", " ")][one.task].append(one.name)
    estimators = [[family, *(code(*names) for names in tasks.values())] for family, tasks in families.items()]
    named = {one.name for one in catalog.estimators}
    others = {name: library for name, library in catalog.classes.items() if name not in named}
    parts = {library: code(*(name for name in others if others[name] == library)) for library in others.values()}
    metrics = [[code(one.name), ", ".join(one.targets), best_of(one), one.description] for one in catalog.metrics]
    schemes = [[code(one.name), code(*one.options), one.description] for one in catalog.schemes]
    tests = [[code(one.name), one.description, one.valid_on] for one in catalog.tests]
    findings = [[code(one.code), one.severity, one.description] for one in catalog.findings]
    settings = [name for name in Settings.model_fields if name not in Limits.model_fields]
    sections = [
        section("Estimators", ["Family", "Classification", "Regression", "Survival"], estimators),
        f"Steps: {code(*(one.name for one in catalog.transformers))}.\n",
        section("Pipeline classes", ["Library", "Besides the estimators"], parts.items()),
        f"Functions and types: {code(*catalog.functions)}.\n",
        section("Metrics", ["Name", "Targets", "Better", "Meaning"], metrics),
        section("Schemes", ["Name", "Options", "Meaning"], schemes),
        section("Tests", ["Name", "Method", "Valid on"], tests),
        section("Findings", ["Code", "Severity", "Meaning"], findings),
        section("Settings", ["Variable", "Default", "Meaning"], map(setting, settings)),
        section("Limits", ["Variable", "Default", "Limits"], map(setting, Limits.model_fields)),
    ]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
