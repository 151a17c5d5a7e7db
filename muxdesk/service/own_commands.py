"""Commands that muxdesk runs on the user's word. Each is a job of its chat, with a log."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from muxdesk.service.runtime import Runtime
from muxdesk.shell.orders import bash_order
from muxdesk.shell.project_environment import problems_in, project_environment
from muxdesk.shell.task import Task
from muxdesk.tools.provider_keys import secret_names
from muxdesk.workplace.git import without_git_variables


async def start_own_command(
    runtime: Runtime,
    name: str,
    script: str,
    folder: Path,
    variables: Mapping[str, str],
    *,
    background: bool = False,
) -> Task:
    """Outside the sandbox, and with no time-out."""
    settings = runtime.core.settings
    project = await project_environment(folder, await secret_names(settings))
    environment = without_git_variables(project.variables) | dict(variables)
    # If it fails for want of a variable, its log says why.
    notes = "".join(f"echo {shlex.quote(each)}\n" for each in problems_in(folder, "outside"))
    order = bash_order(script, folder, environment, settings.tools.log_cap_mib << 20, None, notes)
    return runtime.toolbox.kit.tasks.start(
        order, name=name, background=background, timeout_secs=None
    )
