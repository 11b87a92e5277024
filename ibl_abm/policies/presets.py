"""Named policies with their shipped parameters."""

from typing import NamedTuple

from ibl_abm.errors import unknown
from ibl_abm.policies.base import Policy
from ibl_abm.policies.ibl import IBL
from ibl_abm.policies.inertia import Inertia


class Preset(NamedTuple):
    """A policy, and where its values come from."""

    policy: Policy
    source: str


PRESETS = {
    "ibl": Preset(
        IBL(decay=5, noise=1.5),
        "Lejarraga, Dutt and Gonzalez (2012), calibrated on the TPT's R-rates alone.",
    ),
    "ibl-inertia": Preset(
        Inertia(IBL(decay=6.71, noise=1.40), p=0.62),
        "Dutt and Gonzalez (2012), calibrated on the TPT's R-rates and A-rates.",
    ),
}


def preset(name: str) -> Policy:
    """Return a named policy. `ibl-abm list` shows each one's values and their source."""
    if name not in PRESETS:
        raise unknown("policy", name, PRESETS)
    return PRESETS[name].policy
