"""Which files a model's name and revision stand for."""

import hashlib
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import structlog

from agents.errors import AgentStopped
from domains import InputError
from domains.errors import listed

log = structlog.get_logger()

HUB_SECONDS = 10
SAMPLES, SAMPLE_BYTES = 256, 4096
_HASHED_WHOLE = {".json", ".jinja", ".txt", ".model"}
_HASHED_IN_SAMPLES = {".safetensors", ".bin"}


def is_pattern(revision: str | None) -> bool:
    return bool(set(revision or "") & set("*?["))


def one_line(error: BaseException) -> str:
    """An error on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:400]


def matching_revisions(model: str, pattern: str) -> list[str]:
    """The branches and tags that match, with the numbers in their names in numerical order.

    Without the hub, they are those that this machine's cache knows of.
    """
    import huggingface_hub

    try:
        refs = huggingface_hub.list_repo_refs(model)
    except Exception as error:
        if cached := [name for name in _cached_revisions(model) if fnmatchcase(name, pattern)]:
            log.warning(
                "the hub is out of reach, so only cached revisions match", model=model, found=len(cached)
            )
            return sorted(cached, key=_natural)
        raise AgentStopped(f"The revisions of {model} could not be listed. {one_line(error)}") from error
    names = sorted({ref.name for ref in (*refs.branches, *refs.tags)}, key=_natural)
    if matches := [name for name in names if fnmatchcase(name, pattern)]:
        return matches
    raise InputError(f"revision {pattern!r} matches nothing of {model}, which has: {listed(names)}.")


def _natural(name: str) -> tuple[list[str | int], str]:
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", name))], name


def resolve(model: str, revision: str | None, recorded: str | None) -> str:
    """A folder's fingerprint, or a hub model's commit: the `recorded` one if the run has begun."""
    import huggingface_hub as hub

    if Path(model).is_dir():
        return fingerprint(Path(model))
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model):
        raise InputError(f"model {model!r} is neither a folder nor a hub id such as 'owner/name'.")
    if recorded:
        return recorded
    if is_pattern(revision):
        raise AgentStopped(f"revision {revision!r} is a pattern, and has not been resolved.")
    try:
        # One request with no retries, which a gated model refuses too.
        url = hub.hf_hub_url(model, "config.json", revision=revision)
        return str(hub.get_hf_file_metadata(url, timeout=HUB_SECONDS).commit_hash)
    except Exception as error:
        cached = hub.try_to_load_from_cache(model, "config.json", revision=revision)
        if isinstance(cached, str):
            return Path(cached).parent.name
        advice = "a gated model needs its licence accepted and HF_TOKEN set."
        if commits := sorted(path.name for path in (_cache_folder(model) / "snapshots").glob("*")):
            advice += f" Without the hub, set revision to a commit that is cached here: {listed(commits, 3)}."
        raise AgentStopped(
            f"{model} could not be reached on the hub. Check its name and revision, and the network; "
            f"{advice} {one_line(error)}"
        ) from error


def remember_revision(model: str, revision: str | None, commit: str, replace: bool) -> None:
    """Note in the hub's cache which commit a branch or tag stands for, so that it is found offline.

    The hub's client does this for a download by name, but ours are by commit.
    """
    name = revision or "main"
    if Path(model).is_dir() or is_pattern(name) or commit.startswith(name):
        return
    reference = _cache_folder(model) / "refs" / name
    # A cache that a group shares may be read-only.
    with suppress(OSError):
        if not reference.exists() or (replace and reference.read_text() != commit):
            reference.parent.mkdir(parents=True, exist_ok=True)
            reference.write_text(commit)


def _cache_folder(model: str) -> Path:
    """The model's folder in the hub's cache, whose layout huggingface_hub documents."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE) / f"models--{model.replace('/', '--')}"


def _cached_revisions(model: str) -> list[str]:
    references = _cache_folder(model) / "refs"
    return [path.relative_to(references).as_posix() for path in references.rglob("*") if path.is_file()]


def fingerprint(folder: Path) -> str:
    """Hash the settings and the tokenizer whole, and each weight file at evenly spaced places."""
    if not (folder / "config.json").is_file():
        raise InputError(f"model {str(folder)!r} is a folder without a config.json.")
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if not path.is_file() or path.suffix not in _HASHED_WHOLE | _HASHED_IN_SAMPLES:
            continue
        size = path.stat().st_size
        digest.update(f"{path.name}\0{size}\0".encode())
        if path.suffix in _HASHED_WHOLE:
            digest.update(path.read_bytes())
            continue
        with path.open("rb") as file:
            for offset in range(0, size, max(size // SAMPLES, SAMPLE_BYTES)):
                file.seek(offset)
                digest.update(file.read(SAMPLE_BYTES))
    return f"folder-{digest.hexdigest()[:16]}"
