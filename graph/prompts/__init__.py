"""Every word that the model is prompted with. A missing variable is an error."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_templates = Environment(
    loader=PackageLoader("graph", "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False}

note: Any = _templates.get_template("notes.jinja").module
"""The short notes, each a macro in notes.jinja."""


def render(name: str, /, **values: Any) -> str:
    return _templates.get_template(f"{name}.jinja").render(**values).strip()
