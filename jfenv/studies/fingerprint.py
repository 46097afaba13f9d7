"""A digest of the user's code in a study, so that a run is never resumed on other code than it began with."""

import hashlib
import inspect
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from jfenv.core.user_code import is_file_reference, split_reference

# The members of a Scenario or a BlackBox that are code.
_HOOKS = ("simulate", "cost", "cast", "script", "road")
_LIBRARIES = [Path(__file__).parents[1], *map(Path, map(sysconfig.get_path, ("stdlib", "purelib")))]


def fingerprint(sources: Iterable[Any]) -> dict[str, str]:
    """The SHA-256 of each file and function behind some `file.py:name`s and Python objects, by its name."""
    digests: dict[str, Any] = {}
    for name, text in sorted({piece for source in sources for piece in _pieces(source)}):
        digests.setdefault(name, hashlib.sha256()).update(text.replace(b"\r\n", b"\n"))
    return {name: digest.hexdigest() for name, digest in digests.items()}


def _pieces(source: Any) -> Iterator[tuple[str, bytes]]:
    if is_file_reference(source):
        file = split_reference(source)[0]
        yield from ((path.name, path.read_bytes()) for path in (file, *_imported(file)))
        return
    for code in filter(callable, (source, *(getattr(source, hook, None) for hook in _HOOKS))):
        code = code.func if isinstance(code, partial) else getattr(code, "__self__", code)
        code = code if inspect.isroutine(code) or inspect.isclass(code) else type(code)
        with suppress(OSError, TypeError):  # it has no source
            file = Path(inspect.getfile(code))
            if not any(map(file.is_relative_to, _LIBRARIES)):
                yield code.__name__, inspect.getsource(code).encode()
                # A script is left out, as it is edited to say `resume=True`.
                files = [*_imported(file), *[file] * (code.__module__ != "__main__")]
                yield from ((path.name, path.read_bytes()) for path in files)


def _imported(file: Path) -> list[Path]:
    """The modules beside a file that it imports, directly or not, inside its functions too."""
    finder = ModuleFinder([str(file.resolve().parent)])
    with suppress(SyntaxError, ImportError):  # in a module that is never run
        finder.run_script(str(file))
    files = (vars(module)["__file__"] for name, module in finder.modules.items() if name != "__main__")
    return [Path(found) for found in files if found]
