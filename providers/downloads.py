"""Turns a model's name into a GGUF file on this machine, downloading it once."""

import re
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from stores.problem import Problem
from stores.words import clip

DEFAULT_REPO, DEFAULT_FILE = "Qwen/Qwen3-4B-GGUF", "Qwen3-4B-Q4_K_M.gguf"
STAND_IN = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CONVERTIBLE = re.compile(r"HuggingFaceTB/SmolLM2-[\w.]+-Instruct")
REPO = re.compile(r"(?P<repo>[\w.-]+/[\w.-]+)(?::(?P<quantisation>\w+))?")
Tell = Callable[[str], None]


def cache_folder() -> Path:
    return user_cache_path("mindloop", ensure_exists=True)


def is_model_file(name: str) -> bool:
    return name.lower().endswith(".gguf")


def find_model(name: str, tell: Tell) -> Path:
    """`name` is a GGUF file, a Hugging Face repo with an optional :QUANTISATION, or empty for the default."""
    if is_model_file(name):
        if not (file := Path(name).expanduser()).is_file():
            raise Problem(f"There is no model file {file}.", "Check --model.")
        return file.absolute()
    if not name:
        try:
            return fetch(DEFAULT_REPO, DEFAULT_FILE)
        except Problem:
            tell(f"{DEFAULT_REPO} cannot be downloaded, so the smaller {STAND_IN} is used.")
            name = STAND_IN
    if not (match := REPO.fullmatch(name)):
        fix = "The built-in server takes a .gguf file, or a Hugging Face repo such as Qwen/Qwen3-4B-GGUF."
        raise Problem(f"There is no model {name}.", fix)
    file = cache_folder() / f"{re.sub('[/:]', '--', name)}.gguf"
    with FileLock(f"{file}.lock"):
        if not file.exists():
            draft = file.with_suffix(".part")
            draft.unlink(missing_ok=True)
            if CONVERTIBLE.fullmatch(name):
                _convert(name, draft, tell)
            else:
                draft.symlink_to(fetch(match["repo"], _choose(match["repo"], match["quantisation"])))
            draft.replace(file)
    return file


def _convert(repo: str, out: Path, tell: Tell) -> None:
    from providers.conversion import SOURCE_FILES, convert

    tell(f"Downloading {repo} and converting it to GGUF. This happens once.")
    convert({name: fetch(repo, name) for name in SOURCE_FILES}, out)


def _choose(repo: str, quantisation: str | None) -> str:
    from huggingface_hub import list_repo_files

    try:
        files = list_repo_files(repo)
    except Exception as error:  # the hub's client raises many kinds
        raise _no_download(repo, error) from None
    whole = [name for name in files if is_model_file(name) and not re.search(r"mmproj|-of-\d+", name)]
    for wanted in [quantisation] if quantisation else ["Q4_K_M", "Q8_0", ""]:
        if matching := [name for name in whole if wanted.lower() in name.lower()]:
            return min(matching, key=len)
    fix = "Name a repo that has one (their names usually end in -GGUF), or a .gguf file."
    raise Problem(f"{repo} has no single {quantisation or 'GGUF'} file.", fix)


def fetch(repo: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repo, name)
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(repo, name))
    except Exception as error:
        raise _no_download(repo, error) from None


def _no_download(repo: str, error: Exception) -> Problem:
    fix = "Check the name and the network, or pass a .gguf file to --model."
    return Problem(f"{repo} cannot be downloaded ({clip(str(error), 120)}).", fix)
