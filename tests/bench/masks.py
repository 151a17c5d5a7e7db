"""Lists what the masker finds in folders of source or logs, and times it.

python -m tests.bench.masks FOLDER...

Whether a mask is false is for the reader of that list to judge.
"""

import gzip
import sys
import time
from pathlib import Path

from muxdesk.base.secrets.masker import Masker


def main(folders):
    for folder in map(Path, folders):
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        size = seconds = masks = 0
        for path in files:
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            if b"\0" in data[:8000] or path.suffix == ".map":
                continue
            text, started = data.decode(errors="replace"), time.process_time()
            found = Masker().find(text)
            seconds += time.process_time() - started
            size, masks = size + len(data), masks + len(found)
            for secret in found:
                before = text[max(secret.start - 30, 0) : secret.start]
                print(f"  {path.name}: {before!r} {text[secret.start : secret.end][:60]!r}")
        print(f"masks in {folder.name}, {size / 1e6:.0f} MB | {masks} |")
        print(f"masking {folder.name} | {size / 1e6 / seconds:.0f} MB/s |")


if __name__ == "__main__":
    main(sys.argv[1:])
