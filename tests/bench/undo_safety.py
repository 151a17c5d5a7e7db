"""Random turns, user edits and undos on real git: `python -m tests.bench.undo_safety [FROM TO]`."""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from muxdesk.base.home import Home
from tests.support.random_undos import Sequence


def main(first=0, last=2000):
    tally, failed = Counter(), []
    for seed in range(first, last):
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(HOME=f"{folder}/user", XDG_DATA_HOME=f"{folder}/data")
            home = Home.at(Path(folder, "home"))
            home.create()
            try:
                tally += Sequence(home, Path(folder, "project"), seed).run()
            except AssertionError as error:
                failed.append(seed)
                print(f"seed {seed}: {error}", flush=True)
        if seed % 100 == 99:
            print(f"{seed + 1 - first} done", file=sys.stderr, flush=True)
    print(f"Sequences that lost an edit | {len(failed)} of {last - first:,} | 0")
    print(f"Undos tried in them | {dict(tally.most_common())} |")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
