"""Starting, steering and stopping turns."""

import asyncio
import importlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.codec import from_plain
from muxdesk.conversation.events import TurnEnded
from muxdesk.conversation.history import in_context
from muxdesk.conversation.messages import Message, Notice
from muxdesk.conversation.models import normalize_model
from muxdesk.conversation.parts import Text, ToolCall, UserPart
from muxdesk.conversation.plans import proposed_plan
from muxdesk.conversation.projection import CONTINUE
from muxdesk.conversation.sessions import Draft, DraftKind, JobNote, Outcome, Session, WorktreeStart
from muxdesk.protocol import comments
from muxdesk.protocol.errors import StorageError
from muxdesk.service.api.session_options import chosen_options, new_session
from muxdesk.service.api.sessions import Sessions
from muxdesk.service.api.titles import title_for
from muxdesk.service.compaction.amendments import amendments_after, repeat_amendments
from muxdesk.service.core import Core
from muxdesk.service.recovery import recover
from muxdesk.service.runtime import Runtime, Runtimes
from muxdesk.service.turn.job_news import news
from muxdesk.service.turn.loop import run_own_command, run_turn


class Chat:
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._runtimes = runtimes
        self._sessions = Sessions(core, runtimes)

    async def warm_up(self, model: str) -> None:
        """Loads what the first turn would otherwise wait for."""
        await asyncio.to_thread(_load_turn_code)
        await self._core.shell_variables.wait()
        # A model that is not set up gets its error when it is used.
        with suppress(MuxdeskError):
            await self._core.gateway.warm_up(model)

    async def start(
        self,
        unsaved: Session,
        parts: Sequence[UserPart],
        worktree: WorktreeStart | None = None,
        kind: DraftKind = "message",
        worktree_base: str = "",
    ) -> Session:
        """Stores a chat with these options and its first message, or nothing at all."""
        _not_empty(parts)
        session = await self._sessions.create(
            **chosen_options(unsaved),
            worktree=worktree,
            worktree_base=worktree_base,
            worktree_name=unsaved.title or self._title_for(parts),
        )
        try:
            await self.submit(session.id, Draft(tuple(parts), kind=kind))
        except MuxdeskError:
            await self._sessions.delete(session.id)
            raise
        return session

    async def send(self, session_id: str, parts: Sequence[UserPart]) -> None:
        """Returns once the message is stored: as the start of a turn, or queued behind one."""
        await self.submit(session_id, Draft(tuple(parts)))

    async def steer(self, session_id: str, parts: Sequence[UserPart]) -> None:
        """Like `send`, but a running turn takes the message with its next request."""
        await self.submit(session_id, Draft(tuple(parts), kind="steering"))

    async def send_review(self, session_id: str, review: Sequence[comments.Comment]) -> None:
        """As one message. The comments that were kept for the chat are then dropped."""
        await self.send(session_id, [Text(await self.review_text(session_id, review))])
        self._core.store.set_state(comments.state_key(session_id), "")

    async def review_text(self, session_id: str | None, review: Sequence[comments.Comment]) -> str:
        """The message that these comments become. It quotes no secrets."""
        from muxdesk.workplace.viewing.privacy import without_secrets
        from muxdesk.workplace.workplace import Workplace

        session = self._core.store.session(session_id) if session_id else None
        workplace = Workplace.of(session, self._core.home) if session else None
        safe = without_secrets(workplace, review, self._core.masker(session_id))
        folder = session.folder if session else None
        return comments.as_message(await asyncio.to_thread(list, safe), folder)

    async def run_command(self, session_id: str, script: str) -> None:
        """Runs it as the user, after any turn. The model sees it with the next message."""
        await self.submit(session_id, Draft((Text(script),), kind="command"))

    async def submit(self, session_id: str, draft: Draft) -> None:
        self._core.check_settings()
        await self._core.learn_stored_keys()
        await self._await_skills(draft.parts)
        runtime = self._runtimes[session_id]
        draft = self._checked(runtime, draft)
        if not self._core.store.session(session_id).model:
            # It was imported before any model was set up.
            self._core.journal.update(session_id, model=(await new_session(self._core, {})).model)
        if runtime.busy:
            runtime.set_queue((*runtime.stored_queue(), draft))
            return
        with runtime.driving():
            self._begin(runtime, draft)

    async def edit(self, session_id: str, message_id: str, parts: Sequence[UserPart]) -> None:
        """Sends `parts` in place of a user message, on a new branch."""
        self._core.check_settings()
        await self._core.learn_stored_keys()
        await self._await_skills(parts)
        runtime = self._runtimes[session_id]
        checked = self._complete(session_id, parts)
        original = self._core.store.message(session_id, message_id)
        if original.role != "user":
            raise MuxdeskError("Only your own messages can be edited.")
        amendments = await amendments_after(self._core, session_id, original.parent_id)
        with runtime.driving():
            self._core.journal.append_beside(session_id, original, Message("user", checked))
            repeat_amendments(self._core, session_id, amendments)
            self._answer(runtime, checked)

    async def regenerate(self, session_id: str, message_id: str, model: str | None = None) -> None:
        """Asks again in place of a reply, on a new branch. Earlier calls do not run again."""
        self._core.check_settings()
        runtime = self._runtimes[session_id]
        reply = self._core.store.message(session_id, message_id)
        if reply.role != "assistant":
            raise MuxdeskError("Only a reply can be regenerated.")
        amendments = await amendments_after(self._core, session_id, reply.parent_id)
        with runtime.driving():
            if model is not None:
                facts = self._core.facts(normalize_model(model))
                self._core.journal.update(session_id, model=facts.id)
            self._promise_reply(session_id)
            self._core.journal.move_head(session_id, reply.parent_id)
            repeat_amendments(self._core, session_id, amendments)
            self._start(runtime)

    async def resume(self, session_id: str) -> None:
        """Carries on after a pause, a stop or a failure."""
        self._core.check_settings()
        runtime = self._runtimes[session_id]
        with runtime.driving():
            history = self._core.journal.history(session_id)
            if not history:
                raise MuxdeskError("There is nothing to continue. Send a message first.")
            messages = in_context(history).messages
            last = next(
                (m for m in reversed(messages) if m.role != "assistant" or m.text.strip()), None
            )
            if last is not None and last.role == "assistant":
                self._send(runtime, (Text(CONTINUE),))
            else:
                self._promise_reply(session_id)
                self._start(runtime)

    async def stop(self, session_id: str) -> None:
        """Queued messages stay queued, and background jobs keep running."""
        await self._runtimes[session_id].stop()

    async def wait(self, session_id: str) -> None:
        await self._runtimes[session_id].wait()

    async def answer(self, session_id: str, request_id: str, decision: Decision) -> bool:
        """False if the request had already closed."""
        runtime = self._runtimes[session_id]
        asked = next((each for each in runtime.live.approvals if each.id == request_id), None)
        if asked is None or not runtime.answer(request_id, decision):
            return False
        if decision.choice == "reads" and "reads" in asked.choices:
            self._core.change_setting("tools.allow_reads", True)
        return True

    async def answer_question(self, session_id: str, question_id: str, text: str | None) -> bool:
        """None, or no words, skips it. False if the question had already closed."""
        return self._runtimes[session_id].answer_question(question_id, (text or "").strip() or None)

    async def edit_queued(self, session_id: str, draft: Draft) -> None:
        runtime = self._runtimes[session_id]
        draft = self._checked(runtime, draft)
        _queued(runtime, draft.id)
        runtime.set_queue(
            tuple(draft if each.id == draft.id else each for each in runtime.stored_queue())
        )

    async def cancel_queued(self, session_id: str, draft_id: str) -> None:
        self._runtimes[session_id].unqueue(draft_id)

    async def send_queued(self, session_id: str, draft_id: str) -> None:
        """Sends one queued message now, stopping the turn that it waits for."""
        runtime = self._runtimes[session_id]
        _queued(runtime, draft_id)
        await runtime.stop()
        self._send_queued(runtime, _queued(runtime, draft_id))

    def send_next_queued(self, runtime: Runtime) -> None:
        """Only from a queue that this process shows: the CLI leaves the window's alone."""
        if runtime.live.queue and (queue := runtime.stored_queue()):
            self._send_queued(runtime, next(iter(runtime.steering()), queue[0]))

    def wake_if_wanted(self, runtime: Runtime) -> None:
        """Starts a turn in an idle chat for a background job that the model waits for."""
        if runtime.busy or runtime.wakes is None:
            return
        # Another process may be driving the chat, or it may have just been deleted.
        with suppress(MuxdeskError), runtime.driving():
            if wanted := [note for note in news(runtime) if note.wakes]:
                self._wake(runtime, wanted[0], runtime.wakes)

    def _wake(self, runtime: Runtime, note: JobNote, earlier: int) -> None:
        self._core.check_settings()
        job, limit = note.job, self._core.settings.tools.wake_limit
        text = f"“{job.name}” {job.ending if job.has_ended else 'printed the expected line'}."
        if earlier >= limit:
            runtime.wakes = None
            text += f" Jobs have woken the model {limit} times in a row, so it waits for you."
            self._core.journal.note(runtime.session_id, "paused", text)
            self._core.journal.update(runtime.session_id, outcome="paused")
            return
        woken = Message("notice", (Text(f"{text} The model continues."),), notice=Notice("woken"))
        self._core.journal.append(runtime.session_id, replace(woken, turn_id=woken.id))
        self._promise_reply(runtime.session_id)
        self._start(runtime, wakes=earlier + 1)

    def _checked(self, runtime: Runtime, draft: Draft) -> Draft:
        if draft.kind == "command":
            if any(not isinstance(part, Text) for part in draft.parts):
                raise MuxdeskError("A command takes no attachments. Remove them, or the “!”.")
            if not Message("user", draft.parts).text.strip():
                raise MuxdeskError("Type a command after the “!”.")
            return draft
        # A model's prompt for its sub-agent must not call what only the user may.
        if runtime.delegation and not runtime.busy:
            return replace(draft, parts=_not_empty(draft.parts))
        return replace(draft, parts=self._complete(runtime.session_id, draft.parts))

    def _begin(self, runtime: Runtime, draft: Draft) -> None:
        if draft.kind != "command":
            self._send(runtime, draft.parts)
            return
        script, session_id = Message("user", draft.parts).text.strip(), runtime.session_id
        shown = self._core.masker(session_id).mask(script)
        call = ToolCall(new_id("call"), "bash", json.dumps({"script": shown}))
        message = Message("notice", (Text(shown), call), notice=Notice("command"))
        self._core.journal.append(session_id, message)
        with suppress(StorageError):
            self._core.journal.update(session_id, archived=False)
        running = run_own_command(runtime, replace(call, arguments=json.dumps({"script": script})))
        runtime.start("running", running, partial(self._on_finished, runtime))

    def _send_queued(self, runtime: Runtime, draft: Draft) -> None:
        with runtime.driving():
            # In this order a crash in between repeats the message and does not lose it.
            self._begin(runtime, draft)
            runtime.unqueue(draft.id)

    async def _await_skills(self, parts: Sequence[UserPart]) -> None:
        """The user's shell may name the folder that they are in."""
        if any(isinstance(part, Text) and part.text.lstrip().startswith("/") for part in parts):
            await self._core.shell_variables.wait()

    def _complete(self, session_id: str, parts: Sequence[UserPart]) -> tuple[UserPart, ...]:
        """With the text of the skill or custom command that the message calls, if any."""
        from muxdesk.workplace.invocation import with_invocation

        session, tools = self._core.store.session(session_id), self._core.settings.tools
        return _not_empty(with_invocation(parts, session, from_home=tools.set_up_from_home))

    def _send(self, runtime: Runtime, parts: tuple[UserPart, ...]) -> None:
        self._core.journal.append(runtime.session_id, Message("user", parts))
        self._answer(runtime, parts)

    def _answer(self, runtime: Runtime, parts: tuple[UserPart, ...]) -> None:
        session_id = runtime.session_id
        # The message is stored, so a failure from here on must not look like a failed send.
        with suppress(StorageError):
            self._promise_reply(session_id)
            changes: dict[str, object] = {"archived": False, "outcome": "running"}
            if not self._core.store.session(session_id).title:
                changes |= {"title": self._title_for(parts), "title_is_draft": True}
            self._core.journal.update(session_id, **changes)
        self._start(runtime)

    def _title_for(self, parts: Sequence[UserPart]) -> str:
        return title_for(parts, self._core.masker().mask)

    def _promise_reply(self, session_id: str) -> None:
        """A stop or a crash before the first request then still leaves a reply to retry from.

        Without one, the reply that was being regenerated would have no sibling to be reached by.
        """
        self._core.store.checkpoint(session_id, Message("assistant"))

    def _start(self, runtime: Runtime, wakes: int = 0) -> None:
        runtime.wakes = wakes
        with suppress(StorageError):
            if self._core.store.session(runtime.session_id).outcome != "running":
                self._core.journal.update(runtime.session_id, outcome="running")
        runtime.start("running", run_turn(runtime), partial(self._on_finished, runtime))

    def _outcome(self, ended: TurnEnded) -> Outcome:
        if ended.outcome == "failed" or ended.outcome == "paused":
            return ended.outcome
        is_planning = self._core.store.session(ended.session_id).access == "plan"
        last = self._core.journal.history(ended.session_id)[-1:] if is_planning else ()
        return "planned" if any(map(proposed_plan, last)) else ""

    def _on_finished(self, runtime: Runtime, task: "asyncio.Task[TurnEnded]") -> None:
        session_id = runtime.session_id
        ended = TurnEnded(session_id, "stopped") if task.cancelled() else task.result()
        with suppress(StorageError):
            if task.cancelled():
                recover(self._core, session_id, "stopped")
            unread = ended.outcome != "stopped" and runtime.delegation is None
            self._core.journal.update(session_id, unread=unread, outcome=self._outcome(ended))
            if ended.outcome != "done" and runtime.steering():
                # They were meant for this turn, and must not slip into another.
                runtime.set_queue(tuple(map(_no_longer_steering, runtime.stored_queue())))
        self._core.events.emit(ended)
        if ended.outcome == "done":
            self.send_next_queued(runtime)
            self.wake_if_wanted(runtime)
        else:
            runtime.wakes = None


def _no_longer_steering(draft: Draft) -> Draft:
    return replace(draft, kind="message") if draft.kind == "steering" else draft


def _load_turn_code() -> None:
    from_plain(Message, {"role": "user"})
    for module in ("muxdesk.tools.toolbox", "muxdesk.system1.local"):
        importlib.import_module(module)


def _not_empty(parts: Sequence[UserPart]) -> tuple[UserPart, ...]:
    kept = tuple(part for part in parts if not isinstance(part, Text) or part.text.strip())
    if not kept:
        raise MuxdeskError("The message is empty. Type something or attach a file.")
    return kept


def _queued(runtime: Runtime, draft_id: str) -> Draft:
    for draft in runtime.stored_queue():
        if draft.id == draft_id:
            return draft
    raise MuxdeskError("That message has already been sent. Edit it in the transcript.")
