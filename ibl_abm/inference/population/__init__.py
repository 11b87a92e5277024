"""Hierarchical fits, in which each person's values come from a fitted population."""
