"""What the terminal shows. Users' text is never read as markup."""

import math
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from simulation.analysis.status import Status
    from simulation.cli.planning import Plan

MOST_STOPS = 10
MOST_ROWS = 120


def say(text: str, error: bool = False) -> None:
    Console(stderr=error, markup=False, highlight=False, emoji=False, soft_wrap=True).print(text)


def _cell(value: Any) -> Text:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return Text("")
    if isinstance(value, float):
        return Text(f"{round(value, 3) + 0.0:,.3f}")
    return Text(f"{value:,}" if type(value) is int else str(value))


def show_table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table at its full width: a cut number would be a wrong one."""
    columns = [
        Column(Text(name.replace("_", "\n")), justify="right" if i else "left")
        for i, name in enumerate(names)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(width=1000).print(table)


def show_scores(table: "pd.DataFrame", by: Sequence[str]) -> None:
    """Mean scores by the columns `by`, with loss never apart from complexity and collapse."""
    scores = ["words_used", "complexity", "accuracy", "efficiency_loss"]
    scores += [*(name for name in table.loc[:, :"fit"].columns if name.endswith("_alignment")), "convexity"]
    groups = table.groupby(list(by), sort=False)
    sizes, counts = groups.size(), groups[scores].count()
    means = groups[scores].mean().astype(object)
    for score in scores:
        # A one-word system has no IB alignment, so a mean can be over fewer systems than its row has.
        means[score] = [
            f"{mean:.3f} (n={count:,})" if 0 < count < size else mean
            for mean, count, size in zip(means[score], counts[score], sizes, strict=True)
        ]
    means.insert(0, "n", sizes)
    means["collapsed"] = groups["collapsed"].sum()
    means = means.reset_index().rename(columns={"vocabulary_size": "k"})
    show_table(list(means.columns), means.head(MOST_ROWS).itertuples(index=False))
    if len(means) > MOST_ROWS:
        say(f"... and {len(means) - MOST_ROWS:,} more rows.")


def show_stamp(table: "pd.DataFrame") -> None:
    if len(table):
        need, sigma, fit = table[["need", "sigma", "fit"]].iloc[0]
        meanings = "the domain's matrix of meanings" if math.isnan(sigma) else f"sigma {sigma:g}"
        say(f"Bits, under {need} need, {meanings} and the {fit} fit.")
    if "systems" in table and (table["systems"] == "probabilities").any():
        say("Scores are of the probabilities that the answers were drawn from.")
    if "marjieh2024_alignment" in table:
        say("marjieh2024 is a substitute for the paper's English data, so its values are not the paper's.")


def show_status(statuses: Sequence["Status"]) -> None:
    names = ["agent", "chains_finished", "trials_answered", "trials_left"]
    rows: list[list[Any]] = [
        [s.agent, f"{s.finished:,}/{s.chains:,}", s.answered, s.remaining] for s in statuses
    ]
    if any(status.calls for status in statuses):
        names += ["calls", "invalid_replies", "input_tokens", "output_tokens", "thinking_tokens", "cost"]
        for row, s in zip(rows, statuses, strict=True):
            row += [s.calls, s.invalid, s.usage.input, s.usage.output, s.usage.thinking, s.cost]
    show_table(names, rows)
    for status in statuses:
        if others := [
            f"{count:,} {outcome}" for outcome, count in status.outcomes.items() if outcome != "ok"
        ]:
            say(f"{status.agent}: calls without an answer: {', '.join(others)}.")
        for reason in status.stops[:MOST_STOPS]:
            say(f"{status.agent}: {reason}")
        if len(status.stops) > MOST_STOPS:
            say(f"{status.agent}: and {len(status.stops) - MOST_STOPS:,} more chains ended early.")


def show_plan(plan: "Plan") -> None:
    if sample := next((forecast for forecast in plan.forecasts if forecast.prompt), None):
        say(f"A prompt of {sample.agent}:\n")
        for message in sample.prompt:
            say(
                f"[{message.role}]\n" + "".join(p if isinstance(p, str) else "<image>" for p in message.parts)
            )
    show_forecasts(plan)


def show_forecasts(plan: "Plan") -> None:
    measured = [forecast.agent for forecast in plan.forecasts if forecast.is_measured]
    rows = [
        (
            f.agent,
            f.chains,
            f.calls,
            f.usage and f.usage.input,
            f.cost,
            None if f.seconds is None else timedelta(seconds=round(f.seconds)),
        )
        for f in plan.forecasts
    ]
    show_table(
        ["agent", "chains", "calls", "input_tokens", "cost", "time" if measured else "least_time"], rows
    )
    say(f"{sum(forecast.calls for forecast in plan.forecasts):,} calls in all, if no chain ends early.")
    if measured:
        whose = "" if len(measured) == len(rows) else f" of {', '.join(measured)}"
        say(f"The time and cost{whose} go by what the pilot measured, with each agent running alone.")
    if len(measured) < len(rows):
        say(
            f"{'Other tokens and costs' if measured else 'Tokens and cost'} are estimates, without thinking "
            "or cache hits. The least time is the rate limits'."
        )
    for forecast in plan.forecasts:
        if forecast.probe:
            say(f"{forecast.agent} answered its probe: {forecast.probe}")
    for note in plan.notes:
        say(note)
