# Copy this file, change it, and run it with:  ibl-abm run my_scenario.py
from ibl_abm import IBL, Inertia, RiskySafe, Simulation


class Habit(Simulation):
    """What happens to choices when a habit sets in halfway? A scenario to copy."""

    # Class attributes are defaults. Arguments override them: Habit(participants=500).
    problems = [RiskySafe(high=4, p_high=0.8, low=0, safe=3)]
    policy = IBL(decay=5, noise=1.5)
    participants = 200  # for each problem
    trials = 100

    # Hooks run before_trial and after_trial. Trials count from 1.
    def before_trial(self, trial):
        if trial == 51:
            # Everyone keeps their memory, but from now on mostly repeats the last choice.
            self.policy = Inertia(self.policy, p=0.9)
