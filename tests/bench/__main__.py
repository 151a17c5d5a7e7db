"""Runs the benchmarks that are named, or all but the longest, each in a process of its own."""

import compileall
import os
import subprocess
import sys

USUAL = ("launch", "transcript", "log_inspector", "search", "pages", "ranker", "commands", "stop")
USUAL += (
    "checkpoints",
    "review",
    "viewer",
    "diffs",
    "steps",
    "agents",
    "terminal",
    "imports",
    "remote",
    "chat_list",
)


def main():
    # Binary logs hold scripts that no font covers, and Qt would name every font for each.
    os.environ["QT_LOGGING_RULES"] = "qt.text.font.db=false"
    # An installed app has its bytecode compiled.
    compileall.compile_dir("muxdesk", quiet=1)
    failed = []
    for name in sys.argv[1:] or USUAL:
        print(f"\n## {name}\nmeasure | figure | target", flush=True)
        if subprocess.run([sys.executable, "-m", f"tests.bench.{name}"]).returncode:
            failed.append(name)
    sys.exit(f"These did not finish: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main()
