"""What goes into the filter and what comes out."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path

from muxdesk.base.files import looks_binary, replacing
from muxdesk.base.records import record
from muxdesk.base.transcoding import SAMPLE_BYTES, Transcoding
from muxdesk.conversation.outputs import LineRange
from muxdesk.logs.reader import read_bytes
from muxdesk.system1.purposes import only_prints_files

_TINY_BYTES = 2048
_CHUNK_BYTES = 512 * 1024
_STRAY_BYTES = "Bytes that are not UTF-8 show as \ufffd. `iconv` converts a legacy encoding."


@record
class Output:
    """A stretch of a log."""

    path: Path
    # Empty if the file will not outlive the call, so that no note may point at it.
    log_id: str
    command: str
    # None while the command runs, and for MCP results.
    exit_code: int | None
    start_byte: int = 0
    end_byte: int | None = None
    first_line: int = 1
    # Choose among these lines only, such as the matches of a regex.
    only_lines: Sequence[LineRange] | None = None
    # From the caller: whether it wants everything, what it hopes to find, and why it called.
    full: bool = False
    looking_for: str = ""
    intent: str = ""
    call_id: str = ""
    # False if `command` is a tool's name and arguments, which say nothing of the kind of output.
    is_script: bool = True
    # Its first bytes, if they have been read already.
    first_bytes: bytes = field(default=b"", repr=False, compare=False)

    @property
    def is_tiny(self) -> bool:
        """Whether work on it costs less than handing that work to a thread."""
        return self.end_byte is not None and self.end_byte - self.start_byte <= _TINY_BYTES


def as_text(output: Output) -> tuple[Output, str]:
    """The output as UTF-8 with line feeds, and a note if some of it may be misread.

    Where that takes a change, it goes into a second log, and the first stays as it was written.
    It blocks.
    """
    # Without room for the copy, the bytes as they are will have to do.
    with suppress(OSError):
        path, start = output.path, output.start_byte
        end = path.stat().st_size if output.end_byte is None else output.end_byte
        needs_more = end - start > _CHUNK_BYTES and _is_file(output)
        size = min(end - start, SAMPLE_BYTES if needs_more else _CHUNK_BYTES)
        sample = read_bytes(path, start, start + size)
        is_plain = sample.isascii() and b"\r" not in sample and b"\0" not in sample
        if is_plain or output.only_lines is not None:
            return replace(output, first_bytes=sample), ""
        if way := Transcoding.needed_for(sample, is_file=_is_file(output)):
            suffix = f"-text{start or ''}"
            places = range(start, end, _CHUNK_BYTES)
            with replacing(copy := path.with_stem(path.stem + suffix)) as file:
                file.writelines(
                    way.apply(read_bytes(path, at, min(at + _CHUNK_BYTES, end)) for at in places)
                )
            log_id = output.log_id and output.log_id + suffix
            text = replace(
                output, path=copy, log_id=log_id, start_byte=0, end_byte=None, first_line=1
            )
            guess = (
                f"The output is not UTF-8. It is shown as {way.encoding.name}, which is a guess."
            )
            return text, guess if way.encoding.is_guess else ""
        note = _STRAY_BYTES if _has_stray_bytes(sample) else ""
        return replace(output, first_bytes=sample), note
    return output, ""


def _is_file(output: Output) -> bool:
    return not output.command or only_prints_files(output.command)


def _has_stray_bytes(sample: bytes) -> bool:
    # A character that the end of the sample cuts is not counted.
    text = codecs.utf_8_decode(sample, "replace", False)[0]
    return text.count("\ufffd") > sample.count("\ufffd".encode()) and not looks_binary(text)
