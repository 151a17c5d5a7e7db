"""What the experiments did in each session. It is worked out from the messages, and kept here."""

import dataclasses
from collections.abc import Iterable

from muxdesk.base.records import record
from muxdesk.protocol.experiments import Miss
from muxdesk.storage.database import Database
from muxdesk.storage.rows import pack, unpack

_RECENT_MISSES = 5


@record
class Tally:
    """One experiment's work on outputs of one size, and what that meant for one model's input."""

    experiment: str
    # The output's bytes, rounded up to a power of two.
    size: int
    model: str
    calls: int = 0
    failures: int = 0
    misses: int = 0
    bytes_before: int = 0
    bytes_after: int = 0
    seconds: float = 0.0
    # Net tokens saved, by the price that they would have had. Negative where more were spent.
    fresh: int = 0
    written: int = 0
    cached: int = 0
    output: int = 0


_SUMS = ", ".join(f"sum({each.name})" for each in dataclasses.fields(Tally)[3:])
_LIVING = "session_id NOT IN (SELECT id FROM sessions WHERE deleted_at IS NOT NULL)"


class EvidenceCache:
    """`basis` names the settings that the figures depend on. Another one makes all stale."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def stale(self, basis: str) -> list[str]:
        """The sessions that have changed since they were saved here, the latest first."""
        with self._database.reading() as db:
            found = db.execute(
                """
                SELECT id FROM sessions s LEFT JOIN weighed w ON w.session_id = s.id
                WHERE deleted_at IS NULL AND (w.updated_at IS NOT s.updated_at OR basis IS NOT ?)
                ORDER BY s.updated_at DESC
                """,
                (basis,),
            )
            return [session_id for (session_id,) in found]

    def is_fresh(self, session_id: str, updated_at: float, basis: str) -> bool:
        query = "SELECT 1 FROM weighed WHERE session_id = ? AND updated_at = ? AND basis = ?"
        with self._database.reading() as db:
            return any(db.execute(query, (session_id, updated_at, basis)))

    def save(
        self,
        session_id: str,
        updated_at: float,
        basis: str,
        tallies: Iterable[Tally],
        misses: Iterable[Miss],
    ) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM weighed WHERE session_id = ?", (session_id,))
            db.execute("INSERT INTO weighed VALUES (?, ?, ?)", (session_id, updated_at, basis))
            rows = [
                *(("tallies", (session_id, *dataclasses.astuple(each))) for each in tallies),
                *(("misses", dataclasses.astuple(each)) for each in misses),
            ]
            for table, row in rows:
                values = [pack(each) if isinstance(each, str) else each for each in row]
                db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", values)

    def tallies(self, session_id: str | None = None) -> list[Tally]:
        """Summed over all sessions, or of one."""
        where, parameters = ("session_id = ?", [session_id]) if session_id else (_LIVING, [])
        query = (
            f"SELECT experiment, size, model, {_SUMS} FROM tallies WHERE {where} GROUP BY 1, 2, 3"
        )
        with self._database.reading() as db:
            found = db.execute(query, parameters).fetchall()
        return [Tally(name, size, unpack(model), *sums) for name, size, model, *sums in found]

    def recent_misses(self, experiment: str) -> list[Miss]:
        query = f"SELECT * FROM misses WHERE experiment = ? AND {_LIVING} ORDER BY at DESC LIMIT ?"
        with self._database.reading() as db:
            found = db.execute(query, (experiment, _RECENT_MISSES)).fetchall()
        return [
            Miss(name, session, message, log, unpack(subject), bool(by_user), at)
            for name, session, message, log, subject, by_user, at in found
        ]
