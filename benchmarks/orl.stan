// The ORL model of Haines, Vassileva and Ahn (2018) for a population, with that paper's priors.
data {
  int people;
  int trials;
  array[people, trials] int<lower=1, upper=4> choice;
  array[people, trials] real outcome;  // in hundreds
}
parameters {
  vector[5] centre;
  vector<lower=0>[5] spread;
  matrix[people, 5] deviation;
}
transformed parameters {
  // The reward rate, the punishment rate, the forgetting, and the two weights.
  matrix[people, 5] own;
  for (k in 1:5) own[, k] = centre[k] + spread[k] * deviation[, k];
  own[, 1:3] = Phi_approx(own[, 1:3]);
  own[, 3] *= 5;
}
model {
  centre ~ std_normal();
  spread[1:3] ~ normal(0, 0.2);
  spread[4:5] ~ cauchy(0, 1);
  to_vector(deviation) ~ std_normal();
  for (i in 1:people) {
    vector[4] value = zeros_vector(4);
    vector[4] frequency = zeros_vector(4);
    vector[4] trace = zeros_vector(4);
    real kept = 3 ^ -own[i, 3];
    for (t in 1:trials) {
      int c = choice[i, t];
      real x = outcome[i, t];
      real sign = (x > 0) - (x < 0);
      real rate = own[i, x >= 0 ? 1 : 2];
      real chosen = frequency[c] + rate * (sign - frequency[c]);
      c ~ categorical_logit(value + own[i, 4] * frequency + own[i, 5] * trace);
      value[c] += rate * (x - value[c]);
      frequency += own[i, x >= 0 ? 2 : 1] * (-sign / 3 - frequency);
      frequency[c] = chosen;
      trace[c] = 1;
      trace *= kept;
    }
  }
}
