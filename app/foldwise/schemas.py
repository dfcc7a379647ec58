"""The wire models, under the names that the first release gave them, such as `foldwise.schemas.requests`."""

import sys
from importlib import import_module
from pkgutil import iter_modules

from foldwise_client import schemas

for module in iter_modules(schemas.__path__):
    globals()[module.name] = sys.modules[f"{__name__}.{module.name}"] = import_module(
        f"{schemas.__name__}.{module.name}"
    )
