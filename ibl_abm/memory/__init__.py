"""Instance memory: it keeps instances, and gives their activations and blended values."""

from ibl_abm.memory.blending import Blend, Blender, Utility
from ibl_abm.memory.instances import Memory

__all__ = ["Blend", "Blender", "Memory", "Utility"]
