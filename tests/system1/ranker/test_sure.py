import pytest

from muxdesk.system1.ranker.evidence import Evidence
from muxdesk.system1.ranker.ranking import sure_errors
from muxdesk.system1.ranker.sieve import sift
from muxdesk.system1.rows import read_blocks

COMPILER = "pay.c:9:2: error: unknown type name 'money'"
THROWN = "TypeError: total is not a function"
PASSED = "Tests: 126 passed, 126 total"


def sure(lines, exit_code):
    pool = sift(read_blocks(["\n".join(lines).encode()]), failed=bool(exit_code))
    return [lines[at] for at in sure_errors(Evidence(pool, exit_code))]


@pytest.mark.parametrize(
    "line",
    [
        COMPILER,
        THROWN,
        "src/a.ts(9,3): error TS2345: no overload fits",
        "error[E0382]: borrow of moved value",
        "fatal: not a git repository",
        "make: *** [Makefile:4: all] Error 2",
        "pay.c:(.text+0x59): undefined reference to `total'",
        "run.sh: line 3: cargo: command not found",
        "--- FAIL: TestSplit (0.00s)",
    ],
)
def test_a_line_that_proves_a_failure_needs_no_exit_code(line):
    assert sure(["building", line, "done"], 0) == [line]


@pytest.mark.parametrize(
    "line",
    [
        "ERROR metrics push failed, will retry",
        "Mar 04 09:00:01 host sync[7]: TimeoutError: will retry",
        '{"level":"error","msg":"cache miss"}',
    ],
)
def test_a_logged_error_counts_only_if_the_command_failed(line):
    assert sure(["serving", line], None) == []
    assert sure(["serving", line], 1) == [line]


def test_a_suite_that_passed_excuses_what_it_threw_but_no_compiler():
    assert sure([COMPILER, THROWN, PASSED], 0) == [COMPILER]
    assert sure([PASSED, THROWN], 0) == [THROWN]
    assert THROWN in sure([THROWN, "Tests: 1 failed, 125 passed"], 0)


def test_underlined_source_is_no_error_whatever_it_says():
    assert sure(["a.rb:5:3: C: Use a guard clause", '  log("FATAL")', "  ^^^"], 1) == []
