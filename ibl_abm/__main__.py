"""`python -m ibl_abm`, for where the `ibl-abm` command is not on the path."""

from ibl_abm.cli import main

if __name__ == "__main__":
    main(prog_name="ibl-abm")
