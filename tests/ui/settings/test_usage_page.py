from contextlib import closing

from muxdesk.conversation.usage import Usage
from muxdesk.storage.store import Store
from tests.support.driving import click, named, until
from tests.support.forms import fill, says
from tests.support.sample_session import new_session
from tests.support.window_driver import chat, enter, press, run_command


def bars(window, name):
    return [(each.label, each.figure) for each in named(window, name).data]


def test_the_charts_show_cost_or_tokens(open_window, home):
    with closing(Store(home)) as store:
        for number in range(1, 11):
            session_id = new_session(store, folder=f"/p{number}")
            store.add_usage(session_id, "main", Usage(1000, cost=number))
        store.add_usage(session_id, "system1", Usage(90_000, cost=None), model="local:small")
    window = open_window()
    enter(window, "/usage")
    says(window, "$55.00+")
    assert bars(window, "By project")[::7] == [("/p10", "$10.00+"), ("3 others", "$6.00")]
    days = named(window, "By day")
    assert [each.value for each in days.data] == [0] * 29 + [55]
    days.setFocus()
    press("Left")
    press("Left")
    assert "$0.00" in days.caption
    click(named(named(window, "Measure"), "Tokens"))
    assert bars(window, "By purpose") == [("System 1", "90k tokens"), ("Replies", "10k tokens")]


def test_a_limit_set_on_a_new_chat_is_its_own(window):
    run_command(window, "Spending limit…")
    fill(window, "Limit in US dollars", "lots\r")
    says(window, "not an amount")
    fill(window, "Limit in US dollars", "$2.50\r")
    chat(window, "hello")
    assert window.chats.current.spending_limit == 2.5
    enter(window, "/limit off")
    until(lambda: window.chats.current.spending_limit == 0)
