"""Blanks keys in text that is about to be stored, logged or shown.

A key is known by where it came from (an environment variable, or a setting with a telling name) or by its
shape. Labels and prompts never pass through here.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeVar, cast
from urllib.parse import parse_qsl, quote

T = TypeVar("T")

BLANK = "[key]"
# Anything shorter is a placeholder such as "EMPTY", and blanking it would damage ordinary words.
SHORTEST_KEY = 8

SECRET_NAME = re.compile(r"(api.?key|secret|password|authorization|(access|auth|api|hf).?token)$", re.I)
# A setting with one of these names may hold something else, as `sort_key` and `eos_token` do.
_POSSIBLE_KEY_NAME = re.compile(r"(keys?|token|auth|credentials?)(_?\d+)?$|api.?key", re.I)
# In an address, what follows one of these is a name.
_BEFORE_A_NAME = (
    *("deployments", "models", "projects", "locations", "endpoints", "model"),
    *("tree", "blob", "resolve", "commit", "revision"),
)
# Model names and dates are broken up by hyphens and dots. What is long in them is a word, such as
# OpenHermes, which may end in a number.
_UNBROKEN_AND_NO_WORD = re.compile(r"(?<![A-Za-z0-9])(?![A-Za-z]{3,15}\d{0,8}(?![A-Za-z0-9]))[A-Za-z0-9]{10}")
_KEY_SHAPES = re.compile(
    r"""
    ya29\.[\w.-]+ | AIza[\w-]{30,}                      # Google
    | \bsk-[\w-]{0,40}[A-Za-z0-9]{20}[\w-]*             # OpenAI, and many that copy it
    | \bhf_[A-Za-z0-9]{30,}                             # Hugging Face
    | (?<=Bearer\ )[\w.~+/=-]{16,}
    | (?<=://)[^\s/:@]{1,200}:[^\s/@]{1,200}(?=@)       # a user and password in an address
    | (?P<name> [?&] (?i: [\w-]{0,40} (?:key|token|secret|password) ) = ) [\w.~%+/=-]{8,}
    """,
    re.VERBOSE | re.ASCII,
)
_DIGEST_AT_END = re.compile(r" \(sha256 ([0-9a-f]{12})\)$")

_remembered: set[str] = set()


def hide_keys(value: T) -> T:
    """A copy of a text, or of nested lists and dictionaries, with every key replaced by `[key]`."""
    return cast(T, _map_texts(value, _blanker()))


@lru_cache(maxsize=256)
def hide_keys_in_name(name: str) -> str:
    """As `hide_keys`, for a short text that comes with every answer, such as a model's version."""
    return hide_keys(name)


def hide_keys_comparably(value: T) -> T:
    """As `hide_keys`, but a text that held a key ends with a digest of the original.

    What looks like a key may be a setting that affects answers. With the digest, `comparable` can still tell
    whether it has changed, whichever keys are known by then.
    """
    blank = _blanker()

    def blank_with_digest(text: str) -> str:
        blanked = blank(text)
        if blanked == text or _DIGEST_AT_END.search(text):
            return blanked
        return f"{blanked} (sha256 {_digest(text)})"

    return cast(T, _map_texts(value, blank_with_digest))


def comparable(value: Any) -> Any:
    """A form of a setting that is the same before and after `hide_keys_comparably`."""
    return _map_texts(value, _digest)


@contextmanager
def hiding_keys_in_errors() -> Iterator[None]:
    """Blank the keys in any error that passes, and in the errors that led to it."""
    try:
        yield
    except Exception as error:
        if _blank_error(error, _blanker(), seen=set()):
            raise
        raise RuntimeError(hide_keys(f"{type(error).__name__}: {error}")) from None


def remember_key(key: str) -> None:
    """Have `hide_keys` blank this key from now on."""
    if len(key) >= SHORTEST_KEY and BLANK not in key and key not in _remembered:
        _remembered.add(key)
        hide_keys_in_name.cache_clear()


def remember_keys_in(settings: object, name: str = "") -> None:
    """Find the keys among nested settings, so that they are blanked wherever else they turn up."""
    if isinstance(settings, Mapping):
        for inner_name, value in settings.items():
            remember_keys_in(value, str(inner_name))
    elif isinstance(settings, list | tuple):
        for value in settings:
            remember_keys_in(value, name)
    elif isinstance(settings, str):
        for key in _keys_in_setting(name, settings):
            remember_key(key)


def _keys_in_setting(name: str, value: str) -> Iterator[str]:
    if name == "api_key_env":
        if value in os.environ:
            yield os.environ[value].strip()
    elif SECRET_NAME.search(name):
        yield from _whole_and_parts(value.removeprefix("Bearer "))
    elif "://" in value:
        yield from _keys_in_address(name, value)
    elif _POSSIBLE_KEY_NAME.search(name) and not _names_a_place(name):
        yield from filter(_looks_random, _whole_and_parts(value))


def _keys_in_address(name: str, address: str) -> Iterator[str]:
    scheme, _, rest = address.partition("://")
    path, _, query = rest.partition("?")
    # A server may take its key in the path. In an address such as s3://..., the path only names a file.
    is_server = re.search(r"\b(http|ws|grpc)s?$", scheme, re.I)
    # The address of a model or of data has a long name in it, which must stay readable.
    may_hold_a_name = "/models/" in path or not name.lower().endswith("url")
    for before, segment in pairwise(path.split("/") if is_server else ()):
        is_suspect = not may_hold_a_name or _UNBROKEN_AND_NO_WORD.search(segment)
        if is_suspect and before not in _BEFORE_A_NAME and _looks_random(segment):
            yield segment
    for before, value in parse_qsl(query.replace("+", "%2B")):
        is_suspect = _POSSIBLE_KEY_NAME.search(before) or _UNBROKEN_AND_NO_WORD.search(value)
        if is_suspect and before not in _BEFORE_A_NAME and _looks_random(value):
            yield value


def _keys_in_environment() -> Iterator[str]:
    for name in list(os.environ):
        if (SECRET_NAME.search(name) or _POSSIBLE_KEY_NAME.search(name)) and not _names_a_place(name):
            for value in _whole_and_parts(os.environ.get(name, "")):
                is_word = value.isalpha() and len(value) < 2 * SHORTEST_KEY
                if len(value) >= SHORTEST_KEY and not is_word and not os.path.exists(value):
                    yield value


def _whole_and_parts(value: str) -> set[str]:
    """One variable or setting may list several keys, with commas between them."""
    return {each.strip() for each in (value, *value.split(","))}


def _names_a_place(name: str) -> bool:
    """Whether a variable or setting says where a key is kept, rather than holding it."""
    return name.lower().endswith(("_env", "_file", "_path", "_name"))


def _looks_random(text: str) -> bool:
    has_digit_or_capital = re.search("[0-9A-Z]", text) is not None
    return has_digit_or_capital and re.fullmatch(r"[\w.~+/=-]{16,}", text, re.ASCII) is not None


def _blanker() -> Callable[[str], str]:
    """A function that blanks the keys that are known now."""
    # The longest go first, in case one key holds another.
    keys = sorted({*_remembered, *_keys_in_environment()}, key=len, reverse=True)
    # An address or a server's JSON may hold a key in escaped form.
    escaped = ((key, quote(key, safe="", errors="replace"), key.replace("/", "\\/")) for key in keys)
    spellings = dict.fromkeys(spelling for forms in escaped for spelling in forms)

    def blank(text: str) -> str:
        for spelling in spellings:
            text = text.replace(spelling, BLANK)
        return _KEY_SHAPES.sub(rf"\g<name>{BLANK}", text)

    return blank


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {name: _map_texts(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    if isinstance(value, tuple):
        return tuple(_map_texts(item, change) for item in value)
    return change(value) if isinstance(value, str) else value


def _digest(text: str) -> str:
    if stored := _DIGEST_AT_END.search(text):
        return stored[1]
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def _blank_error(error: BaseException, blank: Callable[[str], str], seen: set[int]) -> bool:
    """Blank an error in place, and return whether that worked. Some build their text from other fields."""
    if id(error) in seen:
        return True
    seen.add(id(error))
    error.args = _map_texts(error.args, blank)
    if hasattr(error, "__notes__"):
        error.__notes__ = _map_texts(error.__notes__, blank)
    if error.__cause__ and not _blank_error(error.__cause__, blank, seen):
        error.__cause__ = error.__context__ = None
    if error.__context__ and not _blank_error(error.__context__, blank, seen):
        error.__context__ = None
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    members_blanked = [_blank_error(member, blank, seen) for member in members]
    return all(members_blanked) and blank(str(error)) == str(error)
