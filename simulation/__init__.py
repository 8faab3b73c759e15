"""Define a study, run it, and read its results. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simulation.version import __version__ as __version__

if TYPE_CHECKING:
    from simulation.analysis.naming_data import score as score
    from simulation.analysis.naming_data import score_rotations as score_rotations
    from simulation.analysis.naming_data import score_speakers as score_speakers
    from simulation.analysis.results import Results as Results
    from simulation.cli.piloting import pilot as pilot
    from simulation.cli.planning import plan as plan
    from simulation.running import merge as merge
    from simulation.running import run as run
    from simulation.running import run_async as run_async
    from simulation.study.loading import load_study as load_study
    from simulation.study.objects import Budget as Budget
    from simulation.study.objects import Chains as Chains
    from simulation.study.objects import Naming as Naming
    from simulation.study.objects import Scoring as Scoring
    from simulation.study.objects import Study as Study
    from simulation.study.objects import Sweep as Sweep

_NAMES = {
    "study.loading": ("load_study",),
    "cli.piloting": ("pilot",),
    "cli.planning": ("plan",),
    "analysis.results": ("Results",),
    "analysis.naming_data": ("score", "score_rotations", "score_speakers"),
    "running": ("merge", "run", "run_async"),
    "study.objects": ("Budget", "Chains", "Naming", "Scoring", "Study", "Sweep"),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = list(_MODULES)


class PackageClash(ImportError):
    """Another package has taken the name `agents`."""


def check_packages() -> None:
    agents = import_module("agents")
    if not hasattr(agents, "SlidingWindow"):
        raise PackageClash(
            f"`import agents` finds {agents.__file__}, which is not iicll's package of that name. If it is "
            "openai-agents, install iicll in a virtual environment of its own. If it is your file, rename it."
        )


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'simulation' has no attribute {name!r}")
    check_packages()
    return getattr(import_module(f"simulation.{_MODULES[name]}"), name)
