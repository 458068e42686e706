"""persona.toml: the agent's own account of itself. It is data, and never outranks the safety principles."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from stores.config import read_toml
from stores.problem import Problem


class Persona(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    identity: str = ""
    system_prompt: str = ""
    chat_prompt: str = ""
    extra_prompt: str = ""
    feature_notes: str = ""
    default_self_summary: str = ""
    default_self_model: str = ""
    seed_facts: list[str] = []


def read_persona(path: Path) -> Persona:
    try:
        return Persona(**read_toml(path))
    except ValidationError as error:
        first = error.errors()[0]
        fix = f"Its keys are {', '.join(Persona.model_fields)}."
        raise Problem(f"{path.name} is not valid at {first['loc'][0]}: {first['msg']}.", fix) from None
