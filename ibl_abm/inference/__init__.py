"""From data to parameters: likelihoods, fits, calibration, sweeps and comparisons."""
