"""The error for a key that a table does not take. If another table does, the error says which."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from agents import BUILT_IN_AGENTS, Prices, Wording
from agents.interface import COMMON_SETTINGS
from domains import BUILT_IN_DOMAINS, Domain, InputError, TableDomain, Transform
from domains.errors import listed, unknown
from simulation.study.objects import Budget, Chains, Naming, Scoring

DOMAINS: dict[str, type[Domain]] = {**BUILT_IN_DOMAINS, "table": TableDomain}
MEMORY_KEYS = ("window", "stride")
KEYS_OF_EVERY_AGENT = ("kind", "sweep", *MEMORY_KEYS, *COMMON_SETTINGS)
KEYS_OF_EVERY_DOMAIN = ("kind", "show")


def unknown_key(where: str, key: str, valid: Iterable[str]) -> InputError:
    """Build the error for `key` in the table `where`, which is "" at the top of the file."""
    table = f"in [{where}]" if where else "at the top of the study file"
    valid = list(dict.fromkeys(valid))
    if homes := list(_homes(key)):
        return InputError(
            f"The key {key!r} does not belong {table}. It goes {', or '.join(homes)}. "
            f"Valid here: {listed(valid, 30) or 'none'}."
        )
    return unknown(f"key {table}:", key, valid)


def _homes(key: str) -> Iterator[str]:
    """Each place in a study file that takes this key, in words that complete "It goes ..."."""
    if key == "seed":
        yield "at the top of the file, above the first [table]"
    for name, cls in (("chains", Chains), ("naming", Naming), ("scoring", Scoring), ("budget", Budget)):
        if _takes(cls, key):
            yield f"under [{name}]"
    tables: tuple[tuple[str, tuple[str, ...], dict[str, Any]], ...] = (
        ("domain", KEYS_OF_EVERY_DOMAIN, DOMAINS),
        ("agents.NAME", KEYS_OF_EVERY_AGENT, BUILT_IN_AGENTS),
    )
    for name, common, classes in tables:
        if key in common:
            yield f"under [{name}]"
        elif kinds := [f'"{kind}"' for kind, cls in classes.items() if _takes(cls, key)]:
            yield f"under [{name}] with kind = {' or '.join(kinds)}"
    for name, part in (("wording", Wording), ("transform", Transform), ("prices", Prices)):
        if _takes(part, key):
            yield f"in an agent's {name} = {{ {key} = ... }}"


def _takes(cls: type, key: str) -> bool:
    return key in inspect.signature(cls.__init__).parameters  # type: ignore[misc]
