"""Running many simulations: calibration, on all cores."""
