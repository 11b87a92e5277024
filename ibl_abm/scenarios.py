"""The shipped scenarios: `from ibl_abm.scenarios.tpt_estimation import TPTEstimation`."""

from ibl_abm.core.installation import SCENARIOS

__path__ = [str(SCENARIOS)]
