"""Keeps all of an agent's answers to one served model, so that no chain mixes two."""

from collections.abc import Mapping
from typing import Any

import structlog

from agents.context import Context
from agents.hosted.exchange import AttemptResult, LabelRequest, NextStep
from agents.keys import hide_keys

log = structlog.get_logger()


class ServedModel:
    """The model's version and, behind a gateway such as OpenRouter, the provider that runs it.

    Providers differ in precision and in sampling, so a gateway is asked to keep to the first that answered.
    `provider` is that one.
    """

    def __init__(self, context: Context, recorded: Mapping[str, Any], allow_change: bool) -> None:
        self._context, self._allow_change = context, allow_change
        self._known = {name: recorded.get(name) for name in ("model_version", "provider")}
        self.provider: str | None = None if allow_change else self._known["provider"]

    def check(self, request: LabelRequest, result: AttemptResult) -> AttemptResult:
        """Refuse a label from another model than the one that gave the earlier labels."""
        if result.next_step is not NextStep.ACCEPT:
            return result
        served = {"model_version": result.receipt.version, "provider": result.receipt.provider}
        changes = {name: now for name, now in served.items() if now and now != self._known[name]}
        for name, now in changes.items():
            before, what = self._known[name], name.removeprefix("model_")
            # A version that is stored with a key blanked in it is still the same version.
            if not before or before == hide_keys(now):
                continue
            if not self._allow_change:
                text = (
                    f"The served {what} changed from {before!r} to {now!r}, so a chain would mix two models. "
                    "Give the agent a new name to start afresh, or set allow_version_change = true."
                )
                return AttemptResult(NextStep.REFUSE, "new-version", text, result.receipt)
            log.warning(f"the served {what} changed", before=before, now=now)
        self.provider = self.provider or result.receipt.provider
        if request.trial:
            for name, now in changes.items():
                self._known[name] = now
                self._context.record(name, now)
        return result
