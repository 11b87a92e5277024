"""How the arrays that the compiled equations share are laid out. Rows are on the last axis."""

DECAY, NOISE, COLDNESS, PRIOR = range(4)
"""The lines of the settings. Coldness is 1 / temperature."""

TILE = 224
"""The rows that are worked on together, so that all that is made for them stays in cache."""

VALUE, TOP, TOTAL, SPARE = (TILE * line for line in range(4))
SUMS = 4 * TILE
"""An option's sums for a tile: its value, highest activation, and total weight relative to that.

They have fixed places in one array, so that the compiler can see that they do not overlap.
"""
