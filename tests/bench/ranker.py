"""The local filter's speed and memory, and its recall on folders of labelled logs.

python -m tests.bench.ranker [--huge] [--whole] [FOLDER...]
"""

import argparse
import multiprocessing
import random
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from muxdesk.storage.settings import Settings
from muxdesk.system1.local import LocalFilter
from muxdesk.system1.output import Output
from tests.bench.corpus import RANKED_BYTES, RANKED_KINDS, describe, read_folder
from tests.support.planted_logs import WORDS, planted_cases

MB = 1_000_000
NEEDLE = "fatal: the planted fault"
# For the sets that docs/evaluation.md describes, by the names of their folders.
RECALL_TARGETS = {
    "asked": "≥ 0.97",
    "agent-runs": "≥ 0.99",
    "scripts": "≥ 0.98 with --whole, in ≤ 7,000 bytes",
    "dev": "≥ 0.99, in ≤ 5,500 bytes",
    "logchunks": "≥ 0.947, in ≤ 5,500 bytes",
}


def builds(seed):
    return b"".join(case.log for case in planted_cases(seed))


def unique_lines(seed):
    """The worst case for folding: no two lines are alike."""
    chance = random.Random(seed)
    lines = (
        f"{' '.join(chance.choices(WORDS, k=7))} id={chance.getrandbits(32):x} {number}\n"
        for number in range(10_000)
    )
    return "".join(lines).encode()


def service_log(seed):
    chance = random.Random(seed)
    lines = (
        f'{{"time":{1930000000 + number},"level":"{"warn" if number % 400 == 7 else "info"}",'
        f'"msg":"served {chance.choice(WORDS)}","id":"{chance.getrandbits(64):x}",'
        f'"ms":{chance.randrange(900)}}}\n'
        for number in range(10_000)
    )
    return "".join(lines).encode()


def short_lines(seed):
    return "".join(f"{seed * 50_000 + number}\n" for number in range(50_000)).encode()


def one_line(seed):
    return "".join(f'{{"id":{seed}{n},"state":"ready"}},' for n in range(20_000)).encode()


def search_results(seed):
    return "".join(f"src/{WORDS[n % 60]}.py:{n}:    return {seed}\n" for n in range(9000)).encode()


def findings(seed):
    template = "src/{0}.py:{1}:5: F84{2} Local variable `{0}` is assigned to but never used\n"
    return "".join(template.format(WORDS[n % 60], n, seed) for n in range(9000)).encode()


def builds_then_a_read(seed):
    return builds(seed)


# The other kinds come from `make`, and hold a fault that must be kept.
COMMANDS = {search_results: "rg return", findings: "ruff check", builds_then_a_read: "make; cat a"}


def write_log(path, kind, size):
    parts = [kind(seed) for seed in range(3)]
    with path.open("wb") as file:
        for half in (1, 2):
            while (left := size * half // 2 - file.tell()) > 0:
                seed = file.tell()
                file.write((kind(seed) if kind is unique_lines else parts[seed % 3])[:left])
            file.write(f" {NEEDLE} ".encode() if half == 1 else b"")


def filter_file(path, command="make", exit_code=1):
    local = LocalFilter(Output(path, "log_0123456789ab", command, exit_code), Settings())
    return (local.exempt() or local.without_system1()).text


def measure(path, command, repeats):
    """Median CPU seconds, and this process's peak memory in MB."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        text = filter_file(path, command)
        seconds.append(time.process_time() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return statistics.median(seconds), peak / (MB if sys.platform == "darwin" else 1000), text


def report_recall(folder, scratch, whole):
    for kinds in (RANKED_KINDS, *((kind,) for kind in (*RANKED_KINDS, "verbatim", "used"))):
        cases, texts = read_folder(folder, kinds), []
        for case in cases:
            scratch.write_bytes(case.log)
            texts.append(filter_file(scratch, case.command, case.exit_code))
        if cases:
            most = RANKED_BYTES if kinds[0] in RANKED_KINDS and not whole else None
            name = f"filter {folder.name}, {', '.join(kinds)}"
            target = RECALL_TARGETS.get(folder.name, "none")
            print(f"{name} | {describe(cases, texts, most)} | {target}")


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--huge", action="store_true", help="also filter 2 GiB")
    parser.add_argument("--whole", action="store_true", help="count more than the first 6 KiB")
    args = parser.parse_args(arguments)
    kinds = (builds, service_log, unique_lines, short_lines, one_line, *COMMANDS)
    runs = [(kind, MB, "150 ms") for kind in kinds]
    runs += [(kind, 100 * MB, "5000 ms, 150 MB") for kind in kinds]
    runs += [(builds, 2**31, "150 MB")] if args.huge else []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "bench.log")
        for kind, size, target in runs:
            write_log(path, kind, size)
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                command, repeats = COMMANDS.get(kind, "make"), 7 if size == MB else 1
                seconds, peak, text = fresh.apply(measure, (path, command, repeats))
            # The made-up builds hold dozens of other faults, which rank as high.
            lost = "" if NEEDLE in text or kind in (builds, *COMMANDS) else ", LOST THE FAULT"
            name = f"filter {size // MB} MB, {kind.__name__.replace('_', ' ')}"
            print(f"{name} | {seconds * 1000:.0f} ms, {peak:.0f} MB{lost} | {target}", flush=True)
        for folder in args.folders:
            report_recall(folder, path, args.whole)


if __name__ == "__main__":
    main(sys.argv[1:])
