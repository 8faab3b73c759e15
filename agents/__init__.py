"""Learners, their memory and their prompts."""

from agents.baselines import ExemplarAgent, NearestNeighborAgent, PrototypeAgent
from agents.context import Context, Preflight, Prices, Usage
from agents.errors import AgentStopped, ChainStopped
from agents.hosted import GeminiAgent, OpenAIAgent
from agents.interface import Agent, VectorAgent
from agents.language import LanguageAgent
from agents.learner import Learner
from agents.local import LogProbAgent
from agents.memory import SlidingWindow
from agents.mixed import MixedAgent
from agents.prompts import Message, Wording
from agents.randomness import Place
from agents.trials import Choice, Lesson, Trial, Turn

BUILT_IN_AGENTS: dict[str, type[Agent]] = {
    cls.stated_identity.kind: cls
    for cls in (
        NearestNeighborAgent,
        ExemplarAgent,
        PrototypeAgent,
        LogProbAgent,
        GeminiAgent,
        OpenAIAgent,
        MixedAgent,
    )
}
"""By the `kind` that a study file and a stored run give them."""

__all__ = [
    "BUILT_IN_AGENTS",
    "Agent",
    "AgentStopped",
    "ChainStopped",
    "Choice",
    "Context",
    "ExemplarAgent",
    "GeminiAgent",
    "LanguageAgent",
    "Learner",
    "Lesson",
    "LogProbAgent",
    "Message",
    "MixedAgent",
    "NearestNeighborAgent",
    "OpenAIAgent",
    "Place",
    "Preflight",
    "Prices",
    "PrototypeAgent",
    "SlidingWindow",
    "Trial",
    "Turn",
    "Usage",
    "VectorAgent",
    "Wording",
]
