import random

import pytest

from muxdesk.system1.layout import Layout
from muxdesk.system1.ranker.ranking import rank
from muxdesk.system1.ranker.sieve import sift
from muxdesk.system1.rows import read_blocks
from tests.support.planted_logs import WORDS, planted_cases

# Another seed than the one that the trees were trained on.
CASES = {case.name: case for case in planted_cases(seed=1)}


def chosen(log, exit_code):
    layout = Layout(1, log.count(b"\n"))
    chunks = (log[at : at + 100_000] for at in range(0, len(log), 100_000))
    return layout.text(rank(read_blocks(chunks), exit_code).choose(6000, layout))


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_the_planted_fault_is_kept(case):
    text = chosen(case.log, case.exit_code)
    assert [line for line in case.must_keep if line not in text] == []


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("_clean")])
def test_a_clean_run_gets_little_more_than_its_summary(name):
    assert len(chosen(CASES[name].log, 0)) < 800


@pytest.mark.parametrize("exit_code", [0, None])
def test_a_failure_is_found_when_a_pipe_hid_the_exit_code(exit_code):
    case = CASES["gtest"]
    text = chosen(case.log, exit_code)
    assert all(line in text for line in case.must_keep)


def test_repeats_are_left_out():
    text = chosen(b"error: the socket is closed\n" * 5000, 1)
    assert 0 < text.count("error: the socket") < 15


def test_an_error_keeps_its_whole_block_far_from_either_end():
    chance = random.Random(0)
    lines = [" ".join(chance.choices(WORDS, k=6)) for _ in range(20_000)]
    block = [
        "error[E0308]: mismatched types",
        " --> src/main.rs:4:18",
        "  |",
        '4 |     let n: u32 = "7";',
        "  |            ---   ^^^ expected `u32`, found `&str`",
    ]
    lines[9000:9000] = block
    assert "\n".join(block) in chosen("\n".join(lines).encode(), 101)


def test_every_conflict_survives_and_gits_hints_need_not():
    lines = [f"Auto-merging app/{a}/{b}.py" for a in WORDS[:20] for b in WORDS[:20]]
    conflicts = [f"CONFLICT (content): Merge conflict in app/{word}.py" for word in WORDS[:25]]
    for place, conflict in enumerate(conflicts):
        lines.insert(place * 16, conflict)
    text = chosen("\n".join(lines).encode(), 1)
    assert all(conflict in text for conflict in conflicts)


def test_the_odd_record_is_cut_out_of_one_long_line():
    records = [f'{{"id":"node-{number}","state":"ready","disk":41}}' for number in range(3000)]
    records[913] = '{"id":"node-913","state":"cordoned","disk":41}'
    text = chosen(f"[{','.join(records)}]\n".encode(), 0)
    assert records[913] in text and len(text) < 2000


def test_a_bare_counter_before_a_failure_does_not_use_up_the_budget():
    text = chosen(b"".join(b"%d/5000\n" % n for n in range(5000)) + b"error: boom\n", 2)
    assert "error: boom" in text and len(text) < 2000


def test_binary_output_is_left_out_and_the_text_after_it_is_not():
    text = chosen(random.Random(0).randbytes(100_000) + b"\nerror: not a gzip file\n", 1)
    assert "error: not a gzip file" in text and len(text.encode()) < 500


def test_a_failed_steps_last_lines_are_weighed_in_any_words_before_a_long_clean_up():
    noise = [f"upload {a}/{b}: error count unknown ({a})" for a in WORDS for b in WORDS]
    ending = [f"shelf {n} holds {n + 1} crates" for n in range(12)]
    lines = [*noise, *ending, "step exited with 1", *noise]
    pool = sift(read_blocks(["\n".join(lines).encode()]), failed=True)
    assert set(ending) <= {row.text for row in pool.rows}
