import matplotlib.pyplot as plt

from ibl_abm import IBL, Linear, Problem, Simulation, equality, parameter


class Inbox(Problem):
    """Sort an e-mail. Phishing tends to be urgent, to have errors, and to come from strangers."""

    share: float = parameter(0.4, low=0, high=1)  # of e-mails that are phishing

    options = ("flag", "trust")
    hidden = ("phishing",)  # the problem and the trials know it, but not the participant
    highest_outcome = 1

    def situations(self, batch):
        phishing = batch.uniform() < self.share
        return {
            "phishing": phishing,
            "urgency": batch.normal(3 + 4 * phishing, 2).round().clip(0, 10),
            "errors": batch.normal(3 + 3 * phishing, 2).round().clip(0, 10),
            "stranger": batch.uniform() < 0.3 + 0.5 * phishing,
        }

    def payoffs(self, batch):
        right_to_flag = 2 * batch.situation["phishing"] - 1
        return {"flag": right_to_flag, "trust": -right_to_flag}


class Phishing(Simulation):
    """Can people learn to spot phishing, when hardly two e-mails are the same?

    With partial matching, similar e-mails count too. Try --set mismatch=0, where all count alike.
    """

    problems = [Inbox()]
    policy = IBL(
        decay=0.5,
        noise=0.25,
        untried=2,  # in place of a prior, which would fit every e-mail better than any instance
        mismatch=10,
        similarity={"urgency": Linear(10), "errors": Linear(10), "stranger": equality},
        weights={"stranger": 0.2},
    )
    feedback = "full"  # to learn that one answer was wrong is to learn that the other was right
    participants = 1000

    def plot(self):
        trials = self.history
        kinds = {
            "All e-mails": trials,
            "Phishing": trials.where(phishing=True),
            "Genuine": trials.where(phishing=False),
        }
        figure, axes = plt.subplots(figsize=(7, 4))
        for label, some in kinds.items():  # a right answer pays 1, and a wrong one -1
            axes.plot((some.mean_outcome("trial") + 1) / 2, label=label)
        axes.set(xlabel="Trial", ylabel="Share sorted correctly", ylim=(0, 1))
        axes.legend(frameon=False, loc="lower right")
        return figure
