import gzip
import json
import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents import Message
from simulation.analysis.prompts_file import write_prompts
from tests.learners import Reader, quick, small_study

texts = st.text() | st.sampled_from(['"messages": [', "messages", '\\", "messages": []', "a\nb"])
messages = st.lists(st.tuples(st.sampled_from(["user", "assistant"]), texts), min_size=1, max_size=4)
log_probs = st.dictionaries(texts, st.floats(max_value=0), min_size=1, max_size=3)


@given(st.lists(st.tuples(texts, messages, log_probs), max_size=4))
def test_each_line_is_what_json_dumps_gives(tmp_path_factory, trials):
    rows, expected = [], ""
    for agent, turns, scores in trials * 2:
        sent = [Message(role, (text,)) for role, text in turns]
        rows.append({"agent": agent, "messages": sent, "log_probs": scores})
        plain = {
            "agent": agent,
            "messages": [{"role": role, "content": text} for role, text in turns],
            "log_probs": {label: None if math.isinf(p) else p for label, p in scores.items()},
        }
        expected += json.dumps(plain, ensure_ascii=False) + "\n"
    path = tmp_path_factory.mktemp("export") / "prompts.jsonl"
    write_prompts(rows, path)
    assert path.read_bytes() == expected.encode()


@pytest.mark.slow
def test_compressed_prompts_are_the_same_lines(cli, tmp_path):
    reader = Reader()
    _, plain = quick(small_study({"lm": reader}), tmp_path / "out").export(prompts=True)
    assert "needs --prompts" in cli("export", "out", "--compress", status=2)
    assert "prompts.jsonl.gz" in cli("export", "out", "--prompts", "--compress")
    compressed = tmp_path / "out" / "prompts.jsonl.gz"
    assert gzip.decompress(compressed.read_bytes()) == plain.read_bytes()
    assert compressed.stat().st_size < plain.stat().st_size / 10
    assert len(pd.read_json(compressed, lines=True)) == len(reader.sent)
