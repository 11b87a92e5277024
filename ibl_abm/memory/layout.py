"""The first axis of the arrays that the equations share. Rows are on the last."""

# Settings
DECAY, NOISE, COLDNESS, PRIOR = range(4)
# Results, each by option: the blended value, 1 for the highest of those, the highest activation,
# and the sum of the weights relative to that.
VALUES, BEST, TOPS, TOTALS = range(4)
RESULTS = 4
