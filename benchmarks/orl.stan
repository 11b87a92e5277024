// The ORL model of Haines et al. (2018) for a population, with the priors that are usual for it.
data {
  int people;
  int trials;
  array[people, trials] int<lower=1, upper=4> choice;
  array[people, trials] real outcome;  // in hundreds
}
transformed data {
  // Marks, by person and option, so that each trial is worked out for all people at once.
  array[trials] matrix[people, 4] chosen = rep_array(rep_matrix(0, people, 4), trials);
  array[trials] matrix[people, 4] paid;
  array[trials] matrix[people, 4] goal;  // what the frequency of wins moves towards
  array[trials] matrix[people, 4] rewarded;  // where the reward rate applies
  for (t in 1:trials) {
    for (i in 1:people) {
      real x = outcome[i, t];
      chosen[t, i, choice[i, t]] = 1;
      paid[t, i] = rep_row_vector(x, 4);
      goal[t, i] = ((x > 0) - (x < 0)) * (4 * chosen[t, i] - 1) / 3;
      rewarded[t, i] = x >= 0 ? chosen[t, i] : 1 - chosen[t, i];
    }
  }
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
  matrix[people, 4] punishment_rate = rep_matrix(own[, 2], 4);
  matrix[people, 4] rate_gap = rep_matrix(own[, 1] - own[, 2], 4);
  matrix[people, 4] kept = rep_matrix(exp(-log(3) * own[, 3]), 4);
  matrix[people, 4] frequency_weight = rep_matrix(own[, 4], 4);
  matrix[people, 4] perseverance_weight = rep_matrix(own[, 5], 4);
  matrix[people, 4] value = rep_matrix(0, people, 4);
  matrix[people, 4] frequency = value;
  matrix[people, 4] trace = value;
  for (t in 1:trials) {
    matrix[people, 4] score = value + frequency_weight .* frequency + perseverance_weight .* trace;
    matrix[people, 4] rate = punishment_rate + rewarded[t] .* rate_gap;
    target += sum(chosen[t] .* score) - sum(log(exp(score) * ones_vector(4)));
    value += chosen[t] .* rate .* (paid[t] - value);
    frequency += rate .* (goal[t] - frequency);
    trace = (chosen[t] + (1 - chosen[t]) .* trace) .* kept;
  }
}
