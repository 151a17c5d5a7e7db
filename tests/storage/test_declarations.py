"""What follows from declaring a setting or an experiment."""

import pytest

from muxdesk.protocol.settings.schema import describe_settings
from tests.support.patched_package import copy_package, run_with

EXPERIMENT = """
from muxdesk.base.records import record
from muxdesk.protocol.settings.declaring import Experiment, setting

@record
class RhymeSettings:
    lines: int = setting(2, "How many lines rhyme.", 2, 14, title="Lines")

EXPERIMENT = Experiment("Rhyme", "Answers in verse.", options=RhymeSettings)
"""
REGISTRATION = "    rhyme: bool = switch(rhyme.EXPERIMENT)\n"
USE = """
    from muxdesk.base.home import Home
    from muxdesk.protocol.settings.experiments.rhyme import RhymeSettings
    from muxdesk.storage.settings.file import SettingsFile
    from muxdesk.protocol.settings.schema import describe

    file = SettingsFile(Home.from_environment())
    file.set("experiments.rhyme", "on")
    print(file.set("rhyme.lines", "4").options(RhymeSettings))
    stored = dict(SettingsFile(Home.from_environment()).items())
    print(stored["experiments.rhyme"], stored["rhyme.lines"])
    for key in ("experiments.rhyme", "rhyme.lines"):
        row = describe(key).row
        print(row.title, row.page, row.under, sep=", ")
"""


def test_an_experiment_is_one_file_and_one_line(home, tmp_path):
    package = copy_package(tmp_path)
    experiments = package / "protocol/settings/experiments"
    (experiments / "rhyme.py").write_text(EXPERIMENT)
    table = experiments / "__init__.py"
    table.write_text(f"from . import rhyme\n{table.read_text()}{REGISTRATION}")
    assert run_with(package, USE).splitlines() == [
        "RhymeSettings(lines=4)",
        "True 4",
        "Rhyme, experiments, ",
        "Lines, experiments, experiments.rhyme",
    ]


@pytest.mark.parametrize("info", describe_settings(), ids=lambda info: info.key)
def test_a_setting_has_a_title_help_a_page_and_limits(info):
    assert info.row.title and info.row.page and info.shape.about.endswith(".")
    if info.shape.kind in ("integer", "number"):
        assert info.shape.low <= info.default <= info.shape.high
