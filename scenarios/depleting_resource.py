from ibl_abm import Problem, Simulation, parameter, preset


class Pasture(Problem):
    """Grazing pays 3 more than resting, but each recent graze takes `damage` off both."""

    damage: float = parameter(0.6, low=0, high=1)
    recovery: int = parameter(10, low=1, high=50)  # trials until a graze has healed

    options = ("graze", "rest")
    highest_outcome = 10

    def pay(self, option, participant):
        grazes = participant.choices[-self.recovery :].count("graze")
        return (10 if option == "graze" else 7) - self.damage * grazes


class DepletingResource(Simulation):
    """Do people run down a resource when the damage shows only later?

    Always resting earns 7 a trial, and always grazing 4. But grazing pays more on every single
    trial, and that is all that instances record (melioration, in Herrnstein's term).
    """

    problems = [Pasture()]
    policy = preset("ibl-inertia")
    participants = 200
