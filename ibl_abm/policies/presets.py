"""Ready-made policies, each with a name and with values for its parameters."""

from typing import NamedTuple

from ibl_abm.core.errors import unknown
from ibl_abm.engine.policy import Policy
from ibl_abm.policies.adaptive import AdaptiveIBL
from ibl_abm.policies.general import GeneralIBL
from ibl_abm.policies.i_saw import ISAW
from ibl_abm.policies.ibl import IBL
from ibl_abm.policies.inertia import ExpectationInertia, Inertia, SurpriseInertia
from ibl_abm.policies.kalman import Kalman
from ibl_abm.policies.orl import ORL
from ibl_abm.policies.pvl_delta import PVLDelta
from ibl_abm.policies.q_learning import QLearning
from ibl_abm.policies.simple import RandomChoice, WinStayLoseShift
from ibl_abm.policies.tournament import ExplorativeSampler, NormalizedRL, PrimedSampler


class Preset(NamedTuple):
    """A policy, and where its values come from."""

    policy: Policy
    source: str


_OURS = "Calibrated by this project on the TPT's estimation set, with `ibl-abm calibrate`."
_BASELINE = "The organisers' values for this baseline of the TPT (Erev et al. 2010)."
_UNFITTED = "Round values to start from; fit them to your task."

PRESETS = {
    "ibl": Preset(
        IBL(decay=5, noise=1.5),
        "Lejarraga, Dutt and Gonzalez (2012), calibrated on the TPT's R-rates alone.",
    ),
    "ibl-inertia": Preset(
        Inertia(IBL(decay=6.71, noise=1.40), p=0.62),
        "Dutt and Gonzalez (2012), calibrated on the TPT's R-rates and A-rates.",
    ),
    "ibl-surprise": Preset(SurpriseInertia(IBL(decay=3.21, noise=0.647), p=0.382), _OURS),
    "ibl-expectation": Preset(ExpectationInertia(IBL(decay=0.397, noise=0.48), p=0.244), _OURS),
    "ibl-adaptive": Preset(
        AdaptiveIBL(),
        "This project's own model, fitted on the TPT's estimation set: `ibl-abm study adaptive`.",
    ),
    "ibl-general": Preset(
        GeneralIBL(),
        "This project's own model, with round values that suit seven tasks; fit it to yours.",
    ),
    "i-saw": Preset(ISAW(), "Nevo and Erev (2012), as recalled: not checked against the source."),
    "explorative-sampler": Preset(ExplorativeSampler(), _BASELINE),
    "normalized-rl": Preset(NormalizedRL(), _BASELINE),
    "primed-sampler": Preset(PrimedSampler(), _BASELINE),
    "q-learning": Preset(
        QLearning(
            negative_rate=0.3, forgetting=0.05, start=0, power=1, stickiness=0.5, trace_rate=0.5
        ),
        _UNFITTED,
    ),
    "kalman": Preset(Kalman(), _UNFITTED),
    "pvl-delta": Preset(PVLDelta(), _UNFITTED),
    "orl": Preset(ORL(), _UNFITTED),
    "win-stay-lose-shift": Preset(WinStayLoseShift(), "The strict rule; nothing was fitted."),
    "random": Preset(RandomChoice(), "It has no parameters."),
}


def preset(name: str) -> Policy:
    """Return a ready-made policy by its name.

    The command `ibl-abm list` shows every preset, with its parameter values and their source.

    Args:
        name: The name of the preset, such as "ibl", "ibl-inertia" or "random".

    Returns:
        The policy. Call its `replace` method to get a copy with other parameter values.

    Raises:
        InputError: If no preset has this name.

    Examples:
        >>> from ibl_abm import preset
        >>> policy = preset("ibl-inertia")
        >>> policy.p, policy.base.decay
        (0.62, 6.71)
    """
    if name not in PRESETS:
        raise unknown("policy", name, PRESETS)
    return PRESETS[name].policy
