"""What a policy or a problem gets to work with: many participants on one trial.

`Batch` is built up in layers: what has happened (`past`), random draws (`draws`), and the
pieces of choice rules (`choice_rules`).
"""

from ibl_abm.engine.batch.batch import Batch
from ibl_abm.engine.batch.cohort import Cohort
from ibl_abm.engine.batch.rule import Rule

__all__ = ["Batch", "Cohort", "Rule"]
