from hypothesis import given
from hypothesis import strategies as st

from muxdesk.system1.excerpt import shorten


def test_the_error_the_exit_code_and_the_log_id_stay():
    lines = [f"compiled unit {number}" for number in range(400)]
    lines[200] = "pay.c:9:2: error: unknown type name 'money'"
    short = shorten("\n".join(["Exit code: 2", *lines, "[Full log log_1]"]), 400)
    assert short.startswith("Exit code: 2\n") and short.endswith("\n[Full log log_1]")
    assert lines[200] in short
    # These would be the excerpt's line numbers, and a model would take them for the log's.
    assert "omitted" not in short


@given(st.text("ab日\n\r ", max_size=40), st.integers(1, 90), st.integers(0, 600))
def test_an_excerpt_is_never_longer_than_asked_and_short_text_is_untouched(part, times, most):
    text = part * times
    short = shorten(text, most)
    assert short == text if len(text) <= most else len(short) <= most


def test_a_warning_and_the_count_of_an_earlier_cut_stay():
    lines = [f"10:00:00 INFO order {number} reconciled" for number in range(400)]
    lines[200] = "10:00:00 WARNING order 200: paid 10, expected 5"
    earlier = "[90 more like: INFO sent #]"
    short = shorten("\n".join([*lines, earlier, "[Full log log_1]"]), 1200)
    assert lines[200] in short and earlier in short
    assert f"[{399 - short.count('00 INFO order')} more like: INFO order # reconciled]" in short
