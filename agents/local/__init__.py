"""The agent that scores whole labels with an open model. It imports torch and transformers on first use.

`agent` has the settings, and `local_setup` what they come to on this machine. Each folder imports only those
after it in this list.

- `scheduling`: which generation's work the model does next, and how much memory the caches may take.
- `scoring`: the forward passes that a trial needs, and the check of them against plain passes.
- `fast_path`: our own attention function, which runs many prompts and labels in one pass.
- `encoding`: from a trial to token ids. It needs no torch.
- `loading`: a model's files, weights and device. `hub` and `checkpoint` need no torch.
"""

from agents.local.agent import LogProbAgent

__all__ = ["LogProbAgent"]
