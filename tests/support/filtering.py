from muxdesk.storage.settings import Settings
from muxdesk.system1.local import LocalFilter


def filtered(output, settings=None, share=1.0):
    """What the model gets while System 1 is off."""
    local = LocalFilter(output, settings or Settings(), share)
    return local.exempt() or local.without_system1()
