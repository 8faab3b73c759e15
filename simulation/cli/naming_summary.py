"""What the terminal shows of naming data: how it was read, and its scores."""

import pandas as pd

from domains import Reference
from domains.errors import listed
from simulation.analysis.tables import SAME_LOSS
from simulation.cli.terminal import MOST_ROWS, say, show_scores, show_table

MOST_SYSTEMS_LISTED = 20


def show_what_was_read(reference: Reference) -> None:
    named = reference.named.sum(axis=1)
    stimuli = f"{named.min():,}" if named.min() == named.max() else f"{named.min():,} to {named.max():,}"
    say(f"Read {reference.name}. Systems: {len(reference.names):,} ({listed(reference.names, 6)}).")
    say(f"Stimuli named: {stimuli} of {reference.encoders.shape[1]:,}.")
    for note in reference.notes:
        say(note)
    if reference.assumed_encoding:
        say(
            f"The file is not Unicode, and was read as {reference.assumed_encoding}. "
            'If its words look wrong, save it as "CSV UTF-8".'
        )


def show_systems(table: pd.DataFrame, reference: Reference) -> None:
    """Show the table that `score` made of this reference."""
    # Scores on different stimuli come from different bounds, so no mean may mix them.
    sets_of_stimuli = len(reference.by_stimuli_named())
    if sets_of_stimuli > 1:
        show_scores(table, ["system", "stimuli_named"])
    elif "generation" in table:
        show_scores(table.sort_values("generation"), ["generation"])
        say("Means over the chains that reach each generation.")
    elif len(table) > MOST_SYSTEMS_LISTED:
        _show_spread(table)
    else:
        show_scores(table, ["system"])
    if not reference.named.all():
        say(
            "A system is scored on the stimuli that it names, against a bound solved for them. "
            "Compare it only with systems that name the same."
        )
    if "speakers" in table:
        _show_speaker_means(table)


def show_rotations(rotations: pd.DataFrame) -> None:
    for null, rows in rotations.groupby("null"):
        is_best = rows.groupby("system")["delta_efficiency_loss"].min() > SAME_LOSS
        say(f"More efficient than every {null}: {is_best.sum()} of {len(is_best)}.")


def _show_spread(table: pd.DataFrame) -> None:
    """The mean and standard deviation of each score over the systems."""
    scores = table.loc[:, "words_used":"need"].select_dtypes("number")
    rows = [(name, float(values.mean()), float(values.std())) for name, values in scores.items()]
    show_table(["score", "mean", "SD"], rows)
    say(f"{len(table):,} systems, {table['collapsed'].sum():,} collapsed.")


def _show_speaker_means(table: pd.DataFrame) -> None:
    loss = "speaker_efficiency_loss"
    names = [
        "system",
        "speakers",
        "speakers_averaged",
        "speaker_complexity",
        loss,
        f"{loss}_low",
        f"{loss}_high",
    ]
    say("Single speakers who named all of their system's stimuli, with a 95% interval over speakers:")
    show_table(names, table[names].head(MOST_ROWS).itertuples(index=False))
