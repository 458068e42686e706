"""Chooses the model that the settings ask for."""

from pathlib import Path

from providers.builtin import Builtin
from providers.chat import ChatModel, Unavailable
from providers.downloads import REPO, Tell, is_model_file
from providers.endpoints import Endpoint
from providers.server import Server
from settings import Settings
from stores.problem import Problem


def choose_models(settings: Settings, log: Path, tell: Tell) -> list[ChatModel]:
    """The first choice, then the fallback if there is one."""
    models = [_choose(settings, log, tell)]
    second = {"model": settings.fallback_model}
    if settings.fallback_base_url:
        second |= {"base_url": settings.fallback_base_url, "api_key": settings.fallback_api_key, "provider": "auto"}
    if settings.fallback_model or settings.fallback_base_url:
        models.append(_choose(settings.model_copy(update=second), log, tell))
    return models


def _choose(settings: Settings, log: Path, tell: Tell) -> ChatModel:
    model, provider = settings.model, settings.provider
    # llama.cpp's own server names its model after the file, so that alone does not overrule a configured server.
    if provider == "builtin" or (is_model_file(model) and not settings.base_url):
        return Builtin(model, settings, log, tell)
    if settings.base_url:
        return Server(Endpoint.parse(settings.base_url, settings.api_key), model, settings, provider)
    if provider == "openai":
        raise Problem("The provider is openai, but no server is named.", "Set OPENAI_BASE_URL.")
    ollama = Endpoint.of_ollama(settings.ollama_host)
    named = provider == "ollama" or settings.ollama_host or (model and not REPO.fullmatch(model))
    if named or _offers(ollama, model):
        return Server(ollama, model, settings, "ollama")
    return Builtin(model, settings, log, tell)


def _offers(ollama: Endpoint, model: str) -> bool:
    try:
        offered = ollama.ollama_chat_models()
    except Unavailable:
        return False
    return bool({model, f"{model}:latest"} & set(offered) if model else offered)
