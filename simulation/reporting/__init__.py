"""The report, and each of its figures as a function of one run's results or of several."""

from simulation.reporting.curves import plot_curves, plot_rotations
from simulation.reporting.maps import plot_chains, plot_rotation_examples, plot_stimuli, plot_systems
from simulation.reporting.methods import Methods, methods_of
from simulation.reporting.models import plot_checkpoints, plot_models, plot_sizes
from simulation.reporting.page import write_report
from simulation.reporting.plane import plot_plane, plot_trajectories

__all__ = [
    "Methods",
    "methods_of",
    "plot_chains",
    "plot_checkpoints",
    "plot_curves",
    "plot_models",
    "plot_plane",
    "plot_rotation_examples",
    "plot_rotations",
    "plot_sizes",
    "plot_stimuli",
    "plot_systems",
    "plot_trajectories",
    "write_report",
]
