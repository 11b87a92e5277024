"""Studies beyond the paper: `ibl-abm study`."""
