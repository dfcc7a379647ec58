"""The wire models, under the names that the first release gave them, such as `foldwise.schemas.requests`."""

import sys
from importlib import import_module
from pkgutil import iter_modules

from foldwise_client import schemas

for _listed in iter_modules(schemas.__path__):
    _module = import_module(f"{schemas.__name__}.{_listed.name}")
    # For `from foldwise.schemas import requests`.
    globals()[_listed.name] = _module
    # For `from foldwise.schemas.requests import CV`.
    sys.modules[f"{__name__}.{_listed.name}"] = _module
