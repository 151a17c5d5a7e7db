"""A small MCP server over stdio that misbehaves on request. It starts fast: it has no SDK."""

import json
import os
import signal
import subprocess
import sys
import time

PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
TOOLS = ["where", "answer", "hang", "die", "refuse", "notes/echo.v2"]
TOOLS += ["grow"] * ("--grows" in sys.argv)
ODD_TOOLS = [
    {"name": "empty", "inputSchema": {}},
    {"name": "union", "inputSchema": {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}},
    {"name": "broken", "description": 5, "inputSchema": {"properties": {"a": 1}, "required": 2}},
    {"name": "bare", "annotations": "none", "outputSchema": []},
    {"description": "It has no name"},
]


def config(*args, **options):
    from muxdesk.protocol.settings.tables import McpServerConfig

    return McpServerConfig(sys.executable, ("-S", __file__, *args), **options)


def call(name, arguments):
    if name == "die":
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print("hanging", file=sys.stderr, flush=True)
        time.sleep(600)
    if name == "grow":
        TOOLS.append("grown")
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}))
    if name == "refuse":
        return {"error": {"code": -32602, "message": "No such ticket"}}
    if name == "answer":
        return {"result": arguments["result"]}
    if name == "where":
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        child = subprocess.Popen(["sleep", "600"], start_new_session=True, **quiet)
        variables = {key: os.environ.get(key) for key in ("TOKEN", "OPENAI_API_KEY")}
        arguments = {"pids": [os.getpid(), child.pid], "cwd": os.getcwd(), **variables}
    return {"result": {"content": [{"type": "text", "text": json.dumps(arguments)}]}}


def answer(method, params):
    if method == "initialize":
        info = {"serverInfo": {"name": "small", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": {"protocolVersion": "2025-06-18", **info}}
    if method == "tools/list":
        # Two pages, in an order that differs from one start to the next.
        names = sorted(TOOLS, key=lambda name: hash((name, os.getpid())))
        schema = {"type": "object", "properties": {"$filter": {"type": "string"}}}
        tools = [
            {"name": n, "description": f"<b>Does</b> {n}", "inputSchema": schema} for n in names
        ]
        if "cursor" in params:
            return {"result": {"tools": tools[3:] + ODD_TOOLS * ("--odd" in sys.argv)}}
        return {"result": {"tools": tools[:3], "nextCursor": ""}}
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}))
    return {"error": {"code": -32601, "message": "Method not found"}}


def serve():
    print(f"\x1b[32mready\x1b[0m {os.getpid()}", file=sys.stderr, flush=True)
    print("A banner on stdout, which is not JSON", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        if request["method"] == "server/discover" and "--legacy" in sys.argv:
            sys.exit("expected an initialize request")
        if "id" in request and "--mute" not in sys.argv:
            reply = answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    serve()
