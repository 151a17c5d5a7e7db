import json

from tests.support.filtering import filtered


def test_json_too_large_to_parse_shows_the_shape_of_its_start(output_of):
    line = json.dumps({"items": [{"id": n, "note": "é" * 200} for n in range(4000)]})
    text = filtered(output_of([line], "curl -s localhost/items", 0)).text
    assert text.startswith("[Shape of the JSON, from its first MiB:]\n.items: ")
    assert "\n.items[].id: " in text and len(text.encode()) <= 6 * 1024


def test_many_json_values_are_not_described_by_the_first(output_of):
    lines = [json.dumps({"id": n, "note": "x" * 1000}) for n in range(4500)]
    assert "Shape" not in filtered(output_of(lines, "cat items.jsonl", 0)).text


def test_a_search_by_absolute_path_still_lists_every_file(output_of):
    root = "/home/someone/projects/company/product/packages"
    matches = [f"{root}/part{n % 9}/file{n}.py:{k}:import os" for n in range(900) for k in (1, 2)]
    text = filtered(output_of(matches, f"grep -rn import {root}", 0)).text
    assert text.startswith(f"[Matches by file, under {root}:]")
    assert all(f"\npart{n % 9}/file{n}.py 2\n" in text for n in range(900))
