from pathlib import Path

import pytest

from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.tools.command_rules import judge, prefixes_for
from muxdesk.tools.places import Places


@pytest.fixture
def places(tmp_path, home):
    return Places(tmp_path, home, "ses_1")


@pytest.fixture
def allowed(tmp_path, places):
    (tmp_path / "src").mkdir()
    (tmp_path / "away").symlink_to(tmp_path.parent)
    return lambda script: judge(script, ("git status", "tail", "", "'"), places).allowed


@pytest.mark.parametrize(
    "script",
    [
        "git status",
        "git  'status' --short src/*.py",
        "git status 2>&1 | tail -n 3",
        "git status 2>/dev/null; git status",
        "cd src && git status",
        "git status # ; rm x",
    ],
)
def test_a_prefix_allows_its_command_with_any_plain_arguments(allowed, script):
    assert allowed(script)


@pytest.mark.parametrize(
    "script",
    [
        "git status; rm x",
        "git status && rm x",
        "git status || rm x",
        "git status | sh",
        "git status\nrm x",
        "git status\n\\rm x",
        "git status & rm x",
        "git status &",
        "git status $(rm x)",
        'git status "$(rm x)"',
        "git status `rm x`",
        "git status <(rm x)",
        "git status ${X:=$(rm x)}",
        "git status ${X@P}",
        "git status $((X))",
        "git status $[X]",
        "git status > x",
        "git status >> x",
        "git status &> x",
        "git status >&x",
        "git status >/dev/null/../x",
        "git status < x",
        "> x git status",
        "git status <<EOF\n$(rm x)\nEOF",
        "git status <<< x",
        "GIT_DIR=x git status",
        "PATH=.; git status",
        "export PATH=.; git status",
        "git() { rm x; }; git status",
        "env git status",
        "sudo git status",
        "./git status",
        "git statusx",
        "git status\\\nx",
        "git status\rrm x",
        "git -c core.fsmonitor=x status",
        "git stat*",
        "git $X",
        "git",
        "(git status) > x",
        "for x in 1; do git status; done",
        "cd .. && git status",
        "cd / && git status",
        "cd && git status",
        "cd - && git status",
        "cd ~ && git status",
        "cd away && git status",
        "git status 'open",
        "",
    ],
)
def test_a_prefix_allows_nothing_else(allowed, script):
    assert not allowed(script)


def test_a_rule_holds_only_in_its_own_folder(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "inner")
    monkeypatch.chdir(tmp_path)
    rules = [ApprovalRule(str(tmp_path / "link"), "ls"), ApprovalRule("", "ls")]
    assert prefixes_for(tmp_path / "inner", rules) == ["ls"]
    assert not prefixes_for(tmp_path, rules)


@pytest.mark.parametrize(
    ("script", "prefixes"),
    [
        ("git status --short", ["git status"]),
        ("pytest -q tests/a.py 2>&1 | tail -5", ["pytest", "tail"]),
        ("python3 -m pytest -x", ["python3 -m pytest"]),
        (".venv/bin/python manage.py test", [".venv/bin/python manage.py"]),
        ("uv run pytest -x", ["uv run pytest"]),
        ("npm run build -- --watch", ["npm run build"]),
        ("npx tsc --noEmit", ["npx tsc"]),
        ("docker compose ps", ["docker compose ps"]),
        ("make test", ["make test"]),
        ("./run-tests.sh -v; ./run-tests.sh", ["./run-tests.sh"]),
    ],
)
def test_the_suggested_prefixes_name_the_job_and_allow_the_script(places, script, prefixes):
    assert list(judge(script, [], places).prefixes) == prefixes
    assert judge(script, prefixes, places).allowed


@pytest.mark.parametrize(
    "script",
    [
        *("bash", "bash -c ls", "/bin/sh -c ls", "sudo ls", "env ls", "xargs ls", "eval ls"),
        *("python", "python3.12 -c 1", "python -", "python -m", "python -m timeit 1", "node -e 1"),
        *("timeout 5 ls", "find . -name x", "awk 1 x", "sed -n 1p x", "rm -rf build", "curl x"),
        *("git", "git -C x status", "git config a b", "docker run x", "docker compose exec x"),
        *("uv run", "uv run python", "uv run bash -c ls", "npx", "npm exec x", "npm run"),
        *("ls | sh", "$CC x", "printf -v PATH .", "A=1 ls", "ls > x"),
    ],
)
def test_no_prefix_is_suggested_that_amounts_to_everything(places, script):
    assert judge(script, [], places).prefixes == ()


RULES = ("cat", "grep", "git log", "sort", "pytest", "touch", "gcc", "npm install", "echo")


@pytest.fixture
def guarded(tmp_path):
    key = Path.home() / ".ssh" / "id_test"
    key.parent.mkdir()
    key.touch()
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "HEAD").touch()
    (tmp_path / "notes.key").symlink_to(key)
    (tmp_path / "away").symlink_to(Path.home())
    (tmp_path / "odd").mkdir()
    (tmp_path / "a.py").touch()


@pytest.mark.parametrize(
    "script",
    [
        *("cat ~/.ssh/id_test", "cat $HOME/.ssh/id_test", 'cat "${HOME}"/.ssh/id_test'),
        *("cat ~/.s*/id_*", "cat ~/.ss[h]/id_test", "cat ~/.{ssh,aws}/id_test", "cat .*/x"),
        *("cat notes.key", "cat *.key", "cat away/.ssh/id_test", "cd odd && cat ../notes.key"),
        *("cat /proc/self/cwd/notes.key", "cat ~/muxdesk", "grep -r x ~", "grep -r x /"),
        *("grep -R x .", "grep -nR x", "grep --dereference-rec x odd"),
        *("grep -f ~/.ssh/id_test a.py", "grep --file=~/.ssh/id_test", "grep -fnotes.key a.py"),
        *("git log -1 --output=../.bashrc", "git log --output ../x", "git log --outp=away/x"),
        *("git log --output=.git/hooks/pre-commit", "git log --output=.mcp.json"),
        *("sort -o../x a.py", "sort -ro/tmp/x a.py", "sort a.py -o ~/x", "touch odd/../../x"),
        *("pytest --junitxml=/tmp/x", "pytest --cov-report html:../x", "pytest @../arguments"),
        *("gcc -Wl,-Map,../x", "pytest $ARGS", "npm install -g x", "cd .git && touch config"),
    ],
)
def test_a_rule_never_covers_a_guarded_path_or_a_write_outside(guarded, places, script):
    assert not judge(script, RULES, places).allowed
    assert judge(script, (), places).prefixes == ()


@pytest.mark.parametrize(
    "script",
    [
        *("cat a.py *.py .git/HEAD", "cat /etc/passwd", "grep -rn /api/ .", "grep 'a$' *.py"),
        *("git log HEAD@{1}..main -- odd", "git log --output=log.txt", "sort -o /dev/null a.py"),
        *("pytest -q 'a.py::test[x]' --url=http://localhost/a", "gcc -Iodd/headers a.c; echo $?"),
    ],
)
def test_a_rule_still_covers_everyday_arguments(guarded, places, script):
    assert judge(script, RULES, places).allowed


@pytest.mark.parametrize(
    ("script", "is_allowed"),
    [
        *((each, True) for each in ('pytest -k "$CASE"', "git log -n ${N}", "cat $PWD/a.py")),
        *((each, True) for each in ('echo "$UNSET and $TWO" $?', "cat $HOME/notes.txt")),
        *((each, False) for each in ("cat $HOME/.ssh/id_test", "git log $OUT", "sort $TWO")),
        *((each, False) for each in ("cat $UNSET", "cat $_", "cat /proc/$PPID/environ")),
        *((each, False) for each in ("echo $HOME/.ssh/*", "touch $PWD/../x", "npm install $G x")),
        ("touch '$DEEP'/../../$N", False),
        ('touch "\\$DEEP/../../$N"', False),
    ],
)
def test_a_variable_is_judged_by_its_value(guarded, places, script, is_allowed):
    variables = {"CASE": "login", "N": "3", "OUT": "--output=../x", "TWO": "-o ../x", "G": "-g"}
    variables |= {"HOME": str(Path.home()), "DEEP": "a/b/c"}
    assert judge(script, (*RULES, "echo"), places, variables=variables).allowed == is_allowed


def test_a_file_name_cannot_pass_for_an_option(places, tmp_path):
    assert judge("sort *", RULES, places).allowed
    (tmp_path / "-oout").touch()
    assert not judge("sort *", RULES, places).allowed


def test_in_the_home_folder_no_rule_covers_a_search_of_everything(guarded, home):
    places = Places(Path.home(), home, "ses_1")
    assert judge("cat notes.txt", RULES, places).allowed
    for script in ("grep -r key", "cd .ssh && cat id_test", "touch .bashrc"):
        assert not judge(script, RULES, places).allowed
