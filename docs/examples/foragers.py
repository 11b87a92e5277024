"""Foragers on a Mesa grid, each with an IBL mind. They learn that the east has more food."""

import mesa
from mesa.discrete_space import CellAgent, OrthogonalVonNeumannGrid

from ibl_abm import IBL, DecisionMaker

SIDE = 5


class Forager(CellAgent):
    def __init__(self, model):
        super().__init__(model)
        self.cell = model.grid.all_cells.select_random_cell()
        self.mind = DecisionMaker(IBL(decay=0.5, noise=0.25, prior=2), rng=model.rng)

    def step(self):
        # The options are the cells within reach, so they change as the forager moves.
        reach = [self.cell, *self.cell.neighborhood]
        place = self.mind.choose([cell.coordinate for cell in reach])
        self.cell = self.model.grid[place]
        found = self.random.random() < place[0] / SIDE
        self.mind.observe(found / len(self.cell.agents))  # food is shared


class Meadow(mesa.Model):
    def __init__(self, foragers=6, rng=None):
        super().__init__(rng=rng)
        self.grid = OrthogonalVonNeumannGrid((SIDE, SIDE), torus=False, random=self.random)
        Forager.create_agents(self, foragers)
        self.datacollector = mesa.DataCollector(
            agent_reporters={"east": lambda forager: forager.cell.coordinate[0]}
        )

    def step(self):
        self.agents.shuffle_do("step")
        self.datacollector.collect(self)


if __name__ == "__main__":
    meadow = Meadow(rng=1)
    for _ in range(400):
        meadow.step()
    east = meadow.datacollector.get_agent_vars_dataframe()["east"]
    print(f"Mean column, of 0 to {SIDE - 1}: {east.loc[:20].mean():.1f} at first,", end=" ")
    print(f"{east.loc[301:].mean():.1f} in the end")
