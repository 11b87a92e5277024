from ibl_abm import IBL, DiscountedCredit, EqualCredit, Gridworld, Simulation, TDCredit

MAZE = Gridworld(
    [
        "a.S....",
        "...#.#.",
        ".#.#...",
        "......b",
    ],
    goals={"a": 0.3, "b": 1.0},
    limit=31,
    step_cost=0.01,
    wall_cost=0.05,
)
RULES = {"equal": EqualCredit, "discounted": DiscountedCredit, "td": TDCredit}


class NearOrFar(Simulation):
    """Which credit rule finds a far, rich goal when a near, poor one tempts?

    The poor goal is two steps from the start and pays 0.3. The rich one is seven steps away and
    pays 1. Three groups play the maze, each with one rule of Nguyen, McDonald and Gonzalez (2023).
    """

    problems = dict.fromkeys(RULES, MAZE)
    policy = {label: rule(IBL(prior=0.4)) for label, rule in RULES.items()}
    participants = 200
    episodes = 100

    def plot(self):
        trials = self.history.assign(rich=lambda steps: steps.outcome == MAZE.goals["b"])
        ends = trials.to_frame().query("done or cut_off")
        shares = ends.pivot_table("rich", "episode", "problem")
        axes = shares.plot(xlabel="Episode", ylabel="Share who reach the rich goal", ylim=(0, 1.02))
        axes.legend(title="Credit rule", frameon=False)
        return axes.figure
