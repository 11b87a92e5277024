"""The engine as Mesa sees it: a model, its agents and a data collector."""
