"""No key reaches the store, the log, the report, the terminal or a raised error, whatever its source."""

import json
import shutil
import sqlite3
import traceback
from contextlib import closing
from pathlib import Path

import pytest
import structlog

import simulation
from agents import Agent, AgentStopped, ChainStopped, Choice, keys
from agents.keys import comparable, hide_keys, hide_keys_comparably
from domains import InputError
from simulation import Budget, Results, Sweep
from simulation.reporting import methods_of
from tests.agents.hosted.rig import command, openai_agent, run, small_study, write_table
from tests.fakes import KEY, FakeOpenAI, scripted
from tests.fakes.openai import error
from tests.learners import Wanderer

SECOND_KEY = "other-9876543210-NotARealKey"


@pytest.fixture(autouse=True)
def _no_keys_remembered(monkeypatch):
    monkeypatch.setattr(keys, "_remembered", set())


def files_holding(key, folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "text",
    [
        "https://example.org/v1?alt=json&key={}",
        "https://example.org/v1?api-key={}",
        "https://example.org/v1?apikey={}",
        "https://example.org/v1?alt=json&Subscription-Key={}",
        "https://example.org/v1?authToken={}",
        "Authorization: Bearer {}",
        "socks5://me:{}@proxy.example.org",
        "token ya29.{}",
        "'sk-proj-{}'",
        "hf_{}",
        "AIza{}",
    ],
)
def test_a_key_that_no_variable_holds_is_known_by_its_shape(text):
    secret = "NotARealKey0" * 3
    assert secret[:8] not in hide_keys(text.format(secret))


def test_ordinary_text_and_settings_are_left_alone(monkeypatch, tmp_path):
    monkeypatch.setenv("SORT_KEY", "complexity")
    monkeypatch.setenv("OPENAI_API_KEY", "EMPTY")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path))
    settings = {
        "model": "owner/sk-llama-3-8b-instruct-for-tasks",
        "base_url": "https://lab.openai.azure.com/openai/deployments/gpt-4o-mini-2024-07-18",
        "weights": "s3://lab/Qwen2.5-32B-Instruct/checkpoint-10000?api-version=2024-10-21-preview",
        "eos_token": "<|endoftext|>",
        "note": f"complexity is EMPTY in {tmp_path}",
    }
    keys.remember_keys_in(settings)
    assert hide_keys(settings) == settings


def test_each_key_of_a_list_is_blanked(monkeypatch):
    monkeypatch.setenv("MY_API_KEYS", f"{KEY}, first-key-0123")
    keys.remember_keys_in({"api_keys": f"{SECOND_KEY},{SECOND_KEY[::-1]}"})
    assert hide_keys([KEY, "first-key-0123", SECOND_KEY, SECOND_KEY[::-1]]) == ["[key]"] * 4


class Addressed(Wanderer):
    def __init__(self, url="", endpoint="", service=""):
        super().__init__()
        self.url, self.endpoint, self.service = url, endpoint, service


@pytest.mark.parametrize(
    ("setting", "address"),
    [
        ("url", "https://example.org/{size}?apikey={key}"),
        ("endpoint", "https://example.org/{key}/{size}"),
        ("service", "https://example.org/{key}/{size}"),
        ("service", "https://example.org/v1?code={key}&size={size}"),
    ],
)
def test_a_key_in_any_address_is_not_stored_and_the_rest_still_binds(tmp_path, setting, address):
    def launch(size):
        agent = Addressed(**{setting: address.format(key=SECOND_KEY, size=size)})
        return run(small_study(tmp_path, {"a": agent}), tmp_path / "out")

    launch("small")
    keys._remembered.clear()
    paragraph = methods_of(Results(tmp_path / "out")).paragraph
    assert address.format(key="[key]", size="small") in paragraph
    assert launch("small").finished
    assert not files_holding(SECOND_KEY, tmp_path / "out")
    with pytest.raises(InputError, match="refused"):
        launch("large")


@pytest.mark.parametrize(
    ("setting", "address"),
    [
        ("service", "https://example.org/teknium/OpenHermes-2.5-Mistral-7B"),
        ("service", "https://example.org/lab/checkpoint10000_seed1"),
        ("service", "https://example.org/lab/smol/tree/a10cc1512eabd3dde888204e902eca88bddb4951"),
        ("service", "s3://lab/runs/0f8fad5b-d9cb-469f-a165-70867728950e"),
        ("endpoint", "https://example.org/models/meta-llama/Llama-3.1-8B-Instruct"),
        ("url", "https://example.org/v1?deployment=MobileLLaMA-1.4B-Base"),
    ],
)
def test_a_model_in_an_address_keeps_its_name_and_the_kept_study_resumes(tmp_path, setting, address):
    (tmp_path / "study.toml").write_text(
        '[domain]\nkind = "tests.learners:Line"\n[chains]\nreplicates = 1\ngenerations = 1\n'
        "vocabulary_sizes = [2]\nexamples_per_word = 2\n"
        f'[agents.a]\nkind = "{__name__}:Addressed"\nsweep.{setting} = ["{address}"]\n'
    )
    simulation.run(tmp_path / "study.toml", tmp_path / "out", progress=False, report=False)
    results = simulation.run(tmp_path / "out" / "study.toml", progress=False, report=False)
    assert [status.agent for status in results.status] == [f"a[{setting}={address}]"]


def test_a_merge_of_a_first_release_store_holds_none_of_its_keys_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("STORED_RUN_KEY", KEY)
    in_path = "path-5555555555-NotARealKey"
    old = shutil.copytree(Path(__file__).parents[1] / "stored" / "format-1-hosted", tmp_path / "old")
    with FakeOpenAI(dialect="openai") as server:
        server.route, address = f"/{in_path}/v1/chat/completions", f"{server.url}/{in_path}/v1"
        name, stop = f"openai[base_url={address}]", f"No {address} for {KEY} or {SECOND_KEY}"
        with closing(sqlite3.connect(old / "run.sqlite")) as db, db:
            record = json.loads(db.execute("SELECT json FROM conditions WHERE id = 2").fetchone()[0])
            record["identity"]["extra_body"] = {"auth": SECOND_KEY}
            record["free"]["base_url"] = address
            record |= {"name": name, "tags": {"base_url": address}, "stopped": stop}
            db.execute("UPDATE conditions SET json = ? WHERE id = 2", [json.dumps(record)])
            db.execute("UPDATE launches SET json = replace(json, 'openai', ?)", [name])
            for table, column in (("chains", "stopped"), ("calls", "outcome"), ("answers", "model_version")):
                db.execute(f"UPDATE {table} SET {column} = ?", [stop])
        before = simulation.merge([old], tmp_path / "copy", report=False).status[1]
        assert not any(files_holding(key, tmp_path / "copy") for key in (KEY, SECOND_KEY, in_path))
        assert Results(tmp_path / "copy").stored.launches[0]["agents"] == ["gemini", before.agent]
        study = old / "study.toml"
        text = study.read_text().replace("top_k = 5", f'auth = "{SECOND_KEY}"')
        study.write_text(
            text.replace('base_url = "http://127.0.0.1:2/v1"', f'sweep.base_url = ["{address}"]')
        )
        results = simulation.run(study, tmp_path / "copy", agents=["openai"], progress=False, report=False)
    assert results.finished
    assert [status.agent for status in results.status] == ["gemini", before.agent]
    assert len(server.calls) <= 2 + results.status[1].answered - before.answered


def test_a_blanked_setting_still_shows_a_change_after_the_key_is_forgotten(monkeypatch):
    monkeypatch.setenv("LAB_TOKEN", KEY)
    stored = hide_keys_comparably({"url": f"/{KEY}/large"})
    assert KEY not in str(stored)
    assert hide_keys_comparably(stored) == stored
    monkeypatch.delenv("LAB_TOKEN")
    assert comparable(stored) == comparable({"url": f"/{KEY}/large"})
    assert comparable(stored) != comparable({"url": f"/{SECOND_KEY}/large"})


class UrlError(Exception):
    """Builds its text from a field, as some clients' errors do."""

    def __str__(self):
        return f"404 at https://example.org/{KEY}/generate"


class Leaky(Agent):
    def __init__(self, failure):
        self.failure = failure

    def running(self, context):
        context.record("address", f"https://example.org/{KEY}")
        return super().running(context)

    async def prepare(self, preflight):
        return {"address": f"https://example.org/{KEY}"}

    async def choose(self, trial):
        structlog.get_logger().warning("slow", error=UrlError())
        if trial.phase == "production":
            raise self.failure(f"404 at https://example.org/{KEY}/generate")
        return Choice(trial.labels[0], model_version=f"via {KEY}")


@pytest.mark.parametrize("failure", [OSError, UrlError, InputError, AgentStopped, ChainStopped])
def test_a_key_in_a_plug_ins_error_is_written_nowhere_and_the_run_resumes(
    tmp_path, monkeypatch, capsys, failure
):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    study, shown = small_study(tmp_path, {"a": Leaky(failure)}), ""
    for _ in range(2):
        try:
            simulation.run(study, tmp_path / "out", report=False)
        except InputError as raised:
            shown = "".join(traceback.format_exception(raised))
    results = Results(tmp_path / "out")
    results.export()
    assert "example.org/[key]/generate" in results.status[0].stops[0]
    assert "refused" not in shown
    assert KEY not in shown + str(capsys.readouterr()) + str(methods_of(results))
    assert not files_holding(KEY, tmp_path / "out")


def test_keys_in_extra_body_and_in_the_path_are_sent_and_never_stored(tmp_path):
    def launch(max_calls, **extra):
        agent = openai_agent(server, api_key_env=None, extra_body={"gateway": {"auth": SECOND_KEY}} | extra)
        return run(small_study(tmp_path, {"a": agent}, Budget(max_calls=max_calls)), tmp_path / "out")

    with FakeOpenAI(key=None) as server:
        server.route, server.url = f"/{KEY}/v1/chat/completions", f"{server.url}/{KEY}/v1"
        launch(6, api_key="first-key-0123")
        server.script = scripted([None, None, error(400, f"No {server.route} for {SECOND_KEY}")])
        with pytest.raises(InputError, match=r"No /\[key\]/v1/chat/completions for \[key\]"):
            launch(None, api_key="first-key-0123")
        results = launch(None, api_key="a-new-key-4567")
    assert results.finished
    assert server.calls[-1].body["gateway"] == {"auth": SECOND_KEY}
    for key in (KEY, SECOND_KEY, "first-key-0123", "a-new-key-4567"):
        assert key not in str(methods_of(results))
        assert not files_holding(key, tmp_path / "out")


def test_a_swept_key_is_not_in_a_conditions_name_and_its_calls_are_not_bought_again(tmp_path):
    with FakeOpenAI(key=None) as server:
        server.route, address = f"/{KEY}/v1/chat/completions", f"{server.url}/{KEY}/v1"

        def make(base_url):
            server.url = base_url
            return openai_agent(server, api_key_env=None)

        study = small_study(tmp_path, {"a": Sweep(make, {"base_url": [address]})}, count=6, generations=1)
        run(study, tmp_path / "out")
        run(study, tmp_path / "out")
    assert len(server.calls) == 2 + 2 * (4 + 6)
    assert not files_holding(KEY, tmp_path / "out")


def test_a_key_that_an_earlier_release_stored_is_not_shown_and_does_not_stop_a_resume(tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_KEY", KEY)
    with FakeOpenAI() as server:
        agents = {"a": openai_agent(server, extra_body={"user": KEY})}
        run(small_study(tmp_path, agents, Budget(max_calls=6)), tmp_path / "out")
        with closing(sqlite3.connect(tmp_path / "out" / "run.sqlite")) as db, db:
            record = json.loads(db.execute("SELECT json FROM conditions").fetchone()[0])
            record["identity"]["settings"]["extra_body"]["user"] = record["stopped"] = KEY
            db.execute("UPDATE conditions SET json = ?", [json.dumps(record)])
        results = Results(tmp_path / "out")
        assert KEY not in str(results.status) + str(methods_of(results))
        assert run(small_study(tmp_path, agents), tmp_path / "out").finished


def test_a_label_is_never_blanked(tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_KEY", KEY)
    labels = [KEY, "Bearer of-a-very-long-name"]
    with FakeOpenAI() as server:
        results = run(small_study(tmp_path, {"a": openai_agent(server)}, labels=labels), tmp_path / "out")
    assert set(results.trials["label"]) == set(server.calls[-1].labels) == set(labels)


@pytest.mark.slow
def test_the_terminal_shows_no_key_that_a_plug_in_prints_or_raises(tmp_path, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    write_table(tmp_path)
    (tmp_path / "loud.py").write_text(
        "import os\nfrom agents import Agent\n"
        "class Loud(Agent):\n"
        "    async def choose(self, trial):\n"
        "        print('using', os.environ['GOOGLE_API_KEY'])\n"
        "        raise OSError('404 at /' + os.environ['GOOGLE_API_KEY'])\n"
    )
    (tmp_path / "study.toml").write_text(
        'domain = { kind = "table", path = "stimuli.csv", id = "name", features = ["x", "y"], sigma = 1 }\n'
        'agents.a.kind = "loud:Loud"\nchains = { vocabulary_sizes = [2], examples_per_word = 2 }'
    )
    shown, _ = command("run", tmp_path / "study.toml", "--output", tmp_path / "out").communicate()
    assert "using [key]" in shown
    assert "404 at /[key]" in shown
    assert KEY not in shown


def test_a_models_name_in_a_base_url_is_no_key():
    model = "meta-llama/Llama-3.1-8B-Instruct"
    settings = {"model": model, "base_url": f"https://router.example/models/{model}/v1"}
    keys.remember_keys_in(settings)
    assert hide_keys(settings) == settings
