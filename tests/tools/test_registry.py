from muxdesk.protocol.tool_displays import DISPLAYS
from muxdesk.tools.registry import TOOLS


def test_each_tool_has_a_display_that_names_its_own_arguments():
    assert list(DISPLAYS) == [tool.spec.name for tool in TOOLS]
    for tool in TOOLS:
        display = DISPLAYS[tool.spec.name]
        named = {display.subject, display.label_argument} - {None, ""}
        assert named <= set(tool.spec.parameters["properties"])
