"""Where the data and the scenarios that come with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel has them inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent

DATA = _ROOT / "data"
SCENARIOS = _ROOT / "scenarios"
