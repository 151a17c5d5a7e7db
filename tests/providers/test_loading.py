import gc
import sys

from muxdesk.providers.loading import load


async def test_no_later_collection_visits_what_an_import_has_made(tmp_path, monkeypatch):
    (tmp_path / "heavy_library.py").write_text("kept = [[] for _ in range(1000)]\n")
    monkeypatch.syspath_prepend(tmp_path)
    await load("heavy_library")
    library = sys.modules.pop("heavy_library")
    assert all(each is not library.kept for each in gc.get_objects())
