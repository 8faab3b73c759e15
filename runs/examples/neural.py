"""A small neural network, trained afresh in each generation. neural.toml uses it."""

from contextlib import asynccontextmanager

import numpy as np
from scipy.special import softmax

from agents import Agent, Choice, Learner, Lesson, Trial, Turn


class Network(Learner):
    def __init__(self, lesson: Lesson, hidden: int, epochs: int, rate: float) -> None:
        centered = lesson.stimuli.features - lesson.stimuli.features.mean(axis=0)
        self.inputs = np.column_stack([centered / centered.std(), np.ones(len(centered))])
        self.labels, self.rate, self.seen = lesson.labels, rate, len(lesson.examples)
        self.first = lesson.rng.normal(size=(self.inputs.shape[1], hidden))
        self.second = np.zeros((hidden, len(lesson.labels)))
        for _ in range(epochs):
            for index in lesson.rng.permutation(self.seen):
                self.step(lesson.examples[index])

    def forward(self, stimulus: int):
        hidden = np.tanh(self.inputs[stimulus] @ self.first)
        return hidden, softmax(hidden @ self.second)

    def step(self, example: Turn) -> None:
        """Descend the gradient of the cross-entropy on one example."""
        hidden, error = self.forward(example.stimulus.index)
        error[self.labels.index(example.label)] -= 1
        hidden_error = (self.second @ error) * (1 - hidden**2)
        self.first -= self.rate * np.outer(self.inputs[example.stimulus.index], hidden_error)
        self.second -= self.rate * np.outer(hidden, error)

    async def choose(self, trial: Trial) -> Choice:
        for example in trial.examples[self.seen :]:  # those that a reference game has added
            self.step(example)
        self.seen = len(trial.examples)
        _, chances = self.forward(trial.stimulus.index)
        word = trial.rng.choice(len(self.labels), p=chances)
        return Choice(self.labels[word], probabilities=dict(zip(self.labels, chances, strict=True)))


class Neural(Agent):
    def __init__(self, hidden: int = 16, epochs: int = 50, rate: float = 0.1) -> None:
        self.hidden, self.epochs, self.rate = hidden, epochs, rate

    @asynccontextmanager
    async def learning(self, lesson: Lesson):
        yield Network(lesson, self.hidden, self.epochs, self.rate)
