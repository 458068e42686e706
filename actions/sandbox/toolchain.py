"""The programs that a command may use, read-only. Nothing that the agent can write adds to them."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/run/current-system/sw", "/opt/homebrew",
    "/home/linuxbrew/.linuxbrew", "/System/Library", "/Library/Developer", "/Library/Frameworks",
)  # fmt: skip
IN_ETC = (
    "alternatives", "ld.so.*", "passwd", "group", "nsswitch.conf", "hosts", "resolv.conf", "localtime", "os-release",
    "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "ca-certificates", "mime.types",
    "services", "protocols", "fonts", "python3*", "java*",
)  # fmt: skip
MANAGERS = {
    "PYENV_ROOT": ".pyenv",
    "NVM_DIR": ".nvm",
    "RUSTUP_HOME": ".rustup",
    "ASDF_DATA_DIR": ".asdf",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
}
PERSONAL = (".cargo/bin", ".local/bin/uv", ".local/bin/uvx", ".local/share/mise/installs")
USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


def is_environment(folder: Path | str) -> bool:
    return os.path.isfile(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")


def toolchain() -> list[str]:
    """The system's folders, version managers, and the environments on the person's PATH."""
    user = Path.home()
    places = [*map(Path, SYSTEM), *(path for name in IN_ETC for path in Path("/etc").glob(name))]
    places += [*_managers().values(), *(user / name for name in PERSONAL), Path(sys.base_prefix)]
    places += [folder.parent for folder in _search_path() if is_environment(folder.parent)]
    return [str(path) for path in places if os.path.exists(path) and not user.is_relative_to(path)]


def environment(folder: Path, visible: Iterable[str]) -> dict[str, str]:
    """What leads a command to those programs, and first to the project's own."""
    venvs = [folder / name for name in (".venv", "venv", "env", ".env") if is_environment(folder / name)][:1]
    own = [*(venv / "bin" for venv in venvs), folder / "node_modules/.bin"]
    tops = list(map(Path, visible))
    known = [place for place in _search_path() if any(place.is_relative_to(top) or top.parent == place for top in tops)]
    path = dict.fromkeys(str(place) for place in [*own, *known, *map(Path, USUAL_PATH)] if os.path.isdir(place))
    managers = {name: str(place) for name, place in _managers().items() if os.path.isdir(place)}
    return {"PATH": os.pathsep.join(path), **managers, **({"VIRTUAL_ENV": str(venvs[0])} if venvs else {})}


def _managers() -> dict[str, Path]:
    return {name: Path(os.environ.get(name) or Path.home() / usual).absolute() for name, usual in MANAGERS.items()}


def _search_path() -> list[Path]:
    return [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
