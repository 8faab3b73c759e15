"""`run.sqlite`: everything that was asked and answered, and all that it takes to read it."""

from simulation.store.reader import StoredRun
from simulation.store.records import CallRecord, ChainRecord, ConditionRecord, PhaseRecord, Progress
from simulation.store.schema import StoreError
from simulation.store.writer import Writer

__all__ = [
    "CallRecord",
    "ChainRecord",
    "ConditionRecord",
    "PhaseRecord",
    "Progress",
    "StoreError",
    "StoredRun",
    "Writer",
]
