"""The report and its figures."""

from simulation.reporting.page import write_report

__all__ = ["write_report"]
