"""A Mesa data collector that keeps the engine's arrays instead of visiting every agent."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from operator import attrgetter
from typing import Any

import mesa
import numpy as np
import pandas as pd

from ibl_abm.core.errors import InputError

_AGENT_COLUMNS = {"problem": "problem", "choice": "last_choice", "outcome": "last_outcome"}


class DataCollector(mesa.DataCollector):  # type: ignore[misc]
    """A Mesa data collector for choices, outcomes and their rates. Step n is trial n.

    Every simulation has one, as `simulation.datacollector`. The built-in columns are computed only
    when you ask for a table. Your own reporters are called after every trial.

    Args:
        model_reporters: Further columns with one value per trial, as a dict of reporters by name. A
            reporter may have any form that Mesa accepts.
        agent_reporters: Further columns with one value per trial and participant, in the same form.
        agenttype_reporters: A dict from a class of agents to such columns for that class.
        tables: Further tables, as in Mesa: a list of column names for each table name.

    Raises:
        InputError: If the reporters are not given as a dict.
    """

    def __init__(
        self,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        agenttype_reporters: Mapping[type, Mapping[str, Any]] | None = None,
        tables: Mapping[str, list[str]] | None = None,
    ) -> None:
        for given in (model_reporters, agent_reporters, agenttype_reporters):
            if not isinstance(given, Mapping | None):
                raise InputError(f"Reporters are {given!r}. Give a dict by name, as in Mesa.")
        for kind, reporters in (agenttype_reporters or {}).items():
            if not (isinstance(kind, type) and isinstance(reporters, Mapping)):
                raise InputError(
                    f"agenttype_reporters has {kind!r}: {reporters!r}. Give a dict of reporters "
                    "for each class of agent. Tables are the fourth argument, as in Mesa."
                )
        self._own = mesa.DataCollector(model_reporters, agent_reporters, agenttype_reporters)
        self._model: mesa.Model | None = None
        self._model_values: dict[int, dict[str, Any]] = {}
        self._agent_values: dict[int, dict[int, list[Any]]] = {}
        built_in = {name: attrgetter(source) for name, source in _AGENT_COLUMNS.items()}
        super().__init__(agent_reporters=built_in | self._own.agent_reporters, tables=tables)
        self._own_agent_reporters, self._own.agent_reporters = self._own.agent_reporters, {}
        self.agenttype_reporters = self._own.agenttype_reporters
        self._agenttype_records = self._own._agenttype_records  # noqa: SLF001
        # What Mesa's batch_run reads. It indexes by step, so step 0 needs a place.
        self.model_vars = _ModelVars(self)
        self._agent_records = _AgentRecords(self)
        self._collection_steps = self.steps = [0]

    def collect(self, model: mesa.Model) -> None:
        """Call the reporters for the trial just completed. The simulation calls this method.

        Args:
            model: The simulation to collect from.
        """
        self._model, trial = model, model.trial
        while (step := len(self._collection_steps)) <= trial:
            self._collection_steps.append(step)
        if self._own.model_reporters or self._own.agenttype_reporters:
            self._own.collect(model)
        if self._own.model_reporters:
            self._model_values[trial] = {
                name: seen[-1] for name, seen in self._own.model_vars.items()
            }
        if self._own_agent_reporters:
            for agent in model.all_participants():
                self._note(agent)

    def attach(self, model: mesa.Model) -> Callable[[Any], None] | None:
        """Say whose trials the tables show. The simulation calls this method.

        Args:
            model: The simulation.

        Returns:
            A function to call for each participant who is about to leave, if that is needed.
        """
        self._model = model
        return self._note if self._own_agent_reporters else None

    def _note(self, agent: Any) -> None:
        """Call the agent reporters for the last trial, once, if the participant played it."""
        values = self._agent_values.setdefault(agent.model.trial, {})
        if agent.last_choice is not None and agent.unique_id not in values:
            reporters = self._own_agent_reporters.values()
            values[agent.unique_id] = [deepcopy(reporter(agent)) for reporter in reporters]

    def reported(self) -> pd.DataFrame:
        """Return a table by step of your own model reporters, without the built-in columns."""
        names = list(self._own.model_reporters)
        return pd.DataFrame.from_dict(self._model_values, orient="index").reindex(columns=names)

    def get_model_vars_dataframe(self) -> pd.DataFrame:
        """Return a table by step of the choice rates, A-rate, mean outcome and your reporters."""
        if self._model is None:
            return pd.DataFrame()
        table = pd.DataFrame(self._model.history.summary("trial"))
        if len((own := self.reported()).columns):
            table = table.drop(columns=own.columns, errors="ignore").join(own, how="outer")
        return table.rename_axis("Step")

    def get_agent_vars_dataframe(self) -> pd.DataFrame:
        """Return a table of the trials by step and participant, with your agent reporters."""
        if self._model is None:
            return pd.DataFrame()
        names = {"trial": "Step", "participant": "AgentID"}
        frame = self._model.history.to_frame().rename(columns=names)
        table: pd.DataFrame = frame.set_index(["Step", "AgentID"]).sort_index()
        rows = {
            (step, x): own for step, by_id in self._agent_values.items() for x, own in by_id.items()
        }
        if rows:
            index = pd.MultiIndex.from_tuples(rows, names=table.index.names)
            own = pd.DataFrame(list(rows.values()), index, list(self._own_agent_reporters))
            table = table.drop(columns=own.columns, errors="ignore").join(own, how="outer")
        return table


class _Lazy(Mapping[Any, Any]):
    """A dict that is built when it is read, once for each length of the run."""

    def __init__(self, collector: DataCollector) -> None:
        self._collector = collector
        self._built: tuple[int, dict[Any, Any]] = (-1, {})

    def _build(self) -> dict[Any, Any]:
        raise NotImplementedError

    def _dict(self) -> dict[Any, Any]:
        steps = self._collector.steps[-1]
        if self._built[0] != steps:
            self._built = steps, self._build()
        return self._built[1]

    def __getitem__(self, key: Any) -> Any:
        return self._dict()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._dict())

    def __len__(self) -> int:
        return len(self._dict())


class _ModelVars(_Lazy):
    def _build(self) -> dict[Any, Any]:
        table = self._collector.get_model_vars_dataframe()
        return table.reindex(np.array(self._collector.steps)).to_dict("list")


class _AgentRecords(_Lazy):
    def _build(self) -> dict[Any, Any]:
        table = self._collector.get_agent_vars_dataframe()
        columns = table.reindex(columns=list(self._collector.agent_reporters)).reset_index()
        return dict(iter(columns.groupby("Step")))

    def __getitem__(self, step: Any) -> list[tuple[Any, ...]]:
        return list(self._dict()[step].itertuples(index=False, name=None))
