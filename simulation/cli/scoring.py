"""The `score` command. It imports what it needs when it runs, so `--help` is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    import pandas as pd

    from domains.human.loading import ReferenceSource
    from simulation.study.objects import Scoring

Texts = list[str] | None


def score(
    source: Annotated[str, Argument(help="A naming table, a reference by name, or a run's folder.")],
    config: Annotated[Path | None, Option(help="A study file whose [domain] and [scoring] apply.")] = None,
    output: Annotated[Path | None, Option(help="Write the scores to this CSV.")] = None,
    rotations: Annotated[Path | None, Option(help="Write the rotation analysis to this CSV.")] = None,
    speakers: Annotated[Path | None, Option(help="Write each speaker's own scores to this CSV.")] = None,
    column: Annotated[
        Texts,
        Option(
            metavar="ROLE=NAME",
            help="The table's column for a role: stimulus, order, label, count, system, chain, generation or "
            "speaker. NAME is a header, or a number from 1 in a file with none. May be given several times.",
        ),
    ] = None,
    pool: Annotated[Texts, Option(metavar="NAME", help="A column whose rows are added together.")] = None,
    missing: Annotated[
        Texts, Option(help='A mark that stands for no answer, or "" if there is none.')
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The worksheet of a workbook.")] = None,
    need: Annotated[str | None, Option(help="published, uniform, domain, or a table's path.")] = None,
    reference: Annotated[Texts, Option(help="A name or a path. May be given several times.")] = None,
    sigma: Annotated[float | None, Option(help="The width of a meaning.")] = None,
    fit: Annotated[str | None, Option(help="paper or zaslavsky2018.")] = None,
    systems: Annotated[str | None, Option(help="For a run: drawn or probabilities.")] = None,
) -> None:
    """Score naming data, or rescore a stored run."""
    from attrs import evolve

    from domains import PUBLISHED, InputError, NamingTable
    from domains.sheets.reading import WORKBOOK_SUFFIXES
    from simulation.cli import terminal
    from simulation.cli.inputs import score_inputs
    from simulation.files import check_named_outputs, write_csv
    from simulation.store.schema import FILE_NAME
    from simulation.study.loading import load_scoring
    from simulation.study.objects import Scoring

    outputs = {"systems": output, "rotations": rotations, "speakers": speakers}
    wanted = {table: path for table, path in outputs.items() if path}
    for path in wanted.values():
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            raise InputError(
                f"score writes CSV text, so {path} would not be a workbook. End its name in .csv."
            )
    check_named_outputs(list(wanted.values()), score_inputs([source, need, *(reference or ())], config))
    changes: dict[str, Any] = {
        "need": need,
        "references": reference,
        "sigma": sigma,
        "fit": fit,
        "systems": systems,
    }
    scoring = load_scoring(config) if config else Scoring()
    scoring = evolve(scoring, **{name: value for name, value in changes.items() if value is not None})

    is_run = (Path(source) / FILE_NAME).exists()
    data: ReferenceSource = source
    if column or pool or missing or sheet or speakers:
        if is_run or source in PUBLISHED:
            raise InputError(
                f"--column, --pool, --missing, --sheet and --speakers are for a table, not for {source}."
            )
        data = NamingTable(
            Path(source), columns=_roles(column), pool=pool or (), missing=missing or None, sheet=sheet
        )
    tables = _rescore_run(source, scoring, wanted) if is_run else _score_data(data, config, scoring, wanted)
    terminal.show_stamp(tables["systems"])
    for name, path in wanted.items():
        write_csv(path, [tables[name]], named_by_user=True)
        terminal.say(f"Wrote {path}")


def _roles(pairs: Texts) -> dict[str, list[str]]:
    """The columns for each role, from the options ROLE=NAME."""
    from domains import InputError

    roles: dict[str, list[str]] = {}
    for pair in pairs or ():
        role, _, name = pair.partition("=")
        if not name:
            raise InputError(f"--column takes ROLE=NAME, such as label=response, not {pair!r}.")
        roles.setdefault(role.strip(), []).append(name.strip())
    return roles


def _rescore_run(folder: str, scoring: "Scoring", wanted: dict[str, Path]) -> dict[str, "pd.DataFrame"]:
    from simulation.analysis.results import Results
    from simulation.cli.findings import show_findings

    results = Results(folder, scoring)
    show_findings(results)
    tables = {"systems": results.generations}
    if "rotations" in wanted:
        tables["rotations"] = results.rotations
    return tables


def _score_data(
    source: "ReferenceSource", config: Path | None, scoring: "Scoring", wanted: dict[str, Path]
) -> dict[str, "pd.DataFrame"]:
    from domains import PUBLISHED
    from simulation.analysis.naming_data import NamingData
    from simulation.cli import naming_summary
    from simulation.study.loading import load_domain

    data = NamingData(source, load_domain(config) if config else None, scoring)
    own_references = [each for each in data.scorer.references if each.name not in PUBLISHED]
    for reference in (data.reference, *own_references):
        naming_summary.show_what_was_read(reference)
    naming_summary.show_systems(data.systems, data.reference)
    tables = {"systems": data.systems}
    if "speakers" in wanted:
        tables["speakers"] = data.speakers
    if "rotations" in wanted:
        tables["rotations"] = data.rotations
        naming_summary.show_rotations(data.rotations)
    return tables
