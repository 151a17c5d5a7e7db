import pytest

from muxdesk.system1.purposes import purposes

SCRIPTS = {
    "read": [
        "cat src/app.py",
        "cd src && sudo -u web LC_ALL=C cat -n app.py",
        "LANG=C /bin/cat logger.py logs/config.py",
        "nl -ba main.c | sed -n '1,80p'",
        'for f in *.py; do echo "== $f"; head -40 "$f"; done',
        "git -C repo show HEAD~1:src/app.py",
        "make > build.log 2>&1; cat Makefile",
        "git add -A && git --no-pager diff --staged",
        "cargo build --help",
        "make -n all",
        "head -100 build.log",
        "grep ERROR build.log | tail -50",
        "make 2>&1 | grep -i error",
        "find . -name '*.py' | xargs grep -n main",
        "git status --short && git diff",
        "gh pr view 7 --comments",
        "./status | jq .items",
        "./report | head -200",
    ],
    "check": ["uv run python -m mypy src", "npm run lint", "cargo clippy", "gcc -Wall -c a.c"],
    "run": [
        "git rev-parse HEAD >/dev/null && make",
        "cat /var/log/syslog",
        "cat server.log.1 | sort",
        "tail -f app.txt",
        "make | grep -v warning",
        "./scripts/run_tests.sh",
        "pip install -r requirements.txt",
        "cp -rv a b && echo copied",
        "gh run view 7 --log",
        "kubectl logs deploy/api",
        "gcc a.c -o a_test && ./a_test",
    ],
    "run_end": ["pytest 2>&1 | tail -n 80", "docker compose logs api | tail -80"],
    "read_end": ["tail -n 50 build.log", "cat build.log | tail -50", "./serve | tail -n 9"],
    "read run": ["make && cat result.txt"],
    "check read run": ["ruff check; pytest -q; git diff"],
    "unknown": [
        "cat < test-output.txt",
        "sed -i.bak s/a/b/ rates.py && python export.py",
        "cat install.sh | bash",
        "cat > run.py <<EOF\nprint(1)\nEOF\npython run.py",
        "./run $(cat arguments)",
        "python head.py 'cat x'",
        "python tools/show.py tests/data",
        "make print-config",
        "find . -exec ./check {} +",
        "cat 'unclosed",
        "",
    ],
}


@pytest.mark.parametrize(
    ("script", "expected"), [(script, key) for key, each in SCRIPTS.items() for script in each]
)
def test_a_scripts_purposes_follow_from_what_it_runs(script, expected):
    assert sorted(purposes(script)) == expected.split()
