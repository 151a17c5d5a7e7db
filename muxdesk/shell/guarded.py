"""The files that hold credentials, and those that other programs run outside any sandbox."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from muxdesk.base.repositories import git_dir_of, read_git_file
from muxdesk.base.user_environment import variable

_MAC = "Library/Application Support"
_AGENT_SIGN_INS = (
    *(".claude/.credentials.json", ".claude.json", ".claude.json.backup", ".claude/.claude.json"),
    *(".claude/backups", ".codex/auth.json", ".codex/.credentials.json", ".pi/agent/auth.json"),
    *(f".local/share/opencode/{name}" for name in ("auth.json", "mcp-auth.json")),
    *(f".local/share/opencode/opencode.db{suffix}" for suffix in ("", "-wal")),
    *(f"{mux}/{name}" for mux in (".mux", ".xum") for name in ("providers.jsonc", "secrets.json")),
    *(".gemini/oauth_creds.json", ".gemini/mcp-oauth-tokens.json", ".gemini/.env"),
    *(".qwen/oauth_creds.json", ".copilot/config.json", ".config/github-copilot", ".mcp-auth"),
    *(".config/cursor/auth.json", ".local/share/amp/secrets.json", ".config/goose/secrets.yaml"),
    *(".cline/data/secrets.json", ".continue/.env", ".aider/oauth-keys.env"),
    *(
        f"{settings}/{app}"
        for settings in (".config", _MAC)
        for app in ("Claude", "Cursor/User/globalStorage", "io.datasette.llm/keys.json")
    ),
)
# Relative to the user's home folder, as START_UP_FILES are.
CREDENTIALS = (
    *(".ssh", ".gnupg", ".password-store", ".pki", ".Xauthority", ".vault-token"),
    *(".aws", ".azure", ".oci", ".kube", ".docker", ".config/gcloud", ".config/doctl"),
    *(".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli"),
    *(".npmrc", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials"),
    *(".pgpass", ".my.cnf", ".terraform.d/credentials.tfrc.json", ".cache/huggingface/token"),
    *(".config/rclone", ".config/sops", ".config/op", ".config/1Password"),
    *(".local/share/keyrings", ".local/share/kwalletd", ".local/share/python_keyring"),
    *(".mozilla", ".thunderbird", ".config/google-chrome", ".config/chromium"),
    *(".config/BraveSoftware", ".config/microsoft-edge", ".bash_history", ".zsh_history"),
    *("Library/Keychains", "Library/Cookies", "Library/Safari", "Library/Thunderbird"),
    *("Library/Containers/com.apple.Safari", f"{_MAC}/Firefox", f"{_MAC}/Google/Chrome"),
    *(f"{_MAC}/Chromium", f"{_MAC}/BraveSoftware", f"{_MAC}/Microsoft Edge"),
    *_AGENT_SIGN_INS,
)
# What runs by itself later, outside the sandbox. It matters when the folder holds the home folder.
START_UP_FILES = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases"),
    *(".zshenv", ".zprofile", ".zshrc", ".zlogin", ".config/fish", ".xprofile"),
    *(".gitconfig", ".config/git", ".config/autostart", ".config/systemd", ".local/bin"),
    *(".config/opencode", ".config/direnv", ".local/share/direnv", "Library/LaunchAgents"),
    ".local/share/muxdesk-remote",
)
# The same in a project: hook managers, editors and other agents run what these say.
PROJECT_HOOKS = (
    *(".husky", ".githooks", ".pre-commit-config.yaml", ".lefthook", ".lefthook-local"),
    *(f"{dot}lefthook{local}.yml" for dot in ("", ".") for local in ("", "-local")),
    *("lefthook.yaml", "lefthook.toml", ".hg/hgrc", ".vscode", ".zed", ".mcp.json"),
    *(".claude/settings.json", ".claude/settings.local.json", ".claude/hooks"),
    *(".codex/config.toml", ".codex/hooks.json", ".cursor/hooks.json", ".cursor/mcp.json"),
    *(".gemini/settings.json", ".github/hooks", ".pi/extensions", ".pi/settings.json"),
    *("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
    *(".opencode/plugin", ".opencode/plugins", ".opencode/tool", ".opencode/tools"),
)
# Through these, in its own directory, git would run a command's choice of program.
GIT_CONTROLS = ("hooks", "config", "config.worktree", "commondir", "gitdir")
# The variables that move a folder of the home elsewhere.
_MOVED = {
    ".config": "XDG_CONFIG_HOME",
    ".local/share": "XDG_DATA_HOME",
    ".claude": "CLAUDE_CONFIG_DIR",
    ".codex": "CODEX_HOME",
    ".config/opencode": "OPENCODE_CONFIG_DIR",
    ".pi/agent": "PI_CODING_AGENT_DIR",
    ".gnupg": "GNUPGHOME",
    ".docker": "DOCKER_CONFIG",
    ".cargo": "CARGO_HOME",
    ".config/gh": "GH_CONFIG_DIR",
    ".cache/huggingface": "HF_HOME",
}
_SETTING = re.compile(
    r'^[ \t]*(?:\[(?P<section>[\w-]+)(?:[^\]"\n]|"(?:[^"\\\n]|\\.)*")*\][ \t]*)?'
    r'(?:(?P<key>[\w-]+)[ \t]*=[ \t]*(?P<value>(?:[^"#;\\\n]|\\.|"(?:[^"\\\n]|\\.)*")*))?',
    re.MULTILINE,
)
_MAX_CONFIGS = 50


def in_home(names: Sequence[str]) -> list[str]:
    """Also where a variable has moved them."""
    home = os.path.expanduser("~")
    paths = [f"{home}/{name}" for name in names]
    for usual, name in _MOVED.items():
        if os.path.isabs(moved := os.path.expanduser(variable(name))):
            inside = (each for each in names if f"{each}/".startswith(f"{usual}/"))
            paths += [moved + each.removeprefix(usual) for each in inside]
    return paths


def resolved(paths: Iterable[str | Path]) -> list[str]:
    """As `os.path.realpath` gives them, but each folder that they share is looked at once."""
    known = {"": "/"}

    def real(path: str) -> str:
        if path not in known:
            folder, _, name = path.rpartition("/")
            joined = f"{real(folder).rstrip('/')}/{name}"
            is_plain = name not in ("", ".", "..") and not _is_link(joined)
            known[path] = joined if is_plain else os.path.realpath(joined)
        return known[path]

    return [real(os.fspath(path)) for path in paths]


def hook_paths(folder: Path) -> list[str]:
    """What a folder's own tools would run, whether it exists or not. Links are not resolved."""
    paths = [f"{folder}/{name}" for name in PROJECT_HOOKS]
    own = git_dir_of(folder)
    if own is None:
        # A command may have taken a repository apart, to put it together again with a hook.
        is_there = os.path.lexists(folder / ".git/config")
        return paths + [f"{folder}/.git/{name}" for name in GIT_CONTROLS if is_there]
    shared = own / read_git_file(own / "commondir")
    configs, hook_folders = _git_settings(folder, [f"{shared}/config", f"{own}/config.worktree"])
    hook_folders.append(f"{shared}/hooks")
    paths += [f"{own}/{name}" for name in GIT_CONTROLS] + configs + hook_folders
    for hooks in hook_folders:
        # Many a hook is a link to a script among the project's files.
        with suppress(OSError), os.scandir(hooks) as entries:
            paths += [entry.path for entry in entries if entry.is_symlink()]
    return paths


def _git_settings(root: Path, own_configs: list[str]) -> tuple[list[str], list[str]]:
    """Every config that git may read here, and every hooks folder that one of them names.

    Git is not asked, since it would leave out a file that is missing or for another branch.
    """
    given = map(variable, ("GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"))
    configs = [*own_configs, "/etc/gitconfig", *in_home((".gitconfig", ".config/git/config"))]
    configs += filter(os.path.isabs, given)
    hook_folders = []
    # The list grows as includes are found.
    for config in configs:
        for key, value in _settings(read_git_file(config)):
            if key == "core.hookspath":
                hook_folders.append(os.path.join(root, os.path.expanduser(value)))
            elif key in ("include.path", "includeif.path") and len(configs) < _MAX_CONFIGS:
                configs.append(os.path.join(os.path.dirname(config), os.path.expanduser(value)))
    return configs, [each for each in hook_folders if not root.is_relative_to(*resolved([each]))]


def _settings(text: str) -> Iterator[tuple[str, str]]:
    """Each key in lower case and less its subsection, with its value."""
    section = ""
    for found in _SETTING.finditer(text) if "path" in text.lower() else ():
        section = found["section"] or section
        if value := re.sub(r'\\(.)|"', r"\1", (found["value"] or "").strip()):
            yield f"{section}.{found['key']}".lower(), value


def _is_link(path: str) -> bool:
    # Most of them are missing, and `access` says so without the cost of an exception.
    return os.access(path, os.F_OK, follow_symlinks=False) and os.path.islink(path)
