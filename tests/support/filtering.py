from muxdesk.conversation.omissions import omissions_in
from muxdesk.storage.settings import Settings
from muxdesk.system1.local import LocalFilter


def filtered(output, settings=None, share=1.0):
    """What the model gets while System 1 is off."""
    local = LocalFilter(output, settings or Settings(), share)
    return local.exempt() or local.without_system1()


def omissions(result):
    return omissions_in(result.text, result.record.log_id)


def lines_accounted_for(result):
    return result.record.kept_lines + sum(each.count for each in omissions(result))
