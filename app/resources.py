"""Where the schemas and default settings are: inside an installed wheel, or beside the package in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

SCHEMAS = _ROOT / "schemas" / "avro"
CONFIG = _ROOT / "config"
