"""Chooses where a chat's project environment is loaded: in its sandbox, or outside."""

from pathlib import Path

from muxdesk.conversation.sessions import Session
from muxdesk.shell.folder_reading import Confined
from muxdesk.shell.project_environment import (
    ProjectEnvironment,
    Use,
    problems_in,
    project_environment,
)
from muxdesk.shell.sandbox import Sandbox
from muxdesk.storage.settings import Settings
from muxdesk.tools.provider_keys import secret_names


def is_confined(session: Session) -> bool:
    """Whether the user has asked that nothing run outside the sandbox unasked."""
    return session.access in ("sandbox", "plan") or session.read_only


def problems_of(session: Session, folder: Path) -> list[str]:
    uses: list[Use] = ["sandbox", "outside"] if is_confined(session) else ["outside"]
    if session.mcp_servers:
        uses.append("server")
    return problems_in(folder, *uses)


async def environment_in(
    folder: Path,
    settings: Settings,
    sandbox: Sandbox,
    session: Session,
    *,
    sandboxed: bool,
    cwd: Path | None = None,
) -> ProjectEnvironment:
    names = await secret_names(settings)
    if not (sandboxed and is_confined(session)):
        return await project_environment(folder, names, cwd=cwd)
    confined = Confined(
        sandbox, lambda: sandbox.confine(folder, network=False, read_only=True).argv
    )
    return await project_environment(folder, names, "sandbox", confined, cwd)
