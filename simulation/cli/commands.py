"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import simulation
from simulation.cli.scoring import score
from simulation.cli.streams import forgiving

BAD_INPUT, STOPPED_EARLY, INTERRUPTED = 2, 3, 130

app = typer.Typer(
    help="Iterated-learning experiments on language models, scored against the Information Bottleneck bound.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
StudyFile = Annotated[Path, Argument(help="A study file (TOML).")]
Folder = Annotated[Path, Argument(help="A run's folder.")]
Only = Annotated[list[str] | None, Option("--agent", help="Only this agent. May be given several times.")]
AcceptCodeChange = Annotated[
    bool, Option("--accept-code-change", help="Go on although an agent's code has been edited.")
]
Wait = Annotated[bool, Option("--wait", help="Sleep through a spent daily quota, and go on.")]


@contextmanager
def _leaving_if_interrupted() -> Iterator[None]:
    from simulation.cli import terminal

    try:
        yield
    except KeyboardInterrupt:
        terminal.say("Interrupted. What was answered is saved, and the same command goes on.", error=True)
        sys.stdout.flush()
        os._exit(INTERRUPTED)  # a normal exit would wait for a model that is still loading


def _leave_unfinished() -> None:
    from simulation.cli import terminal

    terminal.say("Stopped early. What was answered is saved, and the same command goes on.", error=True)
    raise typer.Exit(STOPPED_EARLY)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"iicll {simulation.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    simulation.check_packages()


@app.command()
def run(
    file: StudyFile,
    output: Annotated[Path | None, Option(help="The run's folder; by default runs/out/<stem>.")] = None,
    agent: Only = None,
    cluster: Annotated[str | None, Option(help="A Ray address, or 'local'.")] = None,
    report: Annotated[bool, Option(help="Draw the report and the figures.")] = True,
    accept_code_change: AcceptCodeChange = False,
    wait: Wait = False,
) -> None:
    """Run a study, or resume it."""
    from simulation.cli import terminal
    from simulation.cli.findings import show_findings

    with _leaving_if_interrupted():
        results = simulation.run(
            file,
            output,
            agents=agent or (),
            cluster=cluster,
            report=report,
            accept_code_change=accept_code_change,
            wait=wait,
        )
    show_findings(results)
    terminal.show_stamp(results.final)
    if any(status.calls or status.stops for status in results.status):
        terminal.show_overview(results.status.overview)
    else:
        for sentence in results.status.early_ends:
            terminal.say(sentence)
    terminal.say(f"{'Tables and report.html' if report else 'Tables'} are in {results.folder}")
    if not report and (results.folder / "report.html").exists():
        terminal.say("The report and figures there are from before this launch. `report` draws them again.")
    if not results.finished:
        _leave_unfinished()


@app.command()
def pilot(
    file: StudyFile,
    output: Annotated[Path | None, Option(help="Its folder; by default runs/out/<stem>-pilot.")] = None,
    agent: Only = None,
    accept_code_change: AcceptCodeChange = False,
    wait: Wait = False,
) -> None:
    """Test whether each agent can learn an easy system, and measure the study's time and cost."""
    from simulation.cli.piloting import show_pilot

    with _leaving_if_interrupted():
        result = simulation.pilot(
            file, output, agents=agent or (), accept_code_change=accept_code_change, wait=wait
        )
    show_pilot(result)
    if not result.finished:
        _leave_unfinished()


@app.command()
def plan(
    file: StudyFile,
    agent: Only = None,
    probe: Annotated[bool, Option("--probe", help="Also make one real call to each agent.")] = False,
    pilot: Annotated[Path | None, Option(help="A pilot's folder; by default runs/out/<stem>-pilot.")] = None,
) -> None:
    """Check a study file and forecast its calls, tokens, cost and time, spending nothing."""
    from simulation.cli import terminal

    terminal.show_plan(simulation.plan(file, agents=agent or (), probe=probe, pilot=pilot))


@app.command()
def status(folder: Folder) -> None:
    """Show progress, spend and why any chain stopped. Works during a run."""
    from simulation.analysis.status import statuses
    from simulation.cli import terminal
    from simulation.store import StoredRun

    terminal.show_overview(statuses(StoredRun.open(folder)).overview)


@app.command()
def export(
    folder: Folder,
    prompts: Annotated[bool, Option("--prompts", help="Also write prompts.jsonl.")] = False,
    compress: Annotated[bool, Option("--compress", help="Write the prompts as prompts.jsonl.gz.")] = False,
) -> None:
    """Write every trial to trials.csv."""
    for path in simulation.Results(folder).export(prompts, compress):
        print(f"Wrote {path}")


@app.command()
def report(
    folders: Annotated[list[Path], Argument(help="One run's folder, or several to compare.")],
    output: Annotated[Path | None, Option(help="Where to write; by default the run's folder.")] = None,
) -> None:
    """Write the tables, the report and the figures again."""
    from simulation.reporting import write_report

    runs = [simulation.Results(folder) for folder in folders]
    if len(runs) == 1:
        runs[0].write_tables(output)
    print(f"Wrote {write_report(runs, output)}")


@app.command()
def merge(
    folders: Annotated[list[Path], Argument(help="Runs' folders. With one, this makes a safe copy of it.")],
    output: Annotated[Path, Option(help="The new run's folder.")],
    agent: Only = None,
    report: Annotated[bool, Option(help="Draw the report and the figures.")] = True,
) -> None:
    """Make a new run from the agents of others, which stay as they are."""
    from domains.errors import listed
    from simulation.cli import terminal

    results = simulation.merge(folders, output, agents=agent or (), report=report)
    print(f"Wrote {output}, which holds {listed([status.agent for status in results.status], 12)}.")
    terminal.show_stamp(results.generations)


app.command()(score)


@app.command()
def init(
    offline: Annotated[bool, Option("--offline", help="Use the scoring that needs no download.")] = False,
) -> None:
    """Write a commented chain.toml here."""
    from domains import InputError
    from simulation.cli.starter import starter_study
    from simulation.files import replacing

    path = Path("chain.toml")
    if path.exists():
        raise InputError(f"{path} already exists, and has been left as it is.")
    with replacing(path, named_by_user=True) as partial:
        partial.write_text(starter_study(offline), encoding="utf-8")
    print(f"Wrote {path}. Next: python -m simulation run {path}")


@app.command()
def data(
    only_list: Annotated[bool, Option("--list", help="List the files, and download none.")] = False,
) -> None:
    """Download the public data, and list it."""
    from domains.human.downloads import FILES

    for file in FILES:
        if not only_list:
            file.fetch()
        print(f"{'present' if file.is_present() else 'absent '}  {file.local}\n         {file.credit}")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout, sys.stderr = forgiving(sys.stdout), forgiving(sys.stderr)
    try:
        app()
    except (ImportError, ValueError) as error:
        from domains import InputError

        if not isinstance(error, InputError | simulation.PackageClash):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
