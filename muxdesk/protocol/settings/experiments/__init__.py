"""Every experiment. Its line here gives it the key `experiments.NAME` and a card in Settings."""

from muxdesk.base.records import record
from muxdesk.protocol.settings.declaring import switch
from muxdesk.protocol.settings.experiments import local_filter, shelving, system1


@record
class ExperimentSettings:
    system1: bool = switch(system1.EXPERIMENT)
    local_filter: bool = switch(local_filter.EXPERIMENT)
    shelving: bool = switch(shelving.EXPERIMENT)
