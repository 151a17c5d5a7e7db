"""Stand-ins for the images and PDFs that a server cannot read."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Image, Part, Text, ToolResult
from muxdesk.conversation.repair import well_formed
from muxdesk.providers.catalog.profile import Profile

Medium = Image | Attachment


def media_in(messages: Sequence[Message]) -> list[Medium]:
    return [each for message in messages for part in message.parts for each in media_of(part)]


def media_of(part: Part) -> tuple[Medium, ...]:
    if isinstance(part, ToolResult):
        return (*part.images, part.document) if part.document else part.images
    return (part,) if isinstance(part, Medium) else ()


def data_of(medium: Medium) -> str:
    if isinstance(medium, Image):
        return medium.data
    return medium.pdf.data if medium.pdf else ""


def media_key(medium: Medium) -> str:
    data = data_of(medium)
    return f"{len(data)}-{zlib.crc32(data.encode()):08x}"


def with_stand_ins(messages: tuple[Message, ...], profile: Profile) -> tuple[Message, ...]:
    def is_readable(medium: Medium) -> bool:
        if profile.unreadable and media_key(medium) in profile.unreadable:
            return False
        return profile.accepts_images if isinstance(medium, Image) else profile.accepts_documents

    def fitted(part: Part) -> Part:
        stand_ins = [_stand_in(each) for each in media_of(part) if not is_readable(each)]
        if not isinstance(part, ToolResult):
            return Text(stand_ins[0]) if stand_ins else part
        return replace(
            part,
            content="\n".join([part.content, *stand_ins]),
            images=tuple(filter(is_readable, part.images)),
            document=part.document if part.document and is_readable(part.document) else None,
        )

    reads_all = profile.accepts_images and profile.accepts_documents and not profile.unreadable
    if reads_all or all(map(is_readable, media_in(messages))):
        return messages
    return tuple(replace(each, parts=tuple(map(fitted, each.parts))) for each in messages)


def _stand_in(medium: Medium) -> str:
    if isinstance(medium, Attachment):
        return well_formed(medium.as_text)
    name = medium.name or medium.media_type
    return well_formed(f"[An image is left out here, because the server could not read it: {name}]")
