"""Which files a model's name and revision stand for."""

import hashlib
import re
from fnmatch import fnmatchcase
from pathlib import Path

from agents.errors import AgentStopped
from domains import InputError
from domains.errors import listed

HUB_SECONDS = 10
SAMPLES, SAMPLE_BYTES = 256, 4096
_WHOLE = {".json", ".jinja", ".txt", ".model"}
_SAMPLED = {".safetensors", ".bin"}


def is_pattern(revision: str | None) -> bool:
    return bool(set(revision or "") & set("*?["))


def brief(error: BaseException) -> str:
    """An error on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:400]


def matching_revisions(model: str, pattern: str) -> list[str]:
    """The branches and tags that match, with the numbers in their names in numerical order."""
    import huggingface_hub

    try:
        refs = huggingface_hub.list_repo_refs(model)
    except Exception as error:
        raise AgentStopped(f"The revisions of {model} could not be listed. {brief(error)}") from error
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
        return _fingerprint(Path(model))
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model):
        raise InputError(f"model {model!r} is neither a folder nor a hub id such as 'owner/name'.")
    if recorded:
        return recorded
    try:
        # One request with no retries, which a gated model refuses too.
        url = hub.hf_hub_url(model, "config.json", revision=revision)
        return str(hub.get_hf_file_metadata(url, timeout=HUB_SECONDS).commit_hash)
    except Exception as error:
        cached = hub.try_to_load_from_cache(model, "config.json", revision=revision)
        if isinstance(cached, str):
            return Path(cached).parent.name
        raise AgentStopped(
            f"{model} could not be reached on the hub. Check its name and revision, and the network; "
            f"a gated model needs its licence accepted and HF_TOKEN set. {brief(error)}"
        ) from error


def _fingerprint(folder: Path) -> str:
    """Hash the settings and the tokenizer whole, and each weight file at evenly spaced places."""
    if not (folder / "config.json").is_file():
        raise InputError(f"model {str(folder)!r} is a folder without a config.json.")
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if not path.is_file() or path.suffix not in _WHOLE | _SAMPLED:
            continue
        size = path.stat().st_size
        digest.update(f"{path.name}\0{size}\0".encode())
        if path.suffix in _WHOLE:
            digest.update(path.read_bytes())
            continue
        with path.open("rb") as file:
            for offset in range(0, size, max(size // SAMPLES, SAMPLE_BYTES)):
                file.seek(offset)
                digest.update(file.read(SAMPLE_BYTES))
    return f"folder-{digest.hexdigest()[:16]}"
