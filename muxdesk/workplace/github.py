"""Pull requests and their checks, through `gh api`, which is the same in every release of gh."""

import asyncio
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from muxdesk.base import advice
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.repository import Check, PullRequest
from muxdesk.workplace.as_user import AsUser
from muxdesk.workplace.forges import Address

_STATES: dict[str | None, str] = {
    None: "running",
    "pending": "running",
    "skipped": "skipped",
    "neutral": "skipped",
    "stale": "skipped",
    "success": "passed",
}
_ORDER = ("failed", "running", "passed", "skipped")
_SIGNED_OUT = re.compile(r"HTTP 401|gh auth login")
_PAGE, _MOST_PAGES = 100, 10


class WithoutGhError(MuxdeskError):
    pass


class GitHub:
    """One repository there."""

    def __init__(self, user: AsUser, address: Address) -> None:
        variables = dict(user.variables)
        if variables.get("GH_HOST") != address.host:
            # gh would send these to whichever server a remote names.
            for name in ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"):
                variables.pop(name, None)
        # Outside the repository, so that gh runs no git under its config.
        self._user, self._address = replace(user, folder=Path("/"), variables=variables), address

    async def require_sign_in(self) -> None:
        """It makes no request."""
        host = self._address.host
        if not self._user.find("gh"):
            raise WithoutGhError(self._or_elsewhere(f"gh is not installed{advice.on_host()}."))
        if (await self._user.run("gh", "auth", "token", f"--hostname={host}")).exit_code:
            reason = f"gh{advice.on_host()} is not signed in to {host}."
            raise WithoutGhError(self._or_elsewhere(reason))

    def _or_elsewhere(self, reason: str) -> str:
        host = self._address.host
        return reason if "github" in host else f"This repository is on {host}."

    async def find(self, owner: str, branch: str) -> PullRequest | None:
        """The open one, or else the latest."""
        query = urlencode({"head": f"{owner}:{branch}", "state": "all"})
        try:
            found = await self._json(f"pulls?{query}")
            if not found:
                return None
            plain = min(found, key=lambda each: each["state"] != "open")
            checks = await self._checks(plain["head"]["sha"]) if plain["state"] == "open" else ()
            return replace(_pull_request(plain), checks=checks)
        except (LookupError, TypeError) as error:
            raise self._odd_answer() from error

    async def create(self, head: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        fields = {"head": head, "base": base, "title": title, "body": body, "draft": draft}
        try:
            return _pull_request(await self._json("pulls", fields))
        except (LookupError, TypeError) as error:
            raise self._odd_answer() from error

    async def job_log(self, job_id: int) -> tuple[str, str]:
        """The command that prints it, and the log."""
        path = f"actions/jobs/{job_id:d}/logs"
        return " ".join(("gh", *self._command(path))), await self._api(path)

    async def _checks(self, commit: str) -> tuple[Check, ...]:
        runs, statuses = await asyncio.gather(
            self._pages(f"commits/{quote(commit)}/check-runs", "check_runs"),
            self._pages(f"commits/{quote(commit)}/status", "statuses"),
        )
        checks = [_check(each["context"], each["state"], each["target_url"]) for each in statuses]
        for each in runs:
            is_job = (each.get("app") or {}).get("slug") == "github-actions"
            job_id = each["id"] if is_job else None
            checks.append(_check(each["name"], each["conclusion"], each["html_url"], job_id))
        return tuple(sorted(checks, key=lambda each: (_ORDER.index(each.state), each.name)))

    async def _pages(self, path: str, key: str) -> list[Any]:
        found: list[Any] = []
        for page in range(1, _MOST_PAGES + 1):
            found += (await self._json(f"{path}?per_page={_PAGE}&page={page}"))[key]
            if len(found) < page * _PAGE:
                break
        return found

    async def _json(self, path: str, fields: object = None) -> Any:
        try:
            return json.loads(await self._api(path, json.dumps(fields) if fields else ""))
        except ValueError as error:
            raise self._odd_answer() from error

    def _command(self, path: str) -> tuple[str, ...]:
        repository = quote(self._address.path)
        return "api", f"--hostname={self._address.host}", f"repos/{repository}/{path}"

    async def _api(self, path: str, body: str = "") -> str:
        posting = ("--method=POST", "--input=-") if body else ()
        ran = await self._user.run("gh", *self._command(path), *posting, input=body)
        if not ran.exit_code:
            return ran.stdout
        if _SIGNED_OUT.search(ran.stderr):
            raise WithoutGhError(f"gh is no longer signed in to {self._address.host}.")
        if path.startswith("pulls?") and re.search(r"HTTP 40[34]", ran.stderr):
            raise WithoutGhError(f"gh's account has no access to {self._address.path}.")
        # GitHub gives the reason for a refusal only in the body.
        reasons = re.findall(r'"message":\s*"([^"]+)"', ran.stdout.partition('"errors"')[2])
        said = " ".join((ran.stderr.strip().removeprefix("gh: "), *reasons))
        raise MuxdeskError(f"gh failed: {said[:500]}")

    def _odd_answer(self) -> MuxdeskError:
        return MuxdeskError(f"{self._address.host} does not answer as GitHub does.")


def _pull_request(plain: Any) -> PullRequest:
    is_draft = plain["state"] == "open" and plain.get("draft")
    state: Any = "merged" if plain.get("merged_at") else "draft" if is_draft else plain["state"]
    return PullRequest(plain["number"], plain["title"], plain["html_url"], state)


def _check(name: str, outcome: str | None, url: str | None, job_id: int | None = None) -> Check:
    state: Any = _STATES.get(outcome, "failed")
    return Check(name, state, url or "", job_id)
