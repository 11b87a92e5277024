"""The one table of choices, human or simulated, and its measures."""
