"""Writes docs/openapi.json from the code: python -m tests.support.openapi"""

import json
from pathlib import Path

from foldwise.api import create_app
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings

COMMITTED = Path(__file__).parents[2] / "docs" / "openapi.json"

if __name__ == "__main__":
    document = create_app(Services.of(Settings()), schema_version="").openapi()
    COMMITTED.write_text(json.dumps(document, indent=1) + "\n")
