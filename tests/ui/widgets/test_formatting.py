from pathlib import Path

import pytest

from muxdesk.base import amounts
from muxdesk.base.labels import format_path
from muxdesk.ui.widgets import formatting


@pytest.mark.parametrize(
    ("name", "arguments", "shown"),
    [
        ("count", (1, "line"), "1 line"),
        ("count", (4120, "line"), "4,120 lines"),
        ("tokens", (999,), "999"),
        ("tokens", (12_340,), "12.3k"),
        ("tokens", (200_000,), "200k"),
        ("tokens", (999_900,), "1M"),
        ("tokens", (-1500,), "-1.5k"),
        ("bytes", (0,), "0 B"),
        ("bytes", (6 * 1024,), "6 KB"),
        ("bytes", (2 * 1024**3,), "2 GB"),
        ("duration", (0.0421,), "42 ms"),
        ("duration", (0.9999,), "1.0 s"),
        ("duration", (59.7,), "1 min 0 s"),
        ("duration", (3720,), "1 h 2 min"),
        ("cost", (None,), "unknown"),
        ("cost", (0.0,), "$0.00"),
        ("cost", (0.00001,), "<$0.0001"),
        ("cost", (0.0125,), "$0.0125"),
        ("age", (1000, 990), "now"),
        ("age", (0, 7300), "2h"),
    ],
)
def test_figures_read_well(name, arguments, shown):
    module = amounts if name in ("cost", "count", "tokens") else formatting
    assert getattr(module, f"format_{name}")(*arguments) == shown


def test_only_paths_inside_the_home_get_a_tilde():
    assert format_path(Path.home() / "code") == "~/code"
    assert format_path(f"{Path.home()}-other") == f"{Path.home()}-other"
