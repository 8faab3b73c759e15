"""Learners, their memory and their prompts."""

from agents.base import Agent, VectorAgent
from agents.baselines import ExemplarAgent, NearestNeighborAgent, PrototypeAgent
from agents.context import Context, Preflight, Prices, Usage
from agents.errors import AgentStopped, ChainStopped
from agents.hosted import GeminiAgent, OpenAIAgent
from agents.language import LanguageAgent
from agents.local import LogProbAgent
from agents.memory import SlidingWindow
from agents.prompts import Message, Wording
from agents.trials import Choice, Lesson, Place, Trial, Turn

__all__ = [
    "Agent",
    "AgentStopped",
    "ChainStopped",
    "Choice",
    "Context",
    "ExemplarAgent",
    "GeminiAgent",
    "LanguageAgent",
    "Lesson",
    "LogProbAgent",
    "Message",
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
