"""The three folders that a chat's work belongs to."""

import os
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.base.records import record
from muxdesk.base.repositories import holds_home, repository_root
from muxdesk.conversation.sessions import Session


@record
class Workplace:
    """Its paths have their symlinks resolved."""

    # What rules and trust belong to: the user's own checkout, also for a chat in a worktree.
    project: Path
    # The top of the checkout or worktree. Outside a repository, the working folder.
    root: Path
    # Where commands run and relative paths start.
    folder: Path

    @classmethod
    def at(cls, folder: Path | str) -> "Workplace":
        folder = Path(os.path.realpath(folder))
        root = repository_root(folder) or folder
        return cls(root, root, folder)

    @classmethod
    def of(cls, session: Session, home: Home) -> "Workplace":
        if session.folder:
            place = cls.at(session.folder)
            inside = f"/{place.folder.relative_to(place.root)}".removesuffix("/.")
            if session.project and session.project.endswith(inside):
                return cls(Path(session.project.removesuffix(inside)), place.root, place.folder)
            return place
        # It is no part of a repository that happens to hold muxdesk's data.
        scratch = Path(os.path.realpath(home.scratch(session.id)))
        return cls(scratch, scratch, scratch)

    @property
    def folder_in_project(self) -> Path:
        """The working folder's twin in the project, which is what a rule names."""
        return self.project / self.folder.relative_to(self.root)

    def bounds_of(self, folder: Path) -> Path:
        """What the instructions and skills of one of its folders may import from."""
        # Below a repository of dotfiles, a folder may have come from anywhere.
        if not holds_home(self.root):
            return self.root
        return self.folder if folder.is_relative_to(self.folder) else folder

    @property
    def folders_from_root(self) -> list[Path]:
        upwards = [self.folder, *self.folder.parents]
        return upwards[upwards.index(self.root) :: -1]
