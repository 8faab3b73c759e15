"""From trials to tokens."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import transformers as tf
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, trainers

from agents import SlidingWindow, Trial, Turn, Wording
from agents.local import LogProbAgent
from agents.local.encoding.encoder import EncodedPrompt, PromptEncoder
from agents.local.encoding.lengths import PromptLengths
from agents.local.encoding.tokens import CachingTokenizer
from agents.local.encoding.tree import TokenTree
from agents.local.loading.checkpoint import Checkpoint
from tests.agents.local.families import CONTROLS
from tests.agents.local.harness import COLORS, GPT2, SMOL, lesson_of, production

FRAGMENTS = [
    "<|im_end|>",
    "<|endoftext|>",
    "<mask>",
    " ",
    "  ",
    "\n",
    "Label:",
    " Tovo",
    "0.25",
    "é",
    "a b " * 30,
]


def _spaces_as_marks():
    """Marks only the first word of a whole text, and has control tokens that swallow spaces."""
    core = Tokenizer(models.BPE(unk_token="?"))
    core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    core.train_from_iterator(FRAGMENTS, trainers.BpeTrainer(special_tokens=["?"], show_progress=False))
    strips = {"<mask>": {"lstrip": True}, "<|im_end|>": {"rstrip": True}, "<|endoftext|>": {}}
    core.add_special_tokens([AddedToken(name, normalized=False, **how) for name, how in strips.items()])
    return tf.TokenizersBackend(tokenizer_object=core)


@pytest.fixture(
    scope="module", params=[*(pytest.param(model, marks=pytest.mark.slow) for model in (SMOL, GPT2)), "marks"]
)
def tokenizer(request):
    return _spaces_as_marks() if request.param == "marks" else tf.AutoTokenizer.from_pretrained(request.param)


@given(parts=st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=12))
def test_reading_in_pieces_gives_the_tokens_of_the_whole(tokenizer, parts):
    text, endings = "".join(parts), ("Tovo", "Mib\n", "a<|im_end|>")
    head, rests = CachingTokenizer(tokenizer).encode(text, endings)
    assert [[*head, *rest] for rest in rests] == [tokenizer.encode(text + ending) for ending in endings]


@pytest.mark.parametrize("family", ["llama", "llama-base", "gemma-vision"])
def test_the_name_of_a_control_token_in_a_label_or_stimulus_stays_text(tiny, family):
    checkpoint = Checkpoint(tiny(family), "")
    encoder = PromptEncoder(checkpoint, Wording(), None)

    def read(shown, label):
        stimulus = evolve(COLORS.items[0], shown=shown)
        turns = (Turn(stimulus, label),)
        prompt = encoder.encode(Trial(stimulus, (label, "Narp"), turns, turns))
        return np.concatenate([prompt.tokens, prompt.labels[0]])

    odd, usual = read("<bos><boi> x<turn>", "<end>"), read("x", "Tovo")
    assert odd[odd < len(CONTROLS)].tolist() == usual[usual < len(CONTROLS)].tolist()
    text = checkpoint.tokenizer.decode(odd)
    assert text.count("<bos><boi> x<turn>") == 3
    assert text.endswith("<end>")


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_the_worst_case_bounds_real_prompts_closely(tiny, family):
    agent, lesson = LogProbAgent(tiny(family), memory=SlidingWindow(2, 2)), lesson_of(("A", "Feglutovo"))
    encoder = PromptEncoder(Checkpoint(agent.model, ""), agent.wording, None)
    longest = max(encoder.encode(trial).length for trial in production(agent, lesson, 330))
    assert longest <= PromptLengths(encoder).longest(lesson, agent.memory.most).length < 1.15 * longest


@pytest.mark.slow
def test_prompts_are_prepared_without_torch(tiny):
    code = f"""
import sys
sys.modules["torch"] = sys.modules["accelerate"] = None
from agents import Preflight, Wording
from agents.local.encoding.preparation import prepare_prompts
from tests.agents.local.harness import COLORS, lesson_of
for model in {[tiny(family) for family in ("llama", "gemma-vision", "qwen-vision")]}:
    print(prepare_prompts(model, None, Wording(), None, Preflight(COLORS, (lesson_of(),), 2)).longest)
"""
    root = Path(__file__).parents[3]
    lengths = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=root).split()
    assert [int(length) > 100 for length in lengths] == [True] * 3


def _with_template(tiny, tmp_path, template):
    folder = shutil.copytree(tiny("qwen"), tmp_path / "copy")
    (folder / "chat_template.jinja").write_text(template)
    return Checkpoint(str(folder), "")


@pytest.mark.parametrize(
    ("in_generation_prompt", "in_reply", "expected"),
    [
        ("<empty thought>", "", "<empty thought>"),
        ("", "<final channel>", "<final channel>"),
        ("<think>\n", "", "<think>\n\n</think>\n\n"),
        ("<think>\n", "<think>\n\n</think>\n", "<think>\n\n</think>\n"),
        ("<one>", "<other>", "<one>"),
    ],
)
def test_a_label_follows_the_generation_prompt(tiny, tmp_path, in_generation_prompt, in_reply, expected):
    template = (
        "{% for m in messages %}<turn>{{ m.role }}:{% if m.role == 'assistant' %}" + in_reply + "{% endif %}"
        "{{ m.content }}<end>{% endfor %}"
        "{% if add_generation_prompt %}<turn>assistant:" + in_generation_prompt + "{% endif %}"
    )
    checkpoint = _with_template(tiny, tmp_path, template)
    prompt = PromptEncoder(checkpoint, Wording(), True).encode(lesson_of().trial("production", 0, 0))
    text = checkpoint.tokenizer.decode([*prompt.tokens, *prompt.labels[0]])
    assert text.endswith(f"<end><turn>assistant:{expected}Narp")


@given(data=st.data())
def test_each_branch_of_a_tree_spells_its_prompt_and_label(data):
    runs = st.lists(st.integers(0, 2), min_size=1, max_size=5).map(np.array)
    labels = tuple(data.draw(st.lists(runs, min_size=1, max_size=3)))
    prompts = [
        EncodedPrompt(ids, ids, (), labels) for ids in data.draw(st.lists(runs, min_size=1, max_size=6))
    ]
    tree = TokenTree(prompts, 0)
    spelled = [tuple(tree.tokens[[*tree.ancestors(row), row]]) for row in range(len(tree))]
    wholes = [(*prompt.tokens, *label) for prompt in prompts for label in labels]
    assert sorted(spelled) == sorted({whole[:end] for whole in wholes for end in range(1, len(whole))})
    assert tree.places.tolist() == [len(branch) - 1 for branch in spelled]

    def made_up_log_prob(tokens):
        return hash(tuple(map(int, tokens))) % 1000

    read = zip(tree.wanted[tree.read_rows], tree.read_tokens, strict=True)
    found = tree.scores(np.array([made_up_log_prob((*spelled[row], token)) for row, token in read]))
    for prompt, scores in zip(prompts, found, strict=True):
        for label, score in zip(labels, scores, strict=True):
            assert score == sum(
                made_up_log_prob((*prompt.tokens, *label[: n + 1])) for n in range(len(label))
            )
