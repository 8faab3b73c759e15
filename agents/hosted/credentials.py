"""API keys: read from the environment, sent only where they belong, and never shown.

No message here repeats a setting's value until that value is known not to be a key.
"""

import os
import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlsplit

from attrs import field, frozen

from agents.keys import BLANK, hide_keys, remember_key
from domains import InputError


@frozen
class Key:
    """A secret, or the empty string where none is sent."""

    value: str = field(default="", repr=False)

    def hide(self, text: str) -> str:
        """Blank keys in a server's words. This one goes too, even if it is too short for `hide_keys`."""
        text = hide_keys(text)
        return text.replace(self.value, BLANK) if self.value else text


def read_key(names: Sequence[str]) -> Key:
    """The key in the first of these variables that is set. With no names, there is no key."""
    for name in names:
        if value := os.environ.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", value) or re.search(r"""["'\\]""", value):
                raise InputError(f"The key in {name} has a space, a quote or another character no key has.")
            remember_key(value)
            return Key(value)
    if names:
        raise InputError(f"No API key: set the environment variable {' or '.join(names)}.")
    return Key()


def is_under(url: str, domain: str) -> bool:
    """Whether `url` is an HTTPS address within `domain`."""
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(f".{domain}")


def check_variable_name(_agent: object, _attribute: object, name: str | None) -> None:
    if name is None or name in os.environ:
        return
    looks_random = len(name) >= 20 and re.search("[a-z]", name) and re.search("[A-Z0-9]", name)
    if looks_random or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise InputError(
            "api_key_env must be the name of an environment variable, and this looks like a key. "
            "Settings are stored with the results, so put the key in a variable and give its name."
        )


def check_address(_agent: object, _attribute: object, url: str | None) -> None:
    if url is None:
        return
    query = parse_qsl(url.partition("?")[2], keep_blank_values=True)
    if re.search("[@#]", url) or any(name != "api-version" for name, _ in query):
        raise InputError(
            "base_url cannot hold credentials, or any query but Azure's api-version, "
            "since settings are stored with the results. "
            "Put the key in an environment variable, and name it in api_key_env."
        )
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"\s", url):
        raise InputError("base_url must be an address such as http://localhost:8000/v1.")
