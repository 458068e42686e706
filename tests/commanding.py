"""Runs the real command line in this process, which is much quicker than starting one."""

import json

from typer.testing import CliRunner

from cli import app


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def data(*arguments):
    return json.loads(command(*arguments, "--json"))
