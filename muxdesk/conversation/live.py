"""What a session is doing right now, folded from its events.

The service keeps one per session, so a view that opens in mid-turn starts from the same state
that it would have reached by listening.
"""

from dataclasses import replace

from muxdesk.base.records import record
from muxdesk.conversation import events
from muxdesk.conversation.approvals import ApprovalRequest, Grant, Question
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Part, Reasoning, Text, ToolCall
from muxdesk.conversation.requests import ReplyPart
from muxdesk.conversation.sessions import Activity, ChildRun, Draft, Job


@record
class LiveState:
    activity: Activity = "idle"
    reply: Message | None = None
    tools: tuple[events.ToolProgress, ...] = ()
    approvals: tuple[ApprovalRequest, ...] = ()
    retry: events.RetryScheduled | None = None
    queue: tuple[Draft, ...] = ()
    questions: tuple[Question, ...] = ()
    # Background jobs, also those that have ended.
    jobs: tuple[Job, ...] = ()
    children: tuple[ChildRun, ...] = ()
    grants: tuple[Grant, ...] = ()
    # In the foreground or the background.
    running_jobs: tuple[Job, ...] = ()

    def after(self, event: events.SessionEvent) -> "LiveState":
        match event:
            case events.ReplyDelta() if self.reply is not None:
                parts = extend_parts(self.reply.parts, event.index, event.part)
                return replace(self, reply=replace(self.reply, parts=parts), retry=None)
            case events.ActivityChanged():
                return replace(self, activity=event.activity, retry=None)
            case events.ReplyStarted():
                return replace(self, reply=event.message)
            case events.ReplyDiscarded():
                return replace(self, reply=None)
            case events.RetryScheduled():
                return replace(
                    self, retry=event, reply=self.reply and replace(self.reply, parts=())
                )
            case events.MessageAdded():
                done = {result.call_id for result in event.entry.message.results}
                tools = tuple(tool for tool in self.tools if tool.call.id not in done)
                return replace(self, reply=None, retry=None, tools=tools)
            case events.ToolProgress():
                by_call = {tool.call.id: tool for tool in (*self.tools, event)}
                return replace(self, tools=tuple(by_call.values()))
            case events.ApprovalRequested():
                return replace(self, approvals=(*self.approvals, event.request))
            case events.ApprovalClosed():
                still_open = tuple(each for each in self.approvals if each.id != event.request_id)
                return replace(self, approvals=still_open)
            case events.QuestionAsked():
                return replace(self, questions=(*self.questions, event.question))
            case events.QuestionClosed():
                others = (each for each in self.questions if each.id != event.question_id)
                return replace(self, questions=tuple(others))
            case events.JobChanged(_, job):
                jobs = _with(self.jobs, job) if job.background else self.jobs
                running = tuple(e for e in _with(self.running_jobs, job) if e.status == "running")
                return replace(self, jobs=jobs, running_jobs=running)
            case events.GrantsChanged():
                return replace(self, grants=event.grants)
            case events.ChildChanged():
                by_chat = {child.session_id: child for child in (*self.children, event.child)}
                return replace(self, children=tuple(by_chat.values()))
            case events.QueueChanged():
                return replace(self, queue=event.queue)
            case events.TurnEnded():
                return replace(self, reply=None, tools=(), approvals=(), retry=None, questions=())
        return self


def _with(jobs: tuple[Job, ...], changed: Job) -> tuple[Job, ...]:
    return tuple({job.process_id: job for job in (*jobs, changed)}.values())


def extend_parts(parts: tuple[Part, ...], index: int, delta: ReplyPart) -> tuple[Part, ...]:
    if index >= len(parts):
        return (*parts, delta)
    grown = parts[index]
    if isinstance(grown, ToolCall) and isinstance(delta, ToolCall):
        grown = replace(
            grown, name=delta.name or grown.name, arguments=grown.arguments + delta.arguments
        )
    elif isinstance(grown, Text | Reasoning) and not isinstance(delta, ToolCall):
        grown = replace(grown, text=grown.text + delta.text)
    return (*parts[:index], grown, *parts[index + 1 :])
