"""A terminal's screen and scrollback: the only module that touches the emulator, libghostty.

Importing it takes 0.2 s, so import it on first use. Where the emulator has no wheel, the import
raises `MuxdeskError`. Of what a program can ask of a terminal, only replies are connected: no
sequence reaches the clipboard, a file or the desktop.
"""

import platform
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol import terminals
from muxdesk.protocol.terminals import (
    ALT,
    CTRL,
    SHIFT,
    Colour,
    Colours,
    Cursor,
    Found,
    Frame,
    Key,
    Mouse,
    Row,
    Run,
    Select,
    Stretch,
    Wheel,
)

try:
    from pyghostty import Terminal as Emulator
    from pyghostty import ffi, lib
    from pyghostty._ffi import union_fn
    from pyghostty.core import init_sized, read_buf
except (ImportError, OSError) as error:
    raise MuxdeskError(
        f"Terminals are unavailable on this system ({platform.system()} {platform.machine()}): "
        f"{error}. They need pyghostty, which exists for Linux on x86-64 and Arm, "
        "and for macOS on Arm."
    ) from error

SCROLLBACK_ROWS = 10_000
# The emulator's own default holds about 460 rows.
_SCROLLBACK_BYTES = 64 * 2**20
# The emulator wants pixels. Programs are told that a cell has this size.
_CELL_WIDTH, _CELL_HEIGHT = 8, 16
_APPLICATION_KEYS, _FOCUS_REPORTS, _WHEEL_AS_ARROWS = 1, 1004, 1007
_BRACKETED_PASTE, _SYNCHRONIZED = 2004, 2026
# The fields of a packed cell, as `ghostty_type_json` gives them.
_KIND, _STYLE, _WIDTH, _SPACER = 3, 0xFFFF << 26, 3 << 42, 2 << 42
_LOOK = _STYLE | _WIDTH
_EXTENDED_KEY = re.compile(rb"\x1b\[(\d+;\d+u|27;\d+;\d+~)")
_CURSOR_SHAPES: dict[int, Any] = {0: "bar", 2: "underline"}
_EFFECTS = {
    "bold": terminals.BOLD,
    "italic": terminals.ITALIC,
    "faint": terminals.FAINT,
    "inverse": terminals.INVERSE,
    "underline": terminals.UNDERLINE,
    "strikethrough": terminals.STRUCK,
}

# cffi cannot pass a union by value. A point has the same layout as a request to scroll.
_scroll = union_fn("ghostty_terminal_scroll_viewport", "void(*)(GhosttyTerminal, GhosttyPointS)")
_track = union_fn(
    "ghostty_terminal_grid_ref_track",
    "GhosttyResult(*)(GhosttyTerminal, GhosttyPointS, GhosttyTrackedGridRef*)",
)


class Screen:
    def __init__(self, columns: int, rows: int, on_reply: Callable[[bytes], None]) -> None:
        """`on_reply` gets the answers to a program's queries, which belong on its input."""
        self._emulator = Emulator(columns, rows, SCROLLBACK_ROWS)
        self._emulator.on_reply(on_reply)
        self._handle = self._emulator._t[0]
        self._set("SCROLLBACK_MAX_BYTES", ffi.new("size_t*", _SCROLLBACK_BYTES))
        # Pictures are not drawn, and a program must not make the emulator read files for them.
        self._set("KITTY_IMAGE_STORAGE_LIMIT", ffi.new("uint64_t*", 0))
        self._set("GLYPH_PROTOCOL", ffi.new("bool*", False))
        self._state = _new("GhosttyRenderState", "render_state")
        self._row = _new("GhosttyRenderStateRowIterator", "render_state_row_iterator")
        self._cells = _new("GhosttyRenderStateRowCells", "render_state_row_cells")
        self._keys = _new("GhosttyKeyEncoder", "key_encoder")
        self._mouse = _new("GhosttyMouseEncoder", "mouse_encoder")
        self._style = init_sized("GhosttyStyle")
        self._rows: dict[int, Row] = {}
        self._anchor: Any = None
        self._search: Any = None
        self._needle = ""
        self._anchor_is_after = False

    def feed(self, output: bytes) -> None:
        self._emulator.feed(output)

    def resize(self, columns: int, rows: int) -> None:
        self._emulator.resize(columns, rows, _CELL_WIDTH, _CELL_HEIGHT)

    def set_colours(self, colours: Colours) -> None:
        for option, name in (
            ("FOREGROUND", colours.foreground),
            ("BACKGROUND", colours.background),
        ):
            self._set(f"COLOR_{option}", ffi.new("GhosttyColorRgb*", list(bytes.fromhex(name[1:]))))

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows."""
        return tuple(self._emulator.size)

    @property
    def cursor(self) -> tuple[int, int]:
        """Its column and row, from 0."""
        return tuple(self._emulator.cursor)

    @property
    def shows_cursor(self) -> bool:
        return bool(self._emulator.get("cursor_visible", "bool"))

    @property
    def is_alternate(self) -> bool:
        """Whether a full-screen program has the screen."""
        return bool(self._emulator.get("active_screen", "int"))

    @property
    def has_application_keys(self) -> bool:
        return bool(self._emulator.mode(_APPLICATION_KEYS))

    @property
    def brackets_pastes(self) -> bool:
        return bool(self._emulator.mode(_BRACKETED_PASTE))

    @property
    def is_mid_update(self) -> bool:
        """Whether the program has asked that the screen not be shown until it has drawn all."""
        return bool(self._emulator.mode(_SYNCHRONIZED))

    def text(self) -> str:
        """The screen's rows, wherever the view is scrolled to."""
        return str(self._emulator.text())

    def contents(self) -> str:
        """The scrollback and the screen, with wrapped lines joined."""
        return str(self._emulator.contents())

    def lines(self) -> str:
        """As `contents`, but with a line feed at the end if the cursor is below the text."""
        rows = self.size[1]
        total, row = self._emulator.get("total_rows", "size_t"), self.cursor[1]
        text = self._rows_as_text(0, total - 1, "screen")
        is_below = text and not self._rows_as_text(row, rows - 1, "active")
        return f"{text}\n" if is_below and not (row and self._wraps(row - 1, "active")) else text

    def line_at_cursor(self) -> str:
        first = last = self.cursor[1]
        while first and self._wraps(first - 1, "active"):
            first -= 1
        return self._rows_as_text(first, last, "active")

    def take_scrollback(self) -> str:
        """Empties it. It ends in a line feed unless its last line goes on on the screen."""
        count = int(self._emulator.get("scrollback_rows", "size_t"))
        # In the middle of a sequence, the one that empties it cannot be fed.
        if not (count and self._emulator.get("vt_ground", "bool")):
            return ""
        text = self._rows_as_text(0, count - 1, "screen")
        # The emulator leaves out the empty rows at the end.
        last = count - 1
        if not self._rows_as_text(last, last, "screen"):
            rows = self._rows_as_text(0, last, "screen", unwrap=False)
            last = rows.count("\n") - (not rows)
        ends_a_line = last >= 0 and not self._wraps(last, "screen")
        self.feed(b"\x1b[3J")
        return text + "\n" * (ends_a_line + count - 1 - last)

    def _rows_as_text(self, first: int, last: int, area: str, *, unwrap: bool = True) -> str:
        """With the spaces that were printed at the ends of lines."""
        selection = init_sized("GhosttySelection")
        selection.start = self._emulator.ref(0, first, area)[0]
        x, cell, width = self.size[0] - 1, ffi.new("GhosttyCell*"), ffi.new("int*")
        lib.ghostty_grid_ref_cell(self._emulator.ref(x, last, area), cell)
        lib.ghostty_cell_get(cell[0], lib.GHOSTTY_CELL_DATA_WIDE, width)
        # The gap that a wide character leaves when it wraps would bring that character along.
        x -= width[0] == lib.GHOSTTY_CELL_WIDE_SPACER_HEAD
        selection.end = self._emulator.ref(x, last, area)[0]
        options = init_sized("GhosttyTerminalSelectionFormatOptions")
        options.emit, options.unwrap = lib.GHOSTTY_FORMATTER_FORMAT_PLAIN, unwrap
        options.selection = selection
        format_into = partial(lib.ghostty_terminal_selection_format_buf, self._handle, options[0])
        return str(read_buf(format_into))

    def _wraps(self, y: int, area: str) -> bool:
        row, wraps = ffi.new("GhosttyRow*"), ffi.new("bool*")
        lib.ghostty_grid_ref_row(self._emulator.ref(0, y, area), row)
        lib.ghostty_row_get(row[0], lib.GHOSTTY_ROW_DATA_WRAP, wraps)
        return bool(wraps[0])

    # What a client sees

    def frame(self, shown: dict[int, Row]) -> Frame:
        """The view, less the rows that `shown` already has. It brings `shown` up to date."""
        lib.ghostty_render_state_update(self._state, self._handle)
        columns, height = self.size
        selected = []
        dirty, span = ffi.new("bool*"), init_sized("GhosttyRenderStateRowSelection")
        everything = self._read_state("DIRTY", "int")[0] == lib.GHOSTTY_RENDER_STATE_DIRTY_FULL
        self._read_state("ROW_ITERATOR", "GhosttyRenderStateRowIterator", self._row)
        for y in range(height):
            lib.ghostty_render_state_row_iterator_next(self._row)
            self._read_row("DIRTY", dirty)
            if everything or dirty[0] or y not in self._rows:
                self._rows[y] = self._row_at_iterator()
            if self._read_row("SELECTION", span):
                selected.append((y, span.start_x, span.end_x + 1))
        lib.ghostty_render_state_clean(self._state)
        changed = tuple((y, self._rows[y]) for y in range(height) if shown.get(y) != self._rows[y])
        shown.update(changed)
        for y in range(height, len(shown)):
            del shown[y]
        bar = self._scroll_bar()
        return Frame(
            columns,
            height,
            changed,
            self._visible_cursor(),
            bar.offset,
            bar.total,
            tuple(selected),
            self._selection() is not None,
            tuple(self._visible_matches(bar.offset)),
            self._wants_mouse(),
        )

    def scroll_to(self, top: int | None) -> None:
        """None goes to the end, and follows it."""
        request = ffi.new("GhosttyPointS*")
        request.tag = lib.GHOSTTY_SCROLL_VIEWPORT_BOTTOM
        bar = self._scroll_bar()
        if top is not None and top < bar.total - bar.len:
            request.tag = lib.GHOSTTY_SCROLL_VIEWPORT_ROW
            ffi.cast("size_t*", ffi.addressof(request[0], "value"))[0] = max(top, 0)
        _scroll(self._handle, request[0])

    def _scroll_bar(self) -> Any:
        bar = ffi.new("GhosttyTerminalScrollbar*")
        lib.ghostty_terminal_get(self._handle, lib.GHOSTTY_TERMINAL_DATA_SCROLLBAR, bar)
        return bar

    def _visible_cursor(self) -> Cursor | None:
        cursor = init_sized("GhosttyRenderStateCursor")
        lib.ghostty_render_state_get(self._state, lib.GHOSTTY_RENDER_STATE_DATA_CURSOR, cursor)
        if not (cursor.visible and cursor.viewport_has_value):
            return None
        shape = _CURSOR_SHAPES.get(cursor.visual_style, "block")
        return Cursor(cursor.viewport_x - cursor.wide_tail, cursor.viewport_y, shape)

    def _row_at_iterator(self) -> Row:
        # A call for each cell would take ten times as long as unpacking them here.
        view, header, wraps = ffi.new("GhosttyCellsView*"), ffi.new("GhosttyRow*"), ffi.new("bool*")
        self._read_row("CELLS_RAW", view)
        self._read_row("RAW", header)
        self._read_row("CELLS", ffi.new("GhosttyRenderStateRowCells*", self._cells))
        lib.ghostty_row_get(header[0], lib.GHOSTTY_ROW_DATA_WRAP, wraps)
        cells = ffi.unpack(view.ptr, view.len)
        while cells and not cells[-1]:
            cells.pop()
        runs: list[Run] = []
        styles: dict[int, tuple[Colour, Colour, int, bool]] = {0: (None, None, 0, False)}
        end = 0
        # Of the two cells of a wide character, the second is left out.
        cells = [cell for cell in cells if cell & _WIDTH < _SPACER]
        for key, group in groupby(cells, lambda cell: cell if cell & _KIND else cell & _LOOK):
            alike, step = list(group), 2 if key & _WIDTH else 1
            start, end = end, end + step * len(alike)
            if key & _STYLE not in styles:
                styles[key & _STYLE] = self._style_at(start)
            foreground, background, effects, hidden = styles[key & _STYLE]
            look = foreground, background, effects
            if key & _KIND >= lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
                runs.append(Run(start, len(alike), " " * len(alike), None, _background_of(key)))
            elif hidden:
                runs.append(Run(start, end - start, " " * (end - start), *look))
            elif key & _KIND:
                columns = range(start, end, step)
                runs += (Run(x, step, self._cluster_at(x), *look, True) for x in columns)
            else:
                text = "".join([chr(cell >> 2 & 0x1FFFFF or 32) for cell in alike])
                runs.append(Run(start, end - start, text, *look))
        return Row.of(runs, wraps[0])

    def _style_at(self, x: int) -> tuple[Colour, Colour, int, bool]:
        style = self._style
        self._read_cell(x, "STYLE", style)
        effects = sum(bit for name, bit in _EFFECTS.items() if getattr(style, name))
        return _colour(style.fg_color), _colour(style.bg_color), effects, style.invisible

    def _cluster_at(self, x: int) -> str:
        count = ffi.new("uint32_t*")
        self._read_cell(x, "GRAPHEMES_LEN", count)
        points = ffi.new("uint32_t[]", count[0])
        self._read_cell(x, "GRAPHEMES_BUF", points)
        return "".join(map(chr, points))

    # Selecting and finding

    def select(self, request: Select) -> None:
        columns, rows = self.size
        x, y = max(0, min(request.column, columns - 1)), max(0, min(request.row, rows - 1))
        if request.unit == "all":
            selection = init_sized("GhosttySelection")
            failed = lib.ghostty_terminal_select_all(self._handle, selection)
            self._set("SELECTION", ffi.NULL if failed else selection)
            return
        here, is_after = self._emulator.ref(x, y, "viewport"), request.column >= columns
        anchor = init_sized("GhosttyGridRef")
        if not request.extends or self._anchor is None:
            tracked = ffi.new("GhosttyTrackedGridRef*")
            point = ffi.new("GhosttyPointS*", [lib.GHOSTTY_POINT_TAG_VIEWPORT, [x, y]])
            _track(self._handle, point[0], tracked)
            self._anchor = ffi.gc(tracked[0], lib.ghostty_tracked_grid_ref_free)
            self._anchor_is_after = is_after
        # The anchor may have left the scrollback, or be on the other screen.
        lost = lib.ghostty_tracked_grid_ref_snapshot(self._anchor, anchor)
        if lost or (start := self._position(anchor)) is None:
            return
        column, row = self._position(here) or start
        ends = [start[1] * columns + start[0], row * columns + column]
        if request.unit == "cell":
            first, after = sorted((ends[0] + self._anchor_is_after, ends[1] + is_after))
            last = after - 1
        else:
            for ref in (anchor, here):
                ends += (at[1] * columns + at[0] for at in self._unit_around(ref, request.unit))
            first, last = min(ends), max(ends)
        if last < first:
            self.clear_selection()
            return
        selection = init_sized("GhosttySelection")
        selection.start = self._emulator.ref(first % columns, first // columns, "screen")[0]
        selection.end = self._emulator.ref(last % columns, last // columns, "screen")[0]
        self._set("SELECTION", selection)

    def clear_selection(self) -> None:
        self._set("SELECTION", ffi.NULL)

    def selected_text(self) -> str:
        selection = self._selection()
        return "" if selection is None else self._text_of(selection)

    def around_selection(self) -> tuple[str, str, str]:
        """All the text before the selection, the selection's own, and all after it."""
        if (selection := self._selection()) is None:
            return "", "", ""
        selected = self._text_of(selection)
        selection.start = self._emulator.ref(0, 0, "screen")[0]
        end = len(self._text_of(selection))
        selection.end = self._emulator.ref(self.size[0] - 1, self.size[1] - 1)[0]
        whole = self._text_of(selection)
        start = whole.rfind(selected, 0, end)
        if start < 0:
            return "", selected, ""
        return whole[:start], selected, whole[start + len(selected) :]

    def find(self, needle: str, older: bool = True) -> Found:
        """Selects and shows the next match, the newest first. An empty needle ends the search."""
        if needle != self._needle and self._search is not None:
            self._search = None
        self._needle = needle
        if not needle:
            return Found(0, 0)
        if self._search is None:
            self._search = _new("GhosttySearch", "search", self._handle)
            text = needle.encode(errors="replace")
            kept = ffi.from_buffer("uint8_t[]", text)
            wanted = ffi.new("GhosttyString*", [kept, len(text)])
            lib.ghostty_search_set(self._search, lib.GHOSTTY_SEARCH_OPT_NEEDLE, wanted)
        lib.ghostty_search_run(self._search)
        step = lib.GHOSTTY_SEARCH_OPT_SELECT_NEXT if older else lib.GHOSTTY_SEARCH_OPT_SELECT_PREV
        lib.ghostty_search_set(self._search, step, ffi.NULL)
        match, index, count = init_sized("GhosttySelection"), ffi.new("size_t*"), ffi.new("size_t*")
        if not self._read_search("SELECTED_MATCH", match):
            self.clear_selection()
            return Found(0, 0)
        self._read_search("SELECTED_INDEX", index)
        self._read_search("TOTAL_MATCHES", count)
        self._set("SELECTION", match)
        return Found(index[0] + 1, count[0])

    def _visible_matches(self, top: int) -> Iterator[Stretch]:
        if self._search is None:
            return
        columns, rows = self.size
        lib.ghostty_search_feed(self._search)
        matches = ffi.new("GhosttySelectionBuffer*")
        self._read_search("VIEWPORT_MATCHES", matches)
        kept = ffi.new("GhosttySelection[]", matches.len)
        matches.ptr, matches.cap = kept, matches.len
        if not self._read_search("VIEWPORT_MATCHES", matches):
            return
        for match in kept[0 : matches.len]:
            if len(ends := self._ends_of(match)) == 2:
                (left, first), (right, last) = ends
                for y in range(max(first, top), min(last + 1, top + rows)):
                    yield y - top, left if y == first else 0, right + 1 if y == last else columns

    def _unit_around(self, ref: Any, unit: str) -> list[tuple[int, int]]:
        options = init_sized(f"GhosttyTerminalSelect{unit.title()}Options")
        options.ref, selection = ref[0], init_sized("GhosttySelection")
        failed = getattr(lib, f"ghostty_terminal_select_{unit}")(self._handle, options, selection)
        return [] if failed else self._ends_of(selection)

    def _ends_of(self, selection: Any) -> list[tuple[int, int]]:
        ends = (self._position(ffi.addressof(end)) for end in (selection.start, selection.end))
        return [end for end in ends if end is not None]

    def _position(self, ref: Any) -> tuple[int, int] | None:
        """A cell's column, and its row from the start of the scrollback."""
        point, tag = ffi.new("GhosttyPointCoordinate*"), lib.GHOSTTY_POINT_TAG_SCREEN
        failed = lib.ghostty_terminal_point_from_grid_ref(self._handle, ref, tag, point)
        return None if failed else (point.x, point.y)

    def _selection(self) -> Any:
        selection, what = init_sized("GhosttySelection"), lib.GHOSTTY_TERMINAL_DATA_SELECTION
        return None if lib.ghostty_terminal_get(self._handle, what, selection) else selection

    def _text_of(self, selection: Any) -> str:
        return str(self._emulator._format_sel(selection, unwrap=True))

    # Input, as the program's current modes want it

    def encode_key(self, key: Key) -> bytes:
        sent = self._encode_key(key)
        # The emulator tells Ctrl+[ from Esc unasked. A shell would print the sequence as text.
        if _EXTENDED_KEY.fullmatch(sent) and self._encode_key(Key("a", "a", ALT)) == b"\x1ba":
            plain = self._encode_key(Key(key.name, key.text))
            if key.modifiers & CTRL and len(plain) == 1 and plain >= b"@":
                plain = bytes([plain[0] & 0x1F])
            return b"\x1b" + plain if key.modifiers & ALT else plain
        return sent

    def _encode_key(self, key: Key) -> bytes:
        event, text = _new("GhosttyKeyEvent", "key_event"), key.text.encode(errors="replace")
        lib.ghostty_key_event_set_action(event, lib.GHOSTTY_KEY_ACTION_PRESS)
        lib.ghostty_key_event_set_key(event, getattr(lib, f"GHOSTTY_KEY_{key.name.upper()}", 0))
        lib.ghostty_key_event_set_mods(event, key.modifiers)
        if text:
            lib.ghostty_key_event_set_utf8(event, text, len(text))
            lib.ghostty_key_event_set_unshifted_codepoint(event, ord(key.text.lower()[0]))
            if key.text != " ":
                lib.ghostty_key_event_set_consumed_mods(event, key.modifiers & SHIFT)
        lib.ghostty_key_encoder_setopt_from_terminal(self._keys, self._handle)
        return _encoded(lib.ghostty_key_encoder_encode, self._keys, event)

    def encode_paste(self, text: str) -> bytes:
        """Control characters become spaces, so pasted text cannot end its own brackets."""
        data = text.replace("\r\n", "\n").encode(errors="replace")
        copy, bracketed = ffi.new("char[]", data), self.brackets_pastes
        return _encoded(lib.ghostty_paste_encode, copy, len(data), bracketed, room=len(data) + 16)

    def encode_focus(self, gained: bool) -> bytes:
        if not self._emulator.mode(_FOCUS_REPORTS):
            return b""
        return b"\x1b[I" if gained else b"\x1b[O"

    def encode_mouse(self, mouse: Mouse) -> bytes:
        """Empty unless the program has asked for such events."""
        return self._report(mouse.action, mouse.button, mouse.column, mouse.row, mouse.modifiers)

    def turn_wheel(self, wheel: Wheel) -> bytes:
        """Scrolls the view, or returns what tells the program to scroll."""
        up, count = wheel.rows < 0, min(abs(wheel.rows), 100)
        if self._wants_mouse() and not wheel.modifiers & SHIFT:
            button = "four" if up else "five"
            report = self._report("press", button, wheel.column, wheel.row, wheel.modifiers)
            # Programs scroll about three rows for each report.
            return report * max(1, count // 3)
        if self.is_alternate and self._emulator.mode(_WHEEL_AS_ARROWS):
            return self.encode_key(Key("arrow_up" if up else "arrow_down")) * count
        self.scroll_to(self._scroll_bar().offset + wheel.rows)
        return b""

    def _report(self, action: str, button: str | None, x: int, y: int, modifiers: int) -> bytes:
        columns, rows = self.size
        event, size = (
            _new("GhosttyMouseEvent", "mouse_event"),
            init_sized("GhosttyMouseEncoderSize"),
        )
        size.cell_width, size.cell_height = _CELL_WIDTH, _CELL_HEIGHT
        size.screen_width, size.screen_height = columns * _CELL_WIDTH, rows * _CELL_HEIGHT
        lib.ghostty_mouse_encoder_setopt_from_terminal(self._mouse, self._handle)
        lib.ghostty_mouse_encoder_setopt(self._mouse, lib.GHOSTTY_MOUSE_ENCODER_OPT_SIZE, size)
        code = getattr(lib, f"GHOSTTY_MOUSE_ACTION_{action.upper()}")
        lib.ghostty_mouse_event_set_action(event, code)
        if button is not None:
            code = getattr(lib, f"GHOSTTY_MOUSE_BUTTON_{button.upper()}")
            lib.ghostty_mouse_event_set_button(event, code)
        lib.ghostty_mouse_event_set_mods(event, modifiers)
        x, y = max(0, min(x, columns - 1)), max(0, min(y, rows - 1))
        middle = [(x + 0.5) * _CELL_WIDTH, (y + 0.5) * _CELL_HEIGHT]
        lib.ghostty_mouse_event_set_position(event, middle)
        return _encoded(lib.ghostty_mouse_encoder_encode, self._mouse, event)

    def _wants_mouse(self) -> bool:
        return bool(self._emulator.get("mouse_tracking", "bool"))

    # The emulator's getters and setters. Those that return a bool say whether there was a value.

    def _set(self, option: str, value: Any) -> None:
        lib.ghostty_terminal_set(
            self._handle, getattr(lib, f"GHOSTTY_TERMINAL_OPT_{option}"), value
        )

    def _read_state(self, what: str, kind: str, initial: Any = None) -> Any:
        value, code = (
            ffi.new(f"{kind}*", initial),
            getattr(lib, f"GHOSTTY_RENDER_STATE_DATA_{what}"),
        )
        lib.ghostty_render_state_get(self._state, code, value)
        return value

    def _read_row(self, what: str, into: Any) -> bool:
        code = getattr(lib, f"GHOSTTY_RENDER_STATE_ROW_DATA_{what}")
        return not lib.ghostty_render_state_row_get(self._row, code, into)

    def _read_cell(self, x: int, what: str, into: Any) -> None:
        code = getattr(lib, f"GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_{what}")
        lib.ghostty_render_state_row_cells_select(self._cells, x)
        lib.ghostty_render_state_row_cells_get(self._cells, code, into)

    def _read_search(self, what: str, into: Any) -> bool:
        code = getattr(lib, f"GHOSTTY_SEARCH_DATA_{what}")
        return not lib.ghostty_search_get(self._search, code, into)


def _new(kind: str, name: str, *arguments: Any) -> Any:
    """An object of the library's, freed when it is collected."""
    made = ffi.new(f"{kind}*")
    if getattr(lib, f"ghostty_{name}_new")(ffi.NULL, made, *arguments):
        raise MemoryError(name)
    return ffi.gc(made[0], getattr(lib, f"ghostty_{name}_free"))


def _encoded(encode: Any, *arguments: Any, room: int = 256) -> bytes:
    buffer, length = ffi.new("char[]", room), ffi.new("size_t*")
    return b"" if encode(*arguments, buffer, room, length) else bytes(ffi.buffer(buffer, length[0]))


def _colour(colour: Any) -> Colour:
    if colour.tag == lib.GHOSTTY_STYLE_COLOR_RGB:
        rgb = colour.value.rgb
        return f"#{rgb.r:02x}{rgb.g:02x}{rgb.b:02x}"
    return int(colour.value.palette) if colour.tag == lib.GHOSTTY_STYLE_COLOR_PALETTE else None


def _background_of(blank: int) -> Colour:
    """An erased cell holds its colour in place of a character."""
    if blank & _KIND == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
        return blank >> 2 & 0xFF
    return "#" + (blank >> 2 & 0xFFFFFF).to_bytes(3, "little").hex()
