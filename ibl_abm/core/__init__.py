"""The tools that every other layer uses. They know nothing of IBL."""
