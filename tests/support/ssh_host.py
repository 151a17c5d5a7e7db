"""A real sshd behind a loopback port that can be slowed, cut, frozen and taken down."""

import os
import queue
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from muxdesk.base.home import Home

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin")
SSH = shutil.which("ssh")
MUXDESK = shlex.join([sys.executable, "-m", "muxdesk"])
_PASSED_ON = ("PYTHON_KEYRING_BACKEND", "DBUS_SESSION_BUS_ADDRESS", "PIP_FIND_LINKS", "PIP_CERT")


def make_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class SshHost:
    """`ssh box` reaches it, given `tools` at the front of PATH. It has its own home folder."""

    name = "box"

    def __init__(self, folder, user_home):
        self.folder, self.user_folder, self.tools = folder, folder / "user", folder / "tools"
        self.home = Home.at(self.user_folder / "muxdesk")
        self.ssh_folder = user_home / ".ssh"
        for each in (self.tools, self.ssh_folder, self.home.data):
            each.mkdir(parents=True, exist_ok=True)
        # Each way, in seconds.
        self.delay, self.connections = 0.0, 0
        self.shell, self.variables = "/bin/bash", {}
        self._sockets, self._daemons = [], []
        self._is_down, self._thawed, self._frozen = False, threading.Event(), set()
        self._thawed.set()
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        (folder / "authorized").write_text(make_key(self.ssh_folder / "key"))
        (self.ssh_folder / "known_hosts").write_text(f"box {make_key(folder / 'host_key')}")
        (self.ssh_folder / "config").write_text(
            f"Host box\n HostName 127.0.0.1\n Port {port}\n HostKeyAlias box\n"
            f" IdentityFile {self.ssh_folder}/key\n IdentitiesOnly yes\n IdentityAgent none\n"
            f" UserKnownHostsFile {self.ssh_folder}/known_hosts\n GlobalKnownHostsFile none\n"
            " UpdateHostKeys no\n KexAlgorithms curve25519-sha256\n"
            "Host * !box\n ProxyCommand false\n"
        )
        # ssh finds its config through the passwd file, not through HOME.
        (self.tools / "ssh").write_text(f'#!/bin/sh\nexec {SSH} -F {self.ssh_folder}/config "$@"\n')
        (self.tools / "ssh").chmod(0o700)
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Both ends hear of it. What was on the way is lost."""
        cut, self._sockets = self._sockets, []
        for each in cut:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def down(self):
        self._is_down = True
        self.cut()

    def freeze(self):
        """Neither end hears of it. New connections hang until `up`, and old ones for good."""
        self._thawed.clear()
        self._frozen.update(self._sockets)

    def up(self):
        self._is_down = False
        self._thawed.set()

    def services(self):
        """The processes that links have left on this host."""
        found = []
        for each in psutil.process_iter():
            with suppress(psutil.Error):
                is_service = "--linked" in each.cmdline()
                if is_service and each.environ().get("HOME") == str(self.user_folder):
                    found.append(each)
        return found

    def reboot(self):
        for each in self.services():
            with suppress(psutil.Error):
                each.kill()
        self.cut()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.down()
        self._thawed.set()
        for daemon in self._daemons:
            daemon.kill()
            daemon.wait()
        self.reboot()

    def _config(self):
        variables = {
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            "HOME": self.user_folder,
            "MUXDESK_HOME": self.home.data,
            "SHELL": self.shell,
            "PYTHONPATH": Path(__file__).parents[2],
            **self.variables,
        }
        path = self.folder / f"sshd_config_{self.connections}"
        path.write_text(
            f"HostKey {self.folder}/host_key\nAuthorizedKeysFile {self.folder}/authorized\n"
            "UsePAM no\nStrictModes no\nPermitUserRC no\nPasswordAuthentication no\n"
            "KbdInteractiveAuthentication no\nLogLevel ERROR\n"
            f"SetEnv {' '.join(f'{name}={value}' for name, value in variables.items())}\n"
            f'ForceCommand cd && exec {self.shell} -c "$SSH_ORIGINAL_COMMAND"\n'
        )
        return path

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=(near,), daemon=True).start()

    def _serve(self, near):
        self._thawed.wait()
        far, inner = socket.socketpair()
        with near, far:
            with inner:
                if self._is_down:
                    return
                self.connections += 1
                self._sockets += near, far
                near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # TCP's own handshake.
                time.sleep(2 * self.delay)
                command = [SSHD, "-i", "-f", self._config(), "-E", self.folder / "sshd.log"]
                self._daemons.append(subprocess.Popen(command, stdin=inner, stdout=inner))
            back = threading.Thread(target=self._pass_on, args=(far, near), daemon=True)
            back.start()
            self._pass_on(near, far)
            back.join()

    def _pass_on(self, source, target):
        chunks = queue.SimpleQueue()

        def take():
            with suppress(OSError):
                while chunk := source.recv(1 << 16):
                    chunks.put((time.monotonic() + self.delay, chunk))
            chunks.put(None)

        threading.Thread(target=take, daemon=True).start()
        with suppress(OSError):
            for due, chunk in iter(chunks.get, None):
                time.sleep(max(0, due - time.monotonic()))
                if source not in self._frozen:
                    target.sendall(chunk)
            if source not in self._frozen:
                target.shutdown(socket.SHUT_RDWR)
