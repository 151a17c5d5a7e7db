"""What the system tells of whether a program waits for its terminal. Only Linux tells."""

import os
import re
import select
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

# reads: blocked on the terminal and nothing else. polls: blocked on it among other things, as an
# event loop with a prompt is. polls_with_timer: the same, and it will wake by itself.
Interest = Literal["reads", "polls", "polls_with_timer", "none", "unknown"]

# The system calls that wait on several descriptors. For each: its kind, the position of its
# time-out, and whether that is a pointer.
_WAITS = {
    "x86_64": {
        7: ("poll", 2, False),
        23: ("select", 4, True),
        232: ("epoll", 3, False),
        270: ("select", 4, True),
        271: ("poll", 2, True),
        281: ("epoll", 3, False),
        441: ("epoll", 3, True),
    },
    "aarch64": {
        22: ("epoll", 3, False),
        72: ("select", 4, True),
        73: ("poll", 2, True),
        441: ("epoll", 3, True),
    },
}.get(os.uname().machine)
_DEV_TTY = os.makedev(5, 0)
_MOST_DESCRIPTORS = 1024
_MOST_THREADS = 500
_EPOLL_ENTRY = re.compile(r"tfd:\s*(\d+) events:\s*([0-9a-f]+)")


class Observation(NamedTuple):
    interest: Interest
    # One of the processes that could print next is running, or waits for a disk.
    is_busy: bool


class _Thread(NamedTuple):
    folder: str
    is_busy: bool
    group: int
    session: int


def observe(root: int, device: str, foreground: int | None) -> Observation:
    """`root` is the first process on the terminal at `device`."""
    threads = list(_threads(root))
    if not threads:
        return Observation("unknown", False)
    in_front = [each for each in threads if each.group == foreground]
    # A job in the background does not count. What runs on a terminal within this one does.
    sessions = {each.session for each in in_front}
    elsewhere = [each for each in threads if each.session not in sessions]
    is_busy = any(each.is_busy for each in (*in_front, *elsewhere))
    if _has_blocked_reader(device):
        return Observation("reads", is_busy)
    interests = {_interest_of(each.folder, device) for each in in_front}
    order: tuple[Interest, ...] = ("reads", "polls", "polls_with_timer", "unknown")
    return Observation(next((each for each in order if each in interests), "none"), is_busy)


def is_idle(root: int) -> bool:
    """Whether the process and all below it are known to be asleep."""
    threads = list(_threads(root))
    return bool(threads) and not any(each.is_busy for each in threads)


def _threads(root: int) -> Iterator[_Thread]:
    pids, count = [str(root)], 0
    for pid in pids:
        # A process may end at any moment.
        with suppress(OSError, ValueError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                folder = f"/proc/{pid}/task/{thread}"
                with suppress(FileNotFoundError, ProcessLookupError):
                    # The name before these fields may hold spaces and brackets.
                    state, _, group, session = (
                        _read(f"{folder}/stat").rpartition(")")[2].split()[:4]
                    )
                    pids += _read(f"{folder}/children").split()
                    yield _Thread(folder, state in "RD", int(group), int(session))
                if (count := count + 1) >= _MOST_THREADS:
                    return


def _has_blocked_reader(device: str) -> bool:
    """Linux lets one process read a terminal at a time, and refuses another that will not wait.

    A read of no bytes takes nothing away. Unlike /proc, this also sees sudo.
    """
    try:
        with open(device, "rb", 0, opener=_without_waiting) as terminal:
            os.read(terminal.fileno(), 0)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)


def _interest_of(thread: str, device: str) -> Interest:
    if _WAITS is None:
        return "unknown"
    try:
        number, *words = _read(f"{thread}/syscall").split()
        if not number.isdigit() or int(number) not in _WAITS:
            return "none"
        kind, position, is_pointer = _WAITS[int(number)]
        arguments = [int(word, 16) for word in words]
        terminal = (os.stat(device).st_rdev, _DEV_TTY)
        awaited = _awaited(thread, kind, arguments)
        are_terminal = {os.stat(f"{thread}/fd/{each}").st_rdev in terminal for each in awaited}
    except PermissionError:
        return "unknown"
    except (OSError, ValueError, struct.error):
        return "none"
    if not any(are_terminal):
        return "none"
    timeout = arguments[position]
    has_timer = timeout != 0 if is_pointer else not timeout & 0x8000_0000
    return "polls_with_timer" if has_timer else "reads" if all(are_terminal) else "polls"


def _awaited(thread: str, kind: str, arguments: list[int]) -> list[int]:
    """The descriptors from which the call waits to read."""
    first, second = arguments[0] & 0xFFFF_FFFF, arguments[1]
    if kind == "epoll":
        entries = _EPOLL_ENTRY.findall(_read(f"{thread}/fdinfo/{first}"))
        return [int(number) for number, events in entries if int(events, 16) & select.POLLIN]
    with open(f"{thread}/mem", "rb", 0) as memory:
        if kind == "poll":
            size = 8 * min(second & 0xFFFF_FFFF, _MOST_DESCRIPTORS)
            polled = struct.iter_unpack("ihh", os.pread(memory.fileno(), size, arguments[0]))
            return [
                number for number, events, _ in polled if number >= 0 and events & select.POLLIN
            ]
        count = min(first, _MOST_DESCRIPTORS) if second else 0
        bits = int.from_bytes(os.pread(memory.fileno(), (count + 7) // 8, second), "little")
        return [number for number in range(count) if bits >> number & 1]


def _read(path: str) -> str:
    return Path(path).read_bytes().decode("latin-1")
