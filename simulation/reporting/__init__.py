"""The report, and each of its figures as a function of one run's results or of several."""

from simulation.reporting.figures.curves import plot_curves
from simulation.reporting.figures.maps import plot_chains, plot_rotation_examples, plot_stimuli, plot_systems
from simulation.reporting.figures.models import plot_checkpoints, plot_models, plot_sizes
from simulation.reporting.figures.people import plot_people
from simulation.reporting.figures.plane import plot_plane, plot_trajectories
from simulation.reporting.figures.rotations import plot_rotations
from simulation.reporting.page import write_report
from simulation.reporting.text.methods import Methods, methods_of

__all__ = [
    "Methods",
    "methods_of",
    "plot_chains",
    "plot_checkpoints",
    "plot_curves",
    "plot_models",
    "plot_people",
    "plot_plane",
    "plot_rotation_examples",
    "plot_rotations",
    "plot_sizes",
    "plot_stimuli",
    "plot_systems",
    "plot_trajectories",
    "write_report",
]
