"""The error for input that a user can correct, and the phrases that its messages share."""

import unicodedata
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


def refuse_near_duplicates(owner: object, what: str, texts: Iterable[tuple[object, str]]) -> None:
    """Refuse two texts that are most likely one word typed in two ways, such as "Red" and "red.".

    Each text comes as (group, text), and is compared only within its group, such as one language.
    """
    seen: dict[tuple[object, str], str] = {}
    for group, text in sorted(texts, key=lambda pair: pair[1]):
        # The category Cf holds the characters that are not seen, such as the joiners.
        letters = (c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
        plain_form = "".join(letters).casefold().rstrip(".") or text
        first = seen.setdefault((group, plain_form), text)
        if first != text:
            raise InputError(
                f"{owner} has the {what} {first!r} and {text!r}, which differ only in letter case or form. "
                "Spell them alike if they are one, or rename one if they are two."
            )
