"""What is installed: the data and the scenarios that ship, and the versions of the libraries."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has them inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent

DATA = _ROOT / "data"
SCENARIOS = _ROOT / "scenarios"

_PACKAGES = ("ibl-abm", "mesa", "numpy", "numba", "scipy", "pandas", "cmaes", "pymoo")


@cache
def versions() -> dict[str, str]:
    """Return the versions of all that a seeded result depends on."""
    return {name: version(name) for name in _PACKAGES} | {"Python": platform.python_version()}
