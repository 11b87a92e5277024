"""Dutt and Gonzalez (2012), from calibration to report: `ibl-abm reproduce`."""
