"""Things that must stay in step."""

import importlib
import json
import subprocess
import sys

import pytest

from app import resources
from app.api import page
from app.errors import UserError
from app.models import messages
from app.settings import load_settings
from app.topology import STAGES
from scripts import generate_deployment, generate_page_types
from tests.support.pipeline import ROOT


def test_the_models_are_those_that_the_schemas_generate():
    generated = subprocess.run(
        [sys.executable, ROOT / "scripts" / "generate_models.py"], capture_output=True, text=True, check=True
    )

    assert generated.stdout == (ROOT / messages.__file__).read_text(), "Run `make models`."


def test_the_pages_types_are_those_of_the_api():
    assert (page.FOLDER / "answers.d.ts").read_text() == generate_page_types.generate(), "Run `make models`."


def test_the_chart_and_the_compose_file_have_the_stages_of_the_table():
    assert all(path.read_text() == text for path, text in generate_deployment.generate().items()), "Run `make models`."


@pytest.mark.parametrize("name", STAGES)
def test_each_stage_of_the_table_has_its_module(name):
    module = importlib.import_module(f"app.agents.{name.replace('-', '_')}.stage")

    assert module.stage(load_settings()).name == name


def test_every_record_and_field_is_documented():
    for path in resources.SCHEMAS.glob("*.avsc"):
        schema = json.loads(path.read_text())
        assert all(part.get("doc") for part in (schema, *schema["fields"])), path.name


def test_a_test_that_asks_for_monkeypatch_is_refused(tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it(monkeypatch): pass\n")

    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.conftest", tmp_path], cwd=ROOT, capture_output=True, text=True
    )

    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "not monkeypatch" in done.stderr


def test_the_environment_outranks_the_users_file_which_outranks_the_defaults(tmp_path):
    (file := tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbf[fetch]\r\nconcurrency = 7\r\ndecoders = 5\r\n")
    env = {
        "SAIDWHEN_CONFIG": file,
        "SAIDWHEN_FETCH__DECODERS": "9",
        "SAIDWHEN_FETCH__ALLOW_HOSTS": "a.example, 127.0.0.1:81,",
    }
    env["SAIDWHEN_DETECT_LANGUAGE__ALLOWED"] = "EN-gb,de"
    script = "from app.settings import load_settings; print(load_settings().model_dump_json())"

    settings = json.loads(
        subprocess.run([sys.executable, "-c", script], env=env, cwd=ROOT, capture_output=True, check=True).stdout
    )

    fetch = settings["fetch"]
    assert (fetch["concurrency"], fetch["decoders"], fetch["max_media_mb"]) == (7, 9, 4096)
    assert (fetch["allow_hosts"], settings["detect_language"]["allowed"]) == (
        ["a.example", "127.0.0.1:81"],
        ["en", "de"],
    )


def test_a_wrong_setting_is_named_without_repeating_its_value():
    with pytest.raises(UserError, match=r"api\.admin_keys") as refusal:
        load_settings(api={"admin_keys": "hunter2"})

    assert "hunter2" not in str(refusal.value)
