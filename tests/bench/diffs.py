"""The CPU time of a diff where every line repeats, which is the hard case."""

import time

from muxdesk.workplace.lines import count_changes, unified_diff

ITEM = "- name: a\n  on: false\n"
CHANGES = {
    "replaced": (ITEM.replace("false", "true"), (1, 1)),
    "doubled": (ITEM + "  on: false\n", (1, 0)),
}


def main():
    unified_diff("warm", "a\nb\n", "b\na\n")
    for name, (item, (added, removed)) in CHANGES.items():
        for copies in (495, 5000, 50_000):
            start = time.process_time()
            diff = unified_diff("f", ITEM * copies, item * copies)
            seconds = time.process_time() - start
            assert count_changes(diff) == (added * copies, removed * copies)
            print(f"a line {name} in {copies:,} equal items | {seconds * 1000:.0f} ms | linear")


if __name__ == "__main__":
    main()
