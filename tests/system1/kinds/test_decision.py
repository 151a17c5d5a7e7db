"""What the model gets of each kind of output, with the default settings."""

import inspect
import json
import random
import re
import string
import textwrap

import pytest

from muxdesk.protocol.settings.experiments import ExperimentSettings
from muxdesk.storage.settings import Settings
from tests.support.filtering import filtered
from tests.support.planted_logs import WORDS

KIB = 1024
CHANCE = random.Random(0)
PAIRS = [(n, WORDS[n % 60], WORDS[n * 7 % 59]) for n in range(3000)]


def lines(template, count=300):
    return [template.format(n=n, a=a, b=b, s=n % 60) for n, a, b in PAIRS[:count]]


def diff(files, changed):
    return [
        line
        for n, a, _ in PAIRS[:files]
        for line in (
            f"diff --git a/src/{a}{n}.py b/src/{a}{n}.py",
            f"--- a/src/{a}{n}.py",
            f"+++ b/src/{a}{n}.py",
            "@@ -1,2 +1,9 @@",
            "-raise Error",
            *lines("+    {a} = {b}({n})", changed),
        )
    ]


def findings(count, messages="Name `{a}` is not used by {b}"):
    return [
        line
        for n, a, b in PAIRS[:count]
        for line in (
            f"F8{n % 4}1 {messages.format(a=a, b=b)}",
            f"  --> src/{a}.py:{n + 1}:5",
            "   |",
            f"{n + 1} |     {a} = compute_{b}(first_argument, second_argument, third_argument)",
            "   |     ^^^^",
            "",
        )
    ] + [f"Found {count} errors."]


RECORDS = [{"id": n, "state": "failed", "note": f"error in {a}"} for n, a, _ in PAIRS[:300]]
PASSES = lines("tests/test_{a}.py::test_{b}_{n} PASSED", 400)
WANTED = {
    "one line of JSON": [json.dumps(RECORDS)],
    "indented JSON": json.dumps(RECORDS, indent=2).split("\n"),
    "JSON lines": [json.dumps(record) for record in RECORDS],
    "rows with times and levels": lines("{n},2031-03-04 10:{s:02}:00,ERROR,{a} is full"),
    "a table": lines("{n:>5}  {a:<12}  {b:<12}  Running"),
    "sentences": lines("order {n} of {a} went to {b} and failed"),
    "source": inspect.getsource(textwrap).split("\n"),
    "a diff": diff(20, 20),
    "names": lines("src/{a}/{b}/test_{n}.py", 600),
    "findings": findings(150),
}
NOISE = {
    "logging": lines("2031-03-04 10:{s:02}:00,120 INFO served {a} in {n} ms"),
    "JSON logging": lines('{{"level":"info","msg":"served {a}","ms":{n}}}'),
    "requests": lines('10.0.0.1 - - [04/Mar/2031:10:00:{s:02}] "GET /{a} HTTP/1.1" 200 {n}'),
    "passing tests": PASSES,
    "a counter": lines("[{n}/300] {a} {b} {a} {b}"),
    "chores": lines("Downloading {a}-{b} 1.{n}"),
    "few words": [" ".join(CHANCE.choices(WORDS, k=9)) for _ in range(200)],
    "bare letters": ["".join(CHANCE.choices(string.ascii_lowercase, k=200)) for _ in range(70)],
}


@pytest.mark.parametrize("local_filter", [True, False])
@pytest.mark.parametrize("name", WANTED)
def test_what_is_not_noise_arrives_whole_from_any_program(output_of, name, local_filter):
    settings = Settings(experiments=ExperimentSettings(local_filter=local_filter))
    result = filtered(output_of(WANTED[name], "python show.py", 0), settings)
    assert result.text == "\n".join(WANTED[name]) and len(result.text) > 6 * KIB
    assert result.record.kind != "noise"


@pytest.mark.parametrize("name", ["indented JSON", "a table", "a diff", "findings"])
def test_a_failing_exit_code_does_not_make_data_noise(output_of, name):
    assert not filtered(output_of(WANTED[name], "./compare", 1)).is_cut


@pytest.mark.parametrize("name", NOISE)
def test_noise_is_told_by_its_content(output_of, name):
    result = filtered(output_of(NOISE[name], "python work.py", 0))
    assert (result.record.kind, result.record.method) == ("noise", "ranker")
    assert result.record.reason.startswith("Treated as a log because much of it is ")


@pytest.mark.parametrize("filling", ["{n:>6}  {a:<12}  {b:<12}  kept", "{a}.c:{n}:1: warning: {b}"])
def test_a_long_failed_script_is_noise_whatever_fills_it(output_of, filling):
    log = [*lines(filling, 3000), "fatal: no space left", *lines(filling, 3000)]
    result = filtered(output_of(log, "./release.sh", 1))
    assert result.record.kind == "noise" and "fatal: no space left" in result.text


def test_a_tools_name_is_not_read_as_a_command(output_of):
    output = output_of(WANTED["sentences"], "mcp__ci__get_build {}", None, is_script=False)
    assert not filtered(output).is_cut


@pytest.mark.parametrize("command", ["pytest -v; git diff", "./check.sh"])
def test_each_stretch_of_a_mix_gets_its_own_treatment(output_of, command):
    result = filtered(output_of([*PASSES, "400 passed in 1s", *diff(20, 30)], command, 0))
    assert "\n".join(["400 passed in 1s", *diff(20, 30)]) in result.text
    assert result.record.kind == "mixed" and result.text.count("PASSED") < 20


@pytest.mark.parametrize(
    ("command", "name"), [("python report.py; pytest -v", "sentences"), ("./check.sh", "a diff")]
)
def test_a_failed_run_does_not_cost_the_results_beside_it(output_of, command, name):
    log = [*WANTED[name], "Tests", *PASSES, "FAILED test_a.py::test_b", "1 failed in 1s"]
    text = filtered(output_of(log, command, 1)).text
    assert "\n".join(WANTED[name]) in text and "FAILED test_a" in text
    assert text.count("PASSED") < 20


def test_a_list_of_tests_is_no_run_of_them(output_of):
    assert not filtered(output_of(lines("Test{a}Handles{b}{n}", 400), "go test -list .", 0)).is_cut


def test_a_read_after_a_huge_run_comes_without_that_run(output_of):
    settings = lines("{a}_{b}: {n}", 40)
    text = filtered(output_of([*PASSES * 60, *settings], "pytest -v; cat a.yaml", 0)).text
    assert "\n".join(settings) in text and len(text) < 6 * KIB


@pytest.mark.parametrize(("command", "code"), [("python test_idea.py", 0), ("shellcheck a.sh", 1)])
def test_a_scripts_name_or_an_unknown_form_of_findings_is_no_evidence(output_of, command, code):
    assert not filtered(output_of(lines("In {a} line {n}: error: {b}"), command, code)).is_cut


def test_a_diff_after_too_many_failures_still_arrives(output_of):
    failures = lines("E   assert {a} == {b}, case {n} of the many that went wrong", 2000)
    result = filtered(output_of([*failures, "2000 failed in 1s", *diff(20, 30)], "tox; git diff"))
    assert "\n".join(diff(20, 30)) in result.text and "2000 failed" in result.text


@pytest.mark.parametrize("command", ["cat a.txt; date", "./version && cat a.txt", "ls; cat a.txt"])
def test_a_small_command_beside_a_read_does_not_lower_its_limit(output_of, command):
    assert not filtered(output_of(PASSES, command, 0)).is_cut


def test_logging_that_was_asked_for_stays_whole_beside_a_run(output_of):
    log = [*NOISE["logging"], *PASSES]
    text = filtered(output_of(log, "tail -300 app.log; pytest -v", 0)).text
    assert "\n".join(NOISE["logging"]) in text and text.count("PASSED") < 20


def test_full_skips_the_filter_within_the_limit(output_of):
    assert not filtered(output_of(PASSES, "pytest", full=True)).is_cut
    assert 47 * KIB < len(filtered(output_of(PASSES * 5, "pytest", full=True)).text) <= 48 * KIB


def test_large_data_gives_both_ends_its_size_and_the_call_for_the_rest(output_of):
    rows = lines("{n},{a},{b},some more columns", 3000)
    output = output_of(rows, "sqlite3 shop.db 'select * from t'", 0)
    result = filtered(output)
    (first, head_end), (tail_start, last) = result.record.kept
    assert (first, last) == (1, 3000) and 47 * KIB < len(result.text) <= 48 * KIB
    call = f'read_log(log_id="log_1", start_line={head_end + 1}, end_line={tail_start - 1})'
    assert f"has {output.path.stat().st_size} bytes. For the rest: {call}" in result.text


def test_a_large_diff_and_a_large_search_list_every_file(output_of):
    text = filtered(output_of(diff(60, 100), "gh pr diff 7", 0)).text
    for n, a, _ in PAIRS[:60]:
        assert f"\nsrc/{a}{n}.py +100 -1, from line {105 * n + 1}\n" in text
    matches = lines("src/{a}.py:{n}:    return {b}\nsrc/{a}.py-{n}-    # a: b", 3000)
    text = filtered(output_of(matches, "rg -n -A1 return", 0)).text
    assert all(f"\nsrc/{word}.py 50\n" in text for word in WORDS[:60])


def test_a_huge_line_of_json_shows_its_shape_and_where_to_read_on(output_of):
    items = [{"id": n, "state": "stuck" if n == 900 else "open"} for n in range(3000)]
    line = json.dumps({"items": items, "next": None})
    text = filtered(output_of(["HTTP/1.1 200 OK", line], "curl -si localhost/items", 0)).text
    assert "\nHTTP/1.1 200 OK\n" in text and len(text) <= 6.1 * KIB
    assert ".items: 3000 items\n.items[].id: 3000 different" in text
    assert '.items[].state: "open" ×2999, "stuck" ×1\n.next: null' in text
    offset = int(re.search(r"start_line=2, end_line=2, offset=(\d+)", text)[1])
    assert f"\n{line[:offset]}[…]" in text and line[-100:] in text


@pytest.mark.parametrize(
    ("count", "loss"),
    [(500, "no quoted source"), (780, "one line each"), (1200, "each message once")],
)
def test_too_many_findings_lose_detail_before_any_loses_its_place(output_of, count, loss):
    report = findings(count, "Name `{a}` is not used by anyone")
    text = filtered(output_of(report, "ruff check")).text
    assert text.startswith(f"[{count} findings, with {loss}") and len(text) <= 48 * KIB
    assert all(f"src/{a}.py:{n + 1}:5" in text for n, a, _ in PAIRS[:count])
    assert f"Found {count} errors." in text and "compute_" not in text


def test_the_last_resort_counts_findings_by_rule_and_file(output_of):
    text = filtered(output_of(findings(3000), "ruff check")).text
    assert all(f"750 of F8{n}1, first src/" in text for n in range(4))
    assert all(f"\n50 in src/{word}.py\n" in text for word in WORDS[:60])


def test_one_error_among_many_warnings_is_named_first(output_of):
    report = lines("src/{a}.c:{n}:1: warning: unused variable '{b}' [-Wunused]", 200)
    report[150] = error = "src/pay.c:9:2: error: unknown type name 'money'"
    text = filtered(output_of(report, "gcc -c src/*.c")).text
    assert error in text[:200] and text.endswith("\n".join(report))
    assert filtered(output_of(report, "make")).record.kind == "noise"
