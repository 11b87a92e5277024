"""People's choices, from files to `Trials`."""
