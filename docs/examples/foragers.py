"""Foragers on a Mesa grid, each with an IBL mind. They learn that the east has more food."""

import mesa
import numpy as np
from mesa.discrete_space import CellAgent, OrthogonalVonNeumannGrid

from ibl_abm import IBL, Minds

SIDE = 5
WAYS = {"stay": (0, 0), "east": (1, 0), "west": (-1, 0), "north": (0, 1), "south": (0, -1)}


class Forager(CellAgent):
    def __init__(self, model):
        super().__init__(model)
        self.cell = model.grid.all_cells.select_random_cell()

    def can_go(self, way):
        return way == "stay" or WAYS[way] in self.cell.connections

    def forage(self, way):
        if way != "stay":
            self.move_relative(WAYS[way])
        return self.random.random() < self.cell.coordinate[0] / SIDE


class Meadow(mesa.Model):
    def __init__(self, foragers=20, rng=None):
        super().__init__(rng=rng)
        self.grid = OrthogonalVonNeumannGrid((SIDE, SIDE), torus=False, random=self.random)
        self.foragers = list(Forager.create_agents(self, foragers))
        self.minds = Minds(IBL(prior=2), size=foragers, rng=self.rng)
        self.datacollector = mesa.DataCollector(
            agent_reporters={"east": lambda forager: forager.cell.coordinate[0]}
        )

    def step(self):
        # Each list has an entry for each forager, and all the minds choose in one call.
        cells = [forager.cell.coordinate for forager in self.foragers]
        is_open = {way: [forager.can_go(way) for forager in self.foragers] for way in WAYS}
        ways = self.minds.choose(list(WAYS), situation={"cell": cells}, open=is_open)
        food = [forager.forage(way) for forager, way in zip(self.foragers, ways, strict=True)]
        self.minds.observe(np.array(food))
        self.datacollector.collect(self)


if __name__ == "__main__":
    meadow = Meadow(rng=1)
    for _ in range(400):
        meadow.step()
    east = meadow.datacollector.get_agent_vars_dataframe()["east"]
    print(f"Mean column, of 0 to {SIDE - 1}: {east.loc[:20].mean():.1f} at first,", end=" ")
    print(f"{east.loc[301:].mean():.1f} in the end")
