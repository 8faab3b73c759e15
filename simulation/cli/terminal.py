"""What the terminal shows. Users' text is never read as markup."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from simulation.analysis.overview import Overview, cell_text

if TYPE_CHECKING:
    import pandas as pd

    from simulation.cli.planning import Plan

MOST_ROWS = 120


def say(text: str, error: bool = False) -> None:
    Console(stderr=error, markup=False, highlight=False, emoji=False, soft_wrap=True).print(text)


def show_table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table at its full width: a cut number would be a wrong one."""
    columns = [
        Column(Text(name.replace("_", "\n")), justify="right" if i else "left")
        for i, name in enumerate(names)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*(Text(cell_text(value)) for value in row))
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


def show_overview(overview: Overview) -> None:
    show_table(overview.columns, overview.rows)
    for note in overview.notes:
        say(note)


def show_plan(plan: "Plan") -> None:
    if sample := next((forecast for forecast in plan.forecasts if forecast.prompt), None):
        say(f"A prompt of {sample.agent}:\n")
        for message in sample.prompt:
            if sample.has_roles:
                say(f"[{message.role}]")
            say("".join(part if isinstance(part, str) else "<image>" for part in message.parts))
    show_overview(plan.overview)
