"""The learner that scores labels with a local model. It imports torch and transformers on first use."""

from agents.local.agent import LogProbAgent

__all__ = ["LogProbAgent"]
