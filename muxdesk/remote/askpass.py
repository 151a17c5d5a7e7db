"""What `ssh` runs to ask a question. It passes that to muxdesk, and prints the answer."""

import os
import socket
import sys
from pathlib import Path

from muxdesk.protocol.channel import socket_address


def main(path: str, prompt: str = "") -> int:
    with socket.socket(socket.AF_UNIX) as connection, socket_address(Path(path)) as address:
        connection.connect(address)
        connection.sendall(os.fsencode(f"{os.environ.get('SSH_ASKPASS_PROMPT', '')}\n{prompt}"))
        connection.shutdown(socket.SHUT_WR)
        answer = connection.makefile("rb").read()
    sys.stdout.buffer.write(answer)
    return 0 if answer else 1
