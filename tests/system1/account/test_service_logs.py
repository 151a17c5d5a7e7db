"""Logs of real nginx, PostgreSQL, Tomcat, ZooKeeper and Express runs, with planted faults.

The lines that must arrive are model-labelled: one for each kind of warning, error or rare event.
"""

import gzip
from pathlib import Path

import pytest

from tests.support.filtering import filtered, lines_accounted_for

APP = ["slow query on orders", "cache miss storm", "cannot parse stored cart"]
APP += ["payment provider refused", "config reloaded"]
MUST_KEEP = {
    "nginx-access": ['" 403 ', '" 404 ', '" 413 ', '" 500 ', '" 502 ', '" 503 '],
    "nginx-error": [
        "No such file or directory",
        "Permission denied",
        "buffered to a temporary file",
        "limiting requests",
        "upstream prematurely closed",
        "is forbidden",
        "too large body",
        "reconfiguring",
    ],
    "node-logfmt": APP,
    "node-morgan": [" 404 ", " 500 ", "8356 - - ms", "SyntaxError: Expected property"],
    "node-pino": APP,
    "node-winston": APP,
    "postgres": [
        *("statement timeout", "cannot drop table", 'column "nme"', "division by zero"),
        *("duplicate key", "foreign key", "invalid input syntax", "check constraint"),
        *("not-null constraint", "numeric field overflow", 'relation "userz"', "syntax error"),
        *('database "nodb"', 'role "ghost"', "no transaction in progress"),
    ],
    "tomcat": [
        *("threw exception", "An incompatible version", "startup failed", "Parse fatal error"),
        *("not correctly configured", "application unavailable", "Parse error in application"),
        *("is negative", "NumberFormatException", "Invalid character found"),
    ],
    "zookeeper": [
        *("Unexpected exception", "maxCnxns is not configured", "Cannot open channel"),
        *("zoo.cfg is relative", "Connection refused", "EndOfStreamException"),
    ],
}


@pytest.mark.parametrize("command", ["./serve", "tail -n 5000 app.log", "kubectl logs api"])
@pytest.mark.parametrize("name", MUST_KEEP)
def test_each_kind_of_fault_has_a_whole_line_and_every_line_is_counted(output_of, name, command):
    log = gzip.decompress((Path(__file__).parent / f"service_logs/{name}.log.gz").read_bytes())
    result = filtered(output_of(log, command, 0))
    whole = set(log.decode().replace("\x1b", "\n").split("\n"))
    sent = [line for line in result.text.split("\n") if line in whole or b"\x1b" in log]
    assert [each for each in MUST_KEEP[name] if each not in "\n".join(sent)] == []
    assert lines_accounted_for(result) == log.count(b"\n")
    assert len(result.text.encode()) <= 8 * 1024
