"""Starts the `jfenv` command. It is outside the package so that a failure to import that is caught too."""

import sys
import traceback
from contextlib import suppress


def main() -> int:
    try:
        from jfenv import cli

        return cli.main()
    except BaseException as error:  # Python's own status, 1, would read as a violation
        with suppress(OSError):
            if isinstance(error, KeyboardInterrupt):
                print("jfenv: interrupted", file=sys.stderr)
            else:
                traceback.print_exc()
        return 3
