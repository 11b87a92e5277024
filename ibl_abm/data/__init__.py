"""The table of choices, human or simulated, with its measures, plots, storage and readers."""
