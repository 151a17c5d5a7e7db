"""`make test-agents`: installs the real agents, and runs their tests where they reach no network.

It needs Linux, and Node 22 or later. MUXDESK_TEST_AGENTS names the folder to install them in.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

PACKAGES = (
    "@agentclientprotocol/claude-agent-acp@0.117.1",
    "@agentclientprotocol/codex-acp@2.14.1",
    "opencode-ai@1.19.5",
)
# Codex leaves folders in /tmp whatever TMPDIR says, so the namespace has its own.
INSIDE = 'ip link set lo up && mount -t tmpfs tmpfs /tmp && mkdir /tmp/home /tmp/tmp && exec "$@"'


def main():
    node = shutil.which("node")
    if not node or int(subprocess.check_output([node, "--version"])[1:].split(b".")[0]) < 22:
        sys.exit("The agents need Node 22 or later on the PATH.")
    default = platformdirs.user_cache_path("muxdesk-test-agents")
    folder = Path(os.environ.get("MUXDESK_TEST_AGENTS") or default).absolute()
    pins = folder / "pins"
    if not pins.exists() or pins.read_text() != str(PACKAGES):
        install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", str(folder)]
        subprocess.run([*install, *PACKAGES], check=True)
        pins.write_text(str(PACKAGES))
    modules = folder / "node_modules"
    # Without its install script, opencode's launcher is only a placeholder.
    opencode = min(modules.glob("opencode-linux-*/bin"), key=lambda path: len(str(path)))
    path = [opencode, modules / ".bin", Path(node).parent, "/usr/bin", "/usr/sbin", "/bin", "/sbin"]
    environment = {"PATH": ":".join(map(str, path)), "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
    environment |= {"HOME": "/tmp/home", "TMPDIR": "/tmp/tmp"}
    namespace = ["unshare", "-nm" if os.geteuid() == 0 else "-rnm", "sh", "-c", INSIDE, "sh"]
    pytest = [sys.executable, "-m", "pytest", "-v", "-m", "agents", "--basetemp=/tmp/tests"]
    os.execvpe("unshare", [*namespace, *pytest, "tests/agents", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
