"""`python -m jfenv` is `jfenv`."""

from jfenv.cli import main

main()
