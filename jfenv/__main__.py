"""`python -m jfenv` is `jfenv`."""

from _jfenv_command import main

raise SystemExit(main())
