"""The tuned code, which Numba compiles. `memory/equations.py` says what it computes."""
