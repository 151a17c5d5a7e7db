import pytest

from tests.support.filtering import filtered
from tests.support.planted_logs import WORDS

FAILURES = {
    "pytest": "______ test_{n} ______\n\n    def test_{n}():\n{steps}\n>       assert a\nE       assert {n}\n\nt.py:9: AssertionError",  # noqa: E501
    "unittest": "FAIL: test_{n} (t.T.test_{n})\n----------\nTraceback (most recent call last):\n{steps}\nAssertionError: {n}",  # noqa: E501
    "jest": "  ● cart › adds {n}\n\n    Expected: {n}\n    Received: 0\n\n{steps}",
    "go": "--- FAIL: TestCart{n} (0.00s)\n{steps}\n    cart_test.go:9: got {n}",
    "cargo": "---- cart::adds_{n} stdout ----\n{steps}\nthread 'a' panicked at src/a.rs:{n}:1",
}


def routine(count):
    return [f"check {WORDS[n % 60]} number {n} ... ok" for n in range(count)]


@pytest.mark.parametrize("template", FAILURES.values(), ids=list(FAILURES))
def test_the_first_of_many_failures_stays_whole(output_of, template):
    steps = "\n".join(f"        {word} = load(shelf)" for word in WORDS[:30])
    failures = [template.format(n=n, steps=steps) for n in range(358)]
    assert failures[0] in filtered(output_of([*routine(2000), *failures], "make test")).text


def test_every_closing_tally_stays(output_of):
    tallies = [f"test result: ok. {n + 5} passed; 0 failed; 0 ignored" for n in range(12)]
    text = filtered(output_of([line for each in tallies for line in (*routine(900), each)])).text
    assert all(tally in text for tally in tallies)


def test_the_lines_before_a_traceback_stay(output_of):
    crash = ["Traceback (most recent call last):", '  File "a.py", line 4', "KeyError: 'tax'"]
    log = [*routine(3000), *crash, *routine(3000)]
    assert "\n".join(log[2997:3003]) in filtered(output_of(log)).text


@pytest.mark.parametrize("command", ["make test", "cat a.txt"])
def test_lines_with_the_callers_terms_stay(output_of, command):
    output = output_of(routine(9000), command, 0, looking_for='the check of "Number 4711"')
    assert "number 4711 ... ok" in filtered(output).text
    assert "number 4711 ... ok" not in filtered(output_of(routine(9000), command, 0)).text
