"""docs/reference.md lists exactly the settings, commands, options and queues that there are."""

import re
from pathlib import Path

from typer.main import get_command

from polypdesk.app.cli import app
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.settings import PREFIX, Settings

REFERENCE = (Path(__file__).parents[2] / "docs/reference.md").read_text()


def rows(heading):
    section = REFERENCE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"^\| `(.+?)` \|(.*)$", section, re.M))


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def test_every_setting_is_documented():
    assert set(rows("Settings")) == {PREFIX + name.upper() for name in Settings.model_fields}


def test_every_queue_is_documented():
    assert set(rows("Queues")) == {kind.queue for kind in Kind}


def test_every_command_is_documented_with_its_options():
    documented = {
        re.match(r"[a-z ]+", usage)[0].strip(): set(re.findall(r"`(--[a-z-]+)`", rest))
        for usage, rest in rows("Commands").items()
    }
    actual = {}
    for name, command in commands(get_command(app)):
        # A switch that is on by default is listed by the form that turns it off.
        forms = [
            each.secondary_opts if each.default is True else each.opts + each.secondary_opts
            for each in command.params
        ]
        actual[name] = {form for each in forms for form in each if form.startswith("--")}
    assert documented == actual
