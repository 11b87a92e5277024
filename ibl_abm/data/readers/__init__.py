"""Readers that turn files of people's choices into `Trials`."""
