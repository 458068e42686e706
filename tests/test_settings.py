import pytest

from stores.config import load_config
from stores.problem import Problem
from tests.driving import mindloop, put


def test_a_flag_beats_the_environment_then_dotenv_then_config_toml(home, monkeypatch):
    put(home, "config.toml", 'model = "toml"')
    assert load_config(home).settings.model == "toml"
    home.dotenv.write_text("MODEL=dotenv")
    assert load_config(home).settings.model == "dotenv"
    monkeypatch.setenv("MODEL", "environment")
    assert load_config(home, {"model": None}).settings.model == "environment"
    assert load_config(home, {"model": "flag"}).settings.model == "flag"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_files_are_read_as_people_save_them(home, encoding):
    home.dotenv.write_bytes('export MODEL="café" # mine\r\nAGENT_THINKING = yes\r\nAGENT_SEED=\r\n'.encode(encoding))
    put(home, "config.toml", "temperature = 0.1 # café\r\n".encode(encoding))
    settings = load_config(home).settings
    assert (settings.model, settings.thinking, settings.seed, settings.temperature) == ("café", True, 0, 0.1)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.toml", "temprature = 1", "config.toml has an unknown setting, temprature. Did you mean temperature"),
        ("config.toml", "model = qwen", "config.toml is not valid TOML"),
        ("../.env", "AGENT_MAX_CYCLES=many", r"AGENT_MAX_CYCLES\) from .env is not valid"),
        ("../.env", "A=1\nwhat is this\n", "Line 2 of"),
    ],
)
def test_a_wrong_setting_is_named_with_its_file(home, name, text, message):
    put(home, name, text)
    with pytest.raises(Problem, match=message):
        load_config(home)


@pytest.mark.parametrize(
    ("url", "key"), [("https://elsewhere.example/v1", ""), ("http://localhost:4000", "my-own-key")]
)
def test_a_key_from_the_environment_never_goes_to_a_remote_server_that_dotenv_names(home, monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", "my-own-key")
    home.dotenv.write_text(f"OPENAI_BASE_URL={url}")
    assert load_config(home).settings.api_key == key


def test_config_hides_keys_and_suggests_a_misspelt_variable(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "fake-heron-7731")
    monkeypatch.setenv("AGENT_MAX_CYCLE", "3")
    done = mindloop("config")
    assert "api_key = '(set)'" in done.stdout and "fake-heron" not in done.stdout
    assert "Did you mean AGENT_MAX_CYCLES?" in done.stderr
