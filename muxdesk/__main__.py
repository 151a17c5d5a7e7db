"""The `muxdesk` command: a subcommand if one is named, else the window."""

import sys

_DRAWERS = {"pdf": "muxdesk.workplace.viewing.pdf_child", "svg": "muxdesk.ui.pictures.svg_child"}


def main() -> int:
    # A bundle has no separate Python, so it runs its helper processes through this entry point.
    if sys.argv[1:2] == ["--keeper"]:
        from muxdesk.shell.keeper.entry import main as keep

        return keep(sys.argv[2:])
    if sys.argv[1:] == ["--diagram"]:
        from muxdesk.ui.markdown.mermaid_child import main as draw

        return draw()
    if sys.argv[1:2] == ["--draw"]:
        from importlib import import_module

        from muxdesk.base.children import draw_for_parent

        return draw_for_parent(import_module(_DRAWERS[sys.argv[2]]).draw, *sys.argv[3:])
    if sys.argv[1:2] == ["--typeset"]:
        from muxdesk.ui.markdown.typesetter import typeset_for_parent

        return typeset_for_parent(*sys.argv[2:3])
    # Every connection to a host waits for these, so they skip the parser.
    if sys.argv[1:2] == ["--askpass"]:
        from muxdesk.remote.askpass import main as ask

        return ask(*sys.argv[2:4])
    if sys.argv[1:3] == ["serve", "--link"]:
        from muxdesk.remote.relay import main as relay

        return relay(*sys.argv[3:4])
    if sys.argv[1:3] == ["serve", "--linked"]:
        from muxdesk.cli.linked import main as serve

        return serve(*sys.argv[3:])
    from muxdesk.cli.main import run_command_line

    return run_command_line(sys.argv[1:], open_window=_open_window)


def _open_window(folder: str | None) -> int:
    from muxdesk.ui.app import run_window

    return run_window(folder)


if __name__ == "__main__":
    sys.exit(main())
