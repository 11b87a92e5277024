"""The page's colours."""

from matplotlib import colormaps
from matplotlib.colors import to_hex

PEOPLE = "#3d444b"

_GROUPS = ("#1565c0", "#e65100", "#2e7d32", "#8e24aa", "#00838f", "#c62828")
_OPTIONS = ("#d95f02", "#74b3d8", "#1b9e77", "#7570b3", "#e7298a", "#e6ab02", "#666666", "#a6761d")
_KEPT = ("#d81b60", "#9e9d24", "#6d4c41", "#26a69a", "#5e35b1", "#f9a825", "#78909c", "#ff8a80")


def group(index: int) -> str:
    """Return the colour of a condition."""
    return _colour(_GROUPS, index)


def option(index: int) -> str:
    """Return the colour of an option."""
    return _colour(_OPTIONS, index)


def kept(index: int) -> str:
    """Return the colour of a line that was kept."""
    return _colour(_KEPT, index % (len(_KEPT) + 20))


def _colour(first: tuple[str, ...], index: int) -> str:
    return first[index] if index < len(first) else to_hex(colormaps["tab20b"](index * 7 % 20))
