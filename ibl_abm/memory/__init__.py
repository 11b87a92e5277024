"""Instance memory: it keeps instances, and gives their activations and blended values."""

from ibl_abm.memory.blending import Blend, Blender
from ibl_abm.memory.dense import DenseMemory
from ibl_abm.memory.indexed import IndexedMemory
from ibl_abm.memory.instances import Memory
from ibl_abm.memory.integration import FixedDraws, IntegratedBlend
from ibl_abm.memory.matching import Recall
from ibl_abm.memory.situations import Situations, Vocabulary
from ibl_abm.memory.weighted import Recalled, Replayed

__all__ = [
    "Blend",
    "Blender",
    "DenseMemory",
    "FixedDraws",
    "IndexedMemory",
    "IntegratedBlend",
    "Memory",
    "Recall",
    "Recalled",
    "Replayed",
    "Situations",
    "Vocabulary",
]
