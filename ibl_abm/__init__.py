"""Simulate how people decide from experience: instance-based learning, on Mesa."""

import lazy_loader

# The names are in __init__.pyi. They load on first use, so that `ibl-abm --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
