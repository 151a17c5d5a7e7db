import json
from pathlib import Path

import pytest

from muxdesk.tools.permissions import Denied
from tests.support.repositories import make_repository, write

RULES = ["Read(./.env)", "Read(./secrets/**)", "Read(*.pem)", "Edit(/gen/**)", "Bash(curl *)"]


@pytest.fixture
def denying(desk):
    files = dict.fromkeys(("src/a.py", "secrets/deep/key", "gen/api.py", "certs/a.pem"), "x\n")
    make_repository(desk.folder, {**files, ".gitignore": ".env\nlocal/\n"})
    write(desk.folder, {".env": "x\n", "app/local/b.pem": "x\n", "app/.env": "x\n"})
    desk.put(".claude/settings.json", json.dumps({"permissions": {"deny": RULES}}))
    (desk.folder / "link").symlink_to(".env")
    desk.update(access="full")
    return desk


@pytest.mark.parametrize("access", ["ask", "sandbox", "full", "plan"])
async def test_the_file_tools_keep_to_the_denials_in_every_mode(denying, access):
    denying.update(access=access)
    for name in (".env", "app/.env", "link", "secrets/deep/key", "certs/a.pem"):
        with pytest.raises(Denied, match=r"The rule Read\(.*\) in .*settings\.json denies"):
            await denying.read(name)
    for name in ("gen/api.py", ".env"):
        with pytest.raises(Denied, match="denies"):
            await denying.edit(name, "x", "y")
    assert "x" in (await denying.read("gen/api.py")).content
    assert not denying.asked


@pytest.mark.parametrize(
    ("rule", "denied", "allowed"),
    [
        ("./.env.*", ".env.local", ".envrc"),
        ("config/*.json", "config/a.json", "config/sub/a.json"),
        ("**/keys/**", "a/b/keys/c/d", "a/monkeys/d"),
        ("/db/dump-[0-9].sql", "db/dump-1.sql", "a/db/dump-1.sql"),
        ("private/", "a/private/x", "privately"),
        ("~/notes/**", "~/notes/a", "~/notes.txt"),
        ("/{folder}/abs", "abs", "a/abs"),
    ],
)
async def test_rules_read_as_in_a_gitignore_also_from_the_home(desk, rule, denied, allowed):
    rule = rule.format(folder=desk.folder)
    settings = f'// Mine\n{{"permissions": {{"deny": ["Read({rule})",],}}}}'
    write(Path.home(), {".claude/settings.json": settings})
    desk.update(access="full")
    await desk.write(allowed, "x")
    with pytest.raises(Denied):
        await desk.write(denied, "x")


async def test_a_denied_name_that_is_a_link_covers_its_file(denying):
    (denying.folder / ".env").rename(denying.folder / "values")
    (denying.folder / ".env").symlink_to("values")
    with pytest.raises(Denied):
        await denying.read(".env")


REFUSED = """
cat .env
cat ./link | wc -l
head -1 secrets/*/k*
cd app && sed -n 1p .env > copy
sudo cat $PWD/.env
sort < .env
for f in a b; do base64 certs/a.pem; done
grep x .env
grep -rn x .
grep -r x app --exclude=.env
rg x
rg --hidden x app
rg -u x app
git grep x
git show
git log -p -n 3
cd src; git diff 4b825dc642cb6eb9a060e54bf8d69288fbee4904
echo "$(cat .env)"
git -C certs show HEAD:a.pem
"""
RUN = """
cat src/a.py gen/api.py
ls -la .env secrets; find . -name .env
grep .env .gitignore
grep -rn x src
grep -rl x .
grep -rn x . --include=*.py
grep -r x app --exclude=.env --exclude-dir local
rg x app
rg x -g '!secrets' -g '!*.pem'
rg x -g '*.py'
echo a | grep x
git grep x -- ':!secrets' ':!certs'
git diff; git log -3; git status
git show --stat; git show HEAD -- src; git show HEAD:src/a.py
git log -p src
source .env && pytest
"""


@pytest.mark.parametrize("script", REFUSED.strip().splitlines())
async def test_a_command_that_would_print_a_denied_file_is_refused(denying, script):
    with pytest.raises(Denied, match=r"was not run\. The rule Read"):
        await denying.command(script)


async def test_other_commands_run(denying):
    for script in RUN.strip().splitlines():
        await denying.command(script)
    write(denying.folder, {"certs/a.pem": "changed\n"})
    with pytest.raises(Denied, match=r"also read certs/a\.pem.*':!PATH'"):
        await denying.command("git diff")
