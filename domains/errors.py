"""The error for input that a user can correct, and the phrases that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A setting or a file is wrong. The message names the cause."""


def listed(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, counting those past `most`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """Build the error for a name that is not among `valid`, suggesting the nearest."""
    choices = list(valid)
    folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    hint = f" Did you mean {folded[near[0]]!r}?" if near else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Valid: {listed(choices, 30) or 'none'}.")
