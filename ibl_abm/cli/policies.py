"""The policies that commands fit, with what `--set` has fixed in them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ibl_abm.core.errors import unknown

if TYPE_CHECKING:
    from ibl_abm.engine.policy import Policy


def with_settings(names: Sequence[str], settings: dict[str, Any]) -> dict[str, Policy]:
    """Return policies by name, each with those of the settings that it has."""
    from ibl_abm.simulation.loading import load_policy

    policies = {name: load_policy(name, settings) for name in names}
    known = dict.fromkeys(name for policy in policies.values() for name in policy.parameters)
    for name in settings:
        if name not in known:
            raise unknown("parameter", name, known, "--set")
    return {
        name: policy.replace(**{key: x for key, x in settings.items() if key in policy.parameters})
        for name, policy in policies.items()
    }


def not_set(policy: Policy, settings: dict[str, Any], given: dict[str, Any]) -> list[str]:
    """Return what is fitted by default, but for what the options have set."""
    from ibl_abm.inference.fit import fixed_by
    from ibl_abm.inference.models import Defaults, Model

    fixed = [*settings, *fixed_by(given.get("scenario"), given.get("lapse"))]
    return Defaults(Model.of(policy, None, fixed=fixed).free)
