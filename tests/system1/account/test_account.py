"""What a result says of the lines that it leaves out, and which it never leaves out."""

import json
import random
import re

import pytest

from muxdesk.conversation.omissions import pattern_of
from muxdesk.protocol.settings.experiments import ExperimentSettings
from muxdesk.storage.settings import Settings
from muxdesk.system1.account import census
from tests.support.filtering import filtered, lines_accounted_for, omissions
from tests.support.made_up_secrets import github_token, leaks
from tests.support.planted_logs import WORDS

KIB = 1024
BOTH_OFF = Settings(experiments=ExperimentSettings(local_filter=False))
PINO = {"INFO": 30, "WARNING": 40, "ERROR": 50}


def clock(n):
    return f"{10 + n // 3600 % 12}:{n // 60 % 60:02}:{n % 60:02}"


FORMATS = {
    "python": lambda n, level, text: f"2031-03-04 {clock(n)},{n % 1000:03} {level} {text}",
    "bare": lambda n, level, text: f"{level} {text}",
    "brackets": lambda n, level, text: f"[Tue Mar 04 {clock(n)} 2031] [{level.lower()}] {text}",
    "syslog": lambda n, level, text: f"Mar  4 {clock(n)} web app[{n % 7}1]: {level}: {text}",
    "compose": lambda n, level, text: f"api-{n % 2}  | 2031-03-04T{clock(n)}Z {level} {text}",
    "glog": lambda n, level, text: f"{level[0]}0304 {clock(n)}.000{n % 999:03} 7 a.go:9] {text}",
    "logcat": lambda n, level, text: f"03-04 {clock(n)}.120  812  {n} {level[0]} Shop: {text}",
    "compact": lambda n, level, text: f"310304 {clock(n).replace(':', '')} {n} {level} a.B: {text}",
    "epoch": lambda n, level, text: f"- {1930000000 + n} R{n % 9}-N{n % 4} CORE {level} {text}",
    "logfmt": lambda n, level, text: f'ts={clock(n)} level={level.lower()} msg="{text}" n={n}',
    "json": lambda n, level, text: json.dumps({"t": clock(n), "msg": text, "levelname": level}),
    "pino": lambda n, level, text: f'{{"level":{PINO[level]},"time":{n},"msg":"{text}"}}',
    "padded": lambda n, level, text: f"2031-03-04 {clock(n)}, {level.title():<12}Shop    {text}",
    "channel": lambda n, level, text: f"[2031-03-04 {clock(n)}] production.{level}: {text}",
    "worker": lambda n, level, text: f"[2031-03-04 {clock(n)},120: {level}/Pool-{n % 4}] {text}",
    "uptime": lambda n, level, text: f"{n * 3} [main] {level} Shop - {text}",
    "colours": lambda n, level, text: f"{clock(n)} \x1b[33m{level}\x1b[0m {text}",
}


def orders(count, wrong=(), form="python"):
    return [
        FORMATS[form](n, "WARNING", f"order {n}: paid {2 * n}, due {n}")
        if n in wrong
        else FORMATS[form](n, "INFO", f"order {n} reconciled")
        for n in range(1, count + 1)
    ]


def plain(line):
    return re.sub(r"\x1b\[\d+m", "", line)


@pytest.mark.parametrize("exit_code", [0, 1, None])
@pytest.mark.parametrize("form", FORMATS)
def test_warnings_that_fit_all_arrive_and_the_rest_is_counted(output_of, form, exit_code):
    wrong = range(17, 600, 30)
    log = orders(600, wrong, form)
    result = filtered(output_of(log, "python reconcile.py", exit_code))
    assert [n for n in wrong if plain(log[n - 1]) not in result.text] == []
    [told] = omissions(result)
    assert "order # reconciled" in told.template and lines_accounted_for(result) == 600
    assert sum(bool(re.search(pattern_of(told.template), plain(each))) for each in log) == 580


def test_warnings_that_overflow_fill_the_budget_and_are_counted(output_of):
    result = filtered(output_of(orders(3000, range(1, 3000, 10)), "./run", 0))
    shown = len(re.findall(r"WARNING order \d", result.text))
    counts = {each.template: each.count for each in omissions(result)}
    assert counts["WARNING order #: paid #, due #"] == 300 - shown
    assert 5.5 * KIB < len(result.text) <= 6 * KIB


@pytest.mark.parametrize(
    ("usual", "rare"),
    [
        ("10:00:00 INFO served {a} in {n} ms", "10:00:00 INFO config reloaded"),
        ("10:00:00 INFO order {n} {verb}", "10:00:00 INFO order 77 refunded"),
        ('[04/Mar/2031:10:00:00] "GET /{a} HTTP/1.1" 200 {n}', '"GET /a HTTP/1.1" 502 9'),
        ('{{"level":"info","path":"/{a}","status":200}}', '{"level":"info","status":503}'),
        ("10:00:00 INFO batch {n} done, 0 errors", "10:00:00 INFO batch 9 done, 3 errors"),
        ("10:00:00 INFO job {n} exited with code 0", "10:00:00 INFO job 9 exited with code 137"),
        ("Downloading {a}-1.{n}", "Mirror changed to the backup"),
    ],
)
def test_a_rare_line_needs_no_keyword(output_of, usual, rare):
    verbs = WORDS[:9]
    log = [usual.format(n=n, a=WORDS[n % 60], verb=verbs[n % 9]) for n in range(3000)]
    log[1700] = rare
    assert rare in filtered(output_of(log, "./run", 0)).text


def test_a_dozen_failed_requests_are_a_kind_of_their_own(output_of):
    line = '[04/Mar/2031:10:00:00] "GET /{} HTTP/1.1" {} 512'.format
    log = [line(n, 502 if n % 250 == 9 else 200) for n in range(3000)]
    assert filtered(output_of(log, "./run", 0)).text.count('" 502 ') == 12


def test_a_recurring_report_keeps_its_course(output_of):
    log = orders(4000)
    for step in range(80):
        heap = 100 + 20 * step if step <= 60 else 200
        log[50 * step] = f"2031-03-04 {clock(step)},000 INFO stats heap={heap}MB"
    heaps = re.findall(r"heap=(\d+)", filtered(output_of(log, "./run", 0)).text)
    assert len(heaps) >= 6 and (heaps[0], heaps[-1]) == ("100", "200")
    assert max(map(int, heaps)) > 1200


def test_where_the_kinds_do_not_fit_the_gravest_and_rarest_come_first(output_of):
    log = orders(500)
    for n, (a, b) in enumerate((a, b) for a in WORDS[:25] for b in WORDS[25:50]):
        log += [FORMATS["python"](n, "WARNING", f"{a} {b} {a} is slow")] * 2
    rare = FORMATS["python"](9, "WARNING", "only once")
    errors = [FORMATS["python"](n, "ERROR", f"lost {n}") for n in range(50)]
    result = filtered(output_of([*log, rare, *errors, *orders(300)], "./run", 0))
    assert rare in result.text and errors[0] in result.text and len(result.text) <= 16 * KIB
    assert re.search(r"\[\d+ more warnings or errors of \d+ other kinds\]", result.text)
    assert lines_accounted_for(result) == len(log) + 351


@pytest.mark.parametrize("settings", [Settings(), BOTH_OFF], ids=["ranker", "both off"])
@pytest.mark.parametrize(
    "command", ["sqlite3 -echo shop.db < seed.sql", "cat seed.out.sql", "python seed.py", "make"]
)
def test_the_middle_of_a_large_output_is_read(output_of, command, settings):
    log = [f"INSERT INTO items VALUES({n}, '{WORDS[n % 60]}', {n * 7});" for n in range(3000)]
    log[1900] = "Runtime error near line 1900: UNIQUE constraint failed: items.id (19)"
    log[2100] = "PRAGMA foreign_keys=OFF;"
    result = filtered(output_of(log, command, 0), settings)
    assert log[1900] in result.text and log[2100] in result.text
    assert "INSERT INTO items VALUES(#, *, #);" in result.text
    assert lines_accounted_for(result) == 3000


@pytest.mark.parametrize(
    "command",
    ["tail -n 900 shop.log", "docker logs shop 2>&1 | tail -900", "journalctl -u shop -n 900"],
)
def test_a_log_stays_a_log(output_of, command):
    result = filtered(output_of(orders(900, [500], "json"), command, 0))
    assert result.record.kind == "noise" and "order 500: paid" in result.text
    assert len(result.text) < 2 * KIB


@pytest.mark.parametrize(
    ("command", "count"), [("tail -n 250 shop.log", 250), ("grep order shop.log | tail -800", 800)]
)
def test_a_short_end_of_a_log_and_a_search_in_it_are_whole(output_of, command, count):
    assert not filtered(output_of(orders(count), command, 0)).is_cut


@pytest.mark.parametrize("command", ["./run", "cat orders.csv"])
def test_matches_that_do_not_fit_are_counted(output_of, command):
    log = [f"check {WORDS[n % 60]} {n} ... ok{' LATE' * (n % 10 == 5)}" for n in range(9000)]
    text = filtered(output_of(log, command, 0, looking_for="late")).text
    shown = sum(line.endswith("LATE") for line in text.split("\n"))
    assert shown > 50 and f'[Matches left out: {900 - shown} of 900 with "late"]' in text


def test_matches_that_fit_all_arrive_in_any_case_and_script(output_of):
    log = [f"check {n} ... ok{' ОПОЗДАЛ' * (n % 150 == 5)}" for n in range(9000)]
    text = filtered(output_of(log, "make", 0, looking_for="опоздал")).text
    assert sum(line.endswith("ОПОЗДАЛ") for line in text.split("\n")) == 60
    assert "Matches left out" not in text


def test_lines_that_a_pattern_passed_over_are_counted(output_of):
    result = filtered(output_of(orders(50, [7, 8]), "./run", None, only_lines=[(50, 50)]))
    counts = {each.template: each.count for each in omissions(result)}
    assert counts == {"INFO order # reconciled": 47, "WARNING order #: paid #, due #": 2}


def test_a_crash_among_too_many_findings_arrives(output_of):
    report = [f"src/{WORDS[n % 60]}.py:{n}:1: F841 Name `v{n}` is unused" for n in range(3000)]
    report[1500] = "error: Failed to parse pay.py: unexpected indent"
    assert report[1500] in filtered(output_of(report, "ruff check")).text


def test_a_template_holds_no_part_of_a_secret(output_of):
    token = github_token()
    log = [f"10:00:00 INFO call {n} with {token} and password=Tr0ub-ador-Xqz" for n in range(9000)]
    text = filtered(output_of(log, "./run", 0)).text
    assert "more like: INFO call # with *" in text
    assert not leaks(token, text) and "ador" not in text


def test_a_warning_late_in_a_huge_log_of_unlike_lines_arrives(output_of, monkeypatch):
    monkeypatch.setattr(census, "_CLOSE_READING_BYTES", 1)
    chance = random.Random(0)
    log = [f"10:00:00 INFO {' '.join(chance.choices(WORDS, k=6))}" for _ in range(30_000)]
    log[21_234] = "10:00:00 WARN replica is behind"
    result = filtered(output_of(log, "./run", 0))
    assert log[21_234] in result.text and lines_accounted_for(result) == 30_000


@pytest.mark.parametrize("seed", range(40))
def test_no_kind_of_alarming_line_is_both_absent_and_uncounted(output_of, seed):
    chance = random.Random(seed)
    form = FORMATS[chance.choice(list(FORMATS))]
    fillings = ["", " after {n} ms", " for /{a}/{n}", " id={n:x}f0", " on {a}.example"]
    kinds = {
        f"{a} {b} {c}": (chance.choice(["WARNING", "ERROR"]), chance.choice(fillings))
        for a, b, c in (chance.sample(WORDS, 3) for _ in range(chance.choice([1, 5, 30, 300])))
    }
    lines = [("", "INFO", f"order {n} reconciled") for n in range(chance.choice([400, 3000]))]
    for name, (level, filling) in kinds.items():
        for n in range(chance.choice([1, 1, 3, 40])):
            lines.append((name, level, name + filling.format(n=n * 37, a=chance.choice(WORDS))))
    chance.shuffle(lines)
    log = [form(n, level, text) for n, (_, level, text) in enumerate(lines)]
    command = chance.choice(["./run", "make", "cat rows.txt", "tail -9999 a.log", "make; cat a"])
    output = output_of(log, command, chance.choice([0, 1, None]))
    result = filtered(output, chance.choice([Settings(), BOTH_OFF]), chance.choice([1, 1, 0.3]))
    kept = {n - 1 for low, high in result.record.kept for n in range(low, high + 1)}
    assert all(plain(log[n]) in result.text for n in kept)
    told = omissions(result)
    assert lines_accounted_for(result) == len(log)
    patterns = [re.compile(pattern_of(each.template)) for each in told if each.template]
    unnamed = [
        line
        for n, line in enumerate(log)
        if lines[n][0] and n not in kept and not any(p.search(plain(line)) for p in patterns)
    ]
    assert len(unnamed) <= sum(each.count for each in told if "errors" in each.remainder)
    if len(kinds) <= 5:
        assert {lines[n][0] for n in kept} >= kinds.keys()


@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize(
    "odd",
    [
        "Warning: order {} is short",
        "warning: order {} is short",
        "WARNING:root:order {} is short",
        "shop.py:9: UserWarning: order {} is short",
        "skipped order {}: invalid date",
        "order {}: paid 10, expected 5",
        "⚠️  order {} is short",
    ],
)
def test_a_script_without_levels_keeps_its_warnings_too(output_of, odd, exit_code):
    log = [(odd if n % 20 == 7 else "Processing order {}").format(n) for n in range(800)]
    text = filtered(output_of(log, "python orders.py", exit_code)).text
    assert [line for line in log[7::20] if line not in text] == []


def test_a_small_read_beside_a_long_log_does_not_make_the_log_data(output_of):
    log = ["rate = 1", "minor = 100", *orders(3000, [1500])]
    text = filtered(output_of(log, "cat rates.py; python export.py", 0)).text
    assert "minor = 100" in text and "order 1500: paid" in text and len(text) < 2 * KIB


def test_a_count_holds_no_line_that_merely_shares_a_word(output_of):
    log = [f"Fetching {WORDS[n % 60]} {WORDS[n // 60]} from its mirror" for n in range(900)]
    log += [f"Unpacking {a}-{n} after Fetching it" for n, a in enumerate(WORDS)]
    result = filtered(output_of([*log, "done"], "make", 0))
    for told in omissions(result):
        assert told.count <= sum(bool(re.match(pattern_of(told.template), line)) for line in log)


def test_a_message_under_its_level_is_as_grave_as_that(output_of):
    messages = [f"{a} {b} went {a}" for a, b in zip(WORDS[:20], WORDS[20:40], strict=True)]
    records = [("info", f"served {WORDS[n % 30]} {WORDS[n % 7]} page {n}") for n in range(2000)]
    for at, message in enumerate(messages * 5):
        records[at * 19] = ("warn", message)
    log = [line for level, text in records for line in (f"{level}: Shop.Api[1]", f"      {text}")]
    text = filtered(output_of(log, "tail -n 4000 api.log", 0)).text
    assert [each for each in messages if f"      {each}\n" not in text] == []


@pytest.mark.parametrize(
    "line",
    ["20310304-22:15:{}:606|Steps|3002|counted {}", "api.log.1_13:53:08 10:00:{}.008 INFO sent {}"],
)
def test_a_large_log_that_looks_like_a_table_or_a_search_is_still_a_log(output_of, line):
    log = [line.format(10 + n % 50, n) for n in range(3000)]
    assert len(filtered(output_of(log, "cat app.log", 0)).text) < 2 * KIB


def test_a_service_that_crashed_shows_its_crash_and_each_kind_of_warning(output_of):
    chance, form = random.Random(0), FORMATS["json"]
    kinds = [" ".join(chance.sample(WORDS, 4)) for _ in range(20)]
    lines = [("INFO", " ".join(chance.sample(WORDS[:6], 3))) for _ in range(1500)]
    lines += [("WARNING", kind) for kind in kinds] + [("ERROR", "lost order")] * 90
    chance.shuffle(lines)
    crash = ["Traceback (most recent call last):", '  File "a.py", line 4', "KeyError: 'tax'"]
    log = [*(form(n, level, f"{text} {n}") for n, (level, text) in enumerate(lines)), *crash]
    text = filtered(output_of(log, "./serve", 1)).text
    assert "\n".join(crash) in text
    assert [kind for kind in kinds if not re.search(rf"{kind} \d", text)] == []
