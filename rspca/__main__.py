"""`python -m rspca`."""

from rspca.frontends.cli import main

main(prog_name="rspca")
