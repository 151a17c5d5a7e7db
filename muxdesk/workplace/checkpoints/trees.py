"""Which files differ between the git trees of two snapshots. Everything here blocks."""

from collections.abc import Callable, Iterable, Mapping

from muxdesk.workplace.checkpoints.comparison import Blob, Difference, Snapshot
from muxdesk.workplace.checkpoints.contents import LINK

_MOST_ARGUMENTS = 100


class Trees:
    """`ask_git` runs a command with `-z`. `usual_modes` has the permissions for each git mode."""

    def __init__(self, ask_git: Callable[..., list[str]], usual_modes: Mapping[str, int]) -> None:
        self._ask_git = ask_git
        self._usual_modes = usual_modes

    def differences(
        self, before: Snapshot, after: Snapshot, also: Iterable[str]
    ) -> tuple[dict[str, Difference], list[str]]:
        """The files, with those in `also` even if they are the same, and the new folders."""
        files, folders = self._changed(before, after)
        modes = {name for name, _ in before.modes.items() ^ after.modes.items()}
        return files | self._same_content(before, after, {*also, *modes} - files.keys()), folders

    def _changed(
        self, before: Snapshot, after: Snapshot
    ) -> tuple[dict[str, Difference], list[str]]:
        files: dict[str, Difference] = {}
        folders: list[str] = []
        if before.tree == after.tree:
            return files, folders
        words = iter(self._ask_git("diff-tree", "-t", "-M", "-l400", before.tree, after.tree))
        for header in words:
            old_mode, new_mode, old_id, new_id, how = header[1:].split()
            source = next(words)
            name = next(words) if how[0] == "R" else source
            if new_mode == "040000" and how != "M":
                folders.append(f"{name}/")
            old = self._blob(before, source, old_mode, old_id)
            new = self._blob(after, name, new_mode, new_id)
            if source == name and (old or new):
                files[name] = Difference(name, old, new)
            elif old and new:
                files[source] = Difference(source, old, None)
                files[name] = Difference(name, None, new, source)
        return files, folders

    def _same_content(
        self, before: Snapshot, after: Snapshot, names: set[str]
    ) -> dict[str, Difference]:
        files = {name: Difference(name, None, None) for name in names}
        chosen = names if len(names) < _MOST_ARGUMENTS else ()
        for line in self._ask_git("ls-tree", "-r", after.tree, "--", *chosen) if names else ():
            header, _, name = line.partition("\t")
            mode, _, blob_id = header.split()
            if name in names:
                sides = (self._blob(each, name, mode, blob_id) for each in (before, after))
                files[name] = Difference(name, next(sides), next(sides))
        return files

    def _blob(self, snapshot: Snapshot, name: str, git_mode: str, blob_id: str) -> Blob | None:
        if git_mode == "120000":
            return Blob(blob_id, LINK)
        usual = self._usual_modes.get(git_mode)
        return None if usual is None else Blob(blob_id, snapshot.modes.get(name, usual))
