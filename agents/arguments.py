"""The arguments that an agent was built with, which are what a run knows of a user's own agent."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import fields_dict

# A name that no attribute of a subclass can have.
_KEY = "constructor arguments"


def remember_arguments(agent: object, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    vars(agent)[_KEY] = (args, kwargs)


def keyword_arguments(agent: object) -> Mapping[str, Any]:
    """The arguments that the caller gave by name."""
    return vars(agent)[_KEY][1]


def constructor_arguments(agent: object) -> dict[str, Any]:
    """Each argument by name, with its default if it was left out.

    A constructor that takes `**kwargs` is taken to hand them on, so its base classes' arguments count too.
    """
    args, kwargs = vars(agent)[_KEY]
    signature = inspect.signature(type(agent).__init__)
    bound = signature.bind(agent, *args, **kwargs)
    bound.apply_defaults()
    values: dict[str, Any] = {}
    for name, value in list(bound.arguments.items())[1:]:
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            values = _inherited_defaults(agent) | values | value
        else:
            values[name] = value
    return values


def present_values(agent: object, arguments: Mapping[str, Any], free: Sequence[str]) -> dict[str, Any]:
    """Each argument as the attribute of its name now holds it, since a script may have set that."""
    values = dict(arguments)
    for name, given in arguments.items():
        now = vars(agent).get(name, given)
        if name in fields_dict(type(agent)):  # type: ignore[arg-type]
            values[name] = now
        # The attribute may instead hold something built from the argument, such as a loaded model.
        elif isinstance(now, str | int | float | type(given)):
            values[name] = now
            # Or it may hold only a part of the argument, such as the name of a folder.
            if isinstance(given, str | int | float | Path) and now != given and name not in free:
                values[f"given {name}"] = given
    return values


def _inherited_defaults(agent: object) -> dict[str, Any]:
    """The arguments of the constructors that `**kwargs` reach, so far as the agent has kept them."""
    defaults: dict[str, Any] = {}
    for base in type(agent).__mro__:
        if "__init__" not in vars(base):
            continue
        parameters = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        for parameter in parameters:
            if parameter.name in vars(agent):
                defaults[parameter.name] = vars(agent)[parameter.name]
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
            break
    return defaults
