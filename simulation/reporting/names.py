"""What a report calls conditions, and how it tells a condition's agent from its design."""

from collections.abc import Mapping
from typing import Any

from simulation.store import ConditionRecord, StoredRun
from simulation.study.design import SWEEPABLE

LONGEST_VALUE = 40


def swept_design(record: ConditionRecord) -> dict[str, Any]:
    """Those of a condition's swept values that belong to its design, and not to its agent."""
    return {
        key: value
        for key, value in sorted(record.swept.items())
        if key in SWEEPABLE and getattr(record.design, key) == value
    }


def _is_unwieldy(value: object) -> bool:
    """Whether a swept value is JSON, or a text that is too long for a legend."""
    return isinstance(value, str) and (len(value) > LONGEST_VALUE or value.startswith("{") or "\n" in value)


class ShortNames:
    """The names of a run's conditions, with a number for each unwieldy value: `m[wording=#2]`."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._numbers: dict[str, dict[str, int]] = {}
        for record in run.conditions.values():
            for key, value in record.swept.items():
                if _is_unwieldy(value):
                    numbers = self._numbers.setdefault(key, {})
                    numbers.setdefault(value, len(numbers) + 1)

    def of_condition(self, record: ConditionRecord) -> str:
        name = record.name
        for key, value in record.swept.items():
            if _is_unwieldy(value):
                name = name.replace(f"{key}={value}", f"{key}=#{self._numbers[key][value]}")
        return name

    def of_agent(self, record: ConditionRecord) -> str:
        """The name without the values of the design. A member of a mixed chain goes by its own name."""
        if record.member_of is not None:
            return self._run.agent_name(record)
        design = swept_design(record)
        own = {key: value for key, value in record.swept.items() if key not in design}
        return f"{record.base}[{self._joined(own)}]" if own else record.base

    def _joined(self, values: Mapping[str, Any]) -> str:
        return ",".join(
            f"{key}=#{self._numbers[key][value]}" if _is_unwieldy(value) else f"{key}={value}"
            for key, value in values.items()
        )
