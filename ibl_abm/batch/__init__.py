"""What a policy or a problem gets to work with: many participants on one trial.

`Batch` is built up in layers: what has happened (`past`), random draws (`chance`), and the
pieces of choice rules (`choosing`).
"""

from ibl_abm.batch.batch import Batch
from ibl_abm.batch.cohort import Cohort
from ibl_abm.batch.rule import Rule

__all__ = ["Batch", "Cohort", "Rule"]
