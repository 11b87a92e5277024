"""IBL straight from its equations, one participant at a time, sharing no code with ours."""

import math
import random
from collections import defaultdict

import mpmath


def instances(seen, option, prior):
    """Times by outcome, from (time, option, outcome) triples."""
    times = defaultdict(list)
    if prior is not None:
        times[prior].append(0)
    for time, chosen, outcome in seen:
        if chosen == option:
            times[outcome].append(time)
    return times


def activation(times, now, decay):
    return math.log(sum((now - time) ** -decay for time in times))


def blend(activations, temperature, exp=math.exp):
    """The blended value of activations by outcome."""
    top = max(activations.values())
    if temperature == 0:
        weights = {outcome: float(a == top) for outcome, a in activations.items()}
    else:
        weights = {outcome: exp((a - top) / temperature) for outcome, a in activations.items()}
    return sum(outcome * weight for outcome, weight in weights.items()) / sum(weights.values())


def blended_value(seen, option, now, decay, temperature, prior=30):
    """Without the random term."""
    found = instances(seen, option, prior)
    return blend({x: activation(times, now, decay) for x, times in found.items()}, temperature)


def exact_blend(activations, temperature):
    """With enough digits that no instance's share is rounded away."""
    with mpmath.workdps(2500):
        precise = {mpmath.mpf(x): mpmath.mpf(a) for x, a in activations.items()}
        return blend(precise, temperature, mpmath.exp)


def play(gamble, decay, noise, p, trials, seed, full_feedback=False):
    """The choices of one participant on (high, p_high, low, safe)."""
    rng, seen, choices = random.Random(seed), [], []
    high, p_high, low, safe = gamble
    for now in range(1, trials + 1):
        values = {}
        for option in ("risky", "safe"):
            noisy = {}
            for outcome, times in instances(seen, option, 30).items():
                g = rng.random()
                noisy[outcome] = activation(times, now, decay) + noise * math.log((1 - g) / g)
            values[option] = blend(noisy, noise * math.sqrt(2))
        choice = rng.choice([option for option in values if values[option] == max(values.values())])
        if choices and rng.random() < p:
            choice = choices[-1]
        paid = {"risky": high if rng.random() < p_high else low, "safe": safe}
        seen += [(now, option, paid[option]) for option in (paid if full_feedback else [choice])]
        choices.append(choice)
    return choices


def play_i_saw(gamble, trials, seed):
    """Whether each choice of one I-SAW participant was risky, under full feedback."""
    rng, past, choices = random.Random(seed), [], []
    high, p_high, low, safe = gamble
    explore, weight, recency, p = (rng.uniform(0, most) for most in (0.24, 1, 0.12, 1))
    size, mean_gap, surprise = rng.randint(1, 4), 1e-5, 1
    for _ in range(trials):
        means = [sum(column) / len(past) for column in zip(*past, strict=True)]
        if not past or rng.random() < explore:
            choices.append(rng.random() < 0.5)
        elif rng.random() < p**surprise:
            choices.append(choices[-1])
        else:
            sample = [past[-1] if rng.random() < recency else rng.choice(past) for _ in range(size)]
            risky, sure = (
                (1 - weight) * sum(trial[j] for trial in sample) / size + weight * means[j]
                for j in (0, 1)
            )
            choices.append(rng.random() < 0.5 if abs(risky - sure) < 1e-9 else risky > sure)
        paid = (high if rng.random() < p_high else low, safe)
        if past:
            gap = sum(abs(paid[j] - past[-1][j]) + abs(paid[j] - means[j]) for j in (0, 1)) / 4
            surprise = gap / (mean_gap + gap)
            mean_gap += (gap - mean_gap) / trials
        past.append(paid)
    return choices


class Learner:
    """IBL with inertia, whose clock is its own age."""

    def __init__(self, options, rng, decay, noise, p, prior):
        self.options, self.rng, self.settings = options, rng, (decay, noise, p, prior)
        self.seen, self.age, self.last = [], 0, None

    def choose(self):
        (decay, noise, p, prior), values = self.settings, {}
        self.age += 1
        for option in self.options:
            noisy = {}
            for outcome, times in instances(self.seen, option, prior).items():
                g = self.rng.random()
                noisy[outcome] = activation(times, self.age, decay) + noise * math.log((1 - g) / g)
            values[option] = blend(noisy, noise * math.sqrt(2))
        if self.last is None or self.rng.random() >= p:
            self.last = max(values, key=lambda option: (values[option], self.rng.random()))
        return self.last

    def see(self, option, outcome):
        self.seen.append((self.age, option, outcome))


def play_population(new, size, trials, rng, pay, meets=None, sees=None, turnover=0):
    """Each trial's choices. `meets()` gives everyone's partners, and `sees` whom each observes."""
    people, record = [new() for _ in range(size)], []
    for _ in range(trials):
        choices = [person.choose() for person in people]
        if meets is None:
            outcomes = [pay(choice, None) for choice in choices]
        else:
            outcomes = [
                sum(pay(choice, choices[other]) for other in others) / len(others)
                for choice, others in zip(choices, meets(), strict=True)
            ]
        for i, person in enumerate(people):
            for other in [i, *(sees[i] if sees else ())]:
                person.see(choices[other], outcomes[other])
        for i in rng.sample(range(size), round(turnover * size)):
            people[i] = new()
        record.append(choices)
    return record
