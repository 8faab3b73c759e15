"""`run.sqlite`: everything that was asked and answered, and all that it takes to read it."""

from simulation.store.reader import PhaseRecord, Progress, StoredRun
from simulation.store.records import ChainRecord, ConditionRecord
from simulation.store.schema import StoreError
from simulation.store.writer import Writer

__all__ = ["ChainRecord", "ConditionRecord", "PhaseRecord", "Progress", "StoreError", "StoredRun", "Writer"]
