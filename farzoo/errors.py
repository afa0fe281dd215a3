"""The error for a mistake that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class FarzooError(Exception):
    """Says what is wrong, where, and what to do. The command line prints it and exits with 2."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> FarzooError:
    """The error for a name that does not exist, with the nearest name and those that do."""
    names = sorted(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return FarzooError(f"Unknown {what} '{name}'.{hint}\nChoose from: {', '.join(names) or '(none)'}")


def is_out_of_memory(error: Exception) -> bool:
    """CUDA's error has a class of its own, but Apple's is a plain RuntimeError."""
    return type(error).__name__ == "OutOfMemoryError" or "out of memory" in str(error)


def require_extra(extra: str, *modules: str) -> None:
    """Stops with the install command if any of an optional extra's modules is missing."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise FarzooError(
            f"This needs farzoo's '{extra}' extra, but cannot find {', '.join(missing)}.\n"
            f'In farzoo\'s folder, run: pip install ".[{extra}]"'
        )
