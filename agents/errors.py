"""How a learner stops short. What was answered stays stored, and running again goes on from there."""


class ChainStopped(Exception):
    """This chain cannot go on. The others do."""


class AgentStopped(Exception):
    """This agent cannot go on for now: a spent quota, a model that does not load. Other agents do."""
