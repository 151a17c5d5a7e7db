"""docs/reference.md against the real commands, events and settings."""

import argparse
import re
from pathlib import Path

import pytest

from muxdesk.cli.dispatch import load_command
from muxdesk.cli.main import COMMANDS
from muxdesk.cli.reporters import event_type
from muxdesk.conversation import events
from muxdesk.protocol.settings.schema import root_shape
from muxdesk.storage.exchange import json_import
from muxdesk.storage.settings.file import SettingsFile
from tests.support.reference import with_current_keys

REFERENCE = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")


def section(heading):
    return re.split(r"\n##+ ", REFERENCE.split(f"# {heading}\n")[1])[0]


def rows(heading):
    lines = [line for line in section(heading).splitlines() if line.startswith("| `")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def first_column(heading):
    return {name for row in rows(heading) for name in re.findall("`(.+?)`", row[0])}


def test_the_commands_are_the_real_ones():
    assert re.findall(r"^### `muxdesk (\w+)`", REFERENCE, re.MULTILINE) == list(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_synopsis_and_flags_are_the_real_ones(name):
    parser = argparse.ArgumentParser(f"muxdesk {name}", add_help=False)
    load_command(name).add_arguments(parser)
    usage = parser.format_usage().split()[1:]
    text = section(f"`muxdesk {name}`")
    assert text.split("```")[1].split() == usage
    assert set(re.findall(r"`(--[\w-]+)", text)) == set(re.findall(r"--[\w-]+", " ".join(usage)))


def test_the_event_types_are_the_real_ones():
    kinds = [*events.Event.__subclasses__(), *events.SessionEvent.__subclasses__()]
    # The protocol's own, such as a terminal's frames, arise only for a window.
    kinds = [each for each in kinds if each.__module__ == events.__name__]
    assert first_column("Events") == set(map(event_type, kinds)) - {"session_event"}


def test_every_setting_is_listed_with_its_default_and_limits():
    assert with_current_keys(REFERENCE) == REFERENCE, "Run: python -m tests.support.reference"


def test_the_tables_of_providers_servers_and_rules_are_complete():
    assert first_column("Tables") == {
        f"{name}{'.NAME' if shape.kind == 'map' else '[]'}.{field}"
        for name, shape in root_shape().fields.items()
        if shape.item
        for field in shape.item.fields
    }


def test_the_example_file_is_valid(home):
    home.settings_file.write_text(REFERENCE.split("```toml")[1].split("```")[0])
    file = SettingsFile(home)
    assert file.notices == [] and file.current.providers and file.current.rules


def test_the_import_limits_are_the_real_ones():
    limits = [value for name, value in vars(json_import).items() if name.startswith("MAX_")]
    stated = re.findall(r"\| ([\d,]+) \|", section("`muxdesk import`"))
    assert stated == [f"{limit:,}" for limit in limits]
