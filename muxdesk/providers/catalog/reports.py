"""What servers have said about their models, kept on disk between runs."""

import json
import logging
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path

from muxdesk.base.files import write_atomically
from muxdesk.providers.catalog.profile import Facts, checked_facts
from muxdesk.providers.endpoints import Endpoint

_log = logging.getLogger(__name__)


@dataclass
class ServerReport:
    # A report says nothing about a server at another address.
    base_url: str
    listed: list[str] = field(default_factory=list)
    facts: dict[str, Facts] = field(default_factory=dict)
    # A mark of the key that it last answered, or empty if it has failed since.
    answered: str = ""


class Reports:
    """A cache: a damaged file is ignored, and one that cannot be written costs only a restart."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reports: dict[str, ServerReport] | None = None
        self._saving = threading.Lock()

    def of(self, endpoint: Endpoint) -> ServerReport:
        if self._reports is None:
            self._reports = self._load()
        name, base_url = endpoint.info.name, endpoint.info.base_url
        if name not in self._reports or self._reports[name].base_url != base_url:
            self.replace(endpoint, ServerReport(base_url))
        return self._reports[name]

    def replace(self, endpoint: Endpoint, report: ServerReport) -> None:
        # Never changed in place, so `save` can run in a thread.
        self._reports = {**(self._reports or {}), endpoint.info.name: report}

    def save(self) -> None:
        with self._saving:
            plain = {name: asdict(each) for name, each in (self._reports or {}).items()}
            try:
                write_atomically(self._path, json.dumps(plain).encode())
            except OSError as error:
                _log.warning("Could not save %s: %s", self._path, error)

    def _load(self) -> dict[str, ServerReport]:
        try:
            return {
                name: ServerReport(
                    plain["base_url"],
                    [str(model) for model in plain["listed"]],
                    {model: checked_facts(facts)[0] for model, facts in plain["facts"].items()},
                    str(plain.get("answered", "")),
                )
                for name, plain in json.loads(self._path.read_bytes()).items()
            }
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {}
