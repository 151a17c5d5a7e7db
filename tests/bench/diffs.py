"""The CPU time of a diff where every line repeats, which is the hard case."""

import time

from muxdesk.workplace.lines import count_changes, unified_diff

ITEM = "- name: a\n  on: false\n"
# The new item, and the fewest lines of a diff that give it.
CHANGES = {
    "replaced": (ITEM.replace("false", "true"), 2),
    "doubled": (ITEM + "  on: false\n", 1),
}


def main():
    unified_diff("warm", "a\nb\n", "b\na\n")
    for name, (item, changed) in CHANGES.items():
        for copies in (495, 5000, 50_000):
            start = time.process_time()
            diff = unified_diff("f", ITEM * copies, item * copies)
            seconds = time.process_time() - start
            # Past 20,000 lines the texts are cut first, and a cut can cost a line on each side.
            extra = sum(count_changes(diff)) - changed * copies
            figure = f"{seconds * 1000:.0f} ms, {extra} needless lines"
            print(f"a line {name} in {copies:,} equal items | {figure} | linear")


if __name__ == "__main__":
    main()
