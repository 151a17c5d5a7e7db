"""A bare repository as a remote, and the part of GitHub's API that the real `gh` calls for it."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.repositories import git

# gh speaks plain HTTP to this name, and so can be sent to the server as its proxy.
HOST = "github.localhost"
TOKEN = "gho_scratch"


def add_remote(repo, bare, name="origin"):
    """A new bare repository that has the repository's main."""
    git(repo, "init", "-q", "--bare", "--template=", "-b", "main", bare)
    git(repo, "remote", "add", name, bare)
    git(repo, "push", "-q", *["-u"] * (name == "origin"), name, "main")
    return bare


class Forge(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pulls, self.runs, self.statuses, self.logs, self.paths = [], [], [], {}, []
        self.bare = None

    def host(self, repo, bare, path="acme/shop", name="origin"):
        """The remote's address is on the site, and git is led to the bare repository."""
        url = f"http://someone:hunter2@{HOST}/{path}.git"
        self.bare = add_remote(repo, bare, name)
        git(repo, "remote", "set-url", name, url)
        git(repo, "config", "--global", f"url.{bare}.insteadOf", url)

    def add_run(self, name, conclusion, log=""):
        number = len(self.runs) + 1
        run = {"id": number, "name": name, "conclusion": conclusion, "html_url": f"http://{HOST}/r"}
        self.runs.append(run | {"app": {"slug": "github-actions"}})
        self.logs[str(number)] = log

    def answer(self, path, query, body):
        match path.split("/")[4:]:
            case ["pulls"] if body:
                branch = body["head"].rpartition(":")[2]
                commit = git(
                    self.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}"
                )
                if not commit or any(each["sent"]["head"] == body["head"] for each in self.pulls):
                    reason = "A pull request already exists" if commit else "head is invalid"
                    return 422, {"message": "Validation Failed", "errors": [{"message": reason}]}
                number = len(self.pulls) + 1
                made = {"number": number, "title": body["title"], "state": "open", "sent": body}
                made |= {"html_url": f"http://{HOST}/pull/{number}", "draft": body["draft"]}
                self.pulls.append(made | {"head": {"sha": commit, "ref": branch}})
                return 201, self.pulls[-1]
            case ["pulls"]:
                branch = query["head"][0].partition(":")[2]
                return 200, [each for each in self.pulls if each["head"]["ref"] == branch]
            case ["commits", _, "check-runs"]:
                size, page = int(query["per_page"][0]), int(query["page"][0])
                return 200, {"check_runs": self.runs[(page - 1) * size : page * size]}
            case ["commits", _, "status"]:
                return 200, {"statuses": self.statuses}
            case ["actions", "jobs", number, "logs"] if self.logs.get(number):
                return 302, f"http://logs.{HOST}/a/b/c/stored/{number}"
            case ["stored", number]:
                return 200, self.logs[number]
        return 404, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self, sent=b""):
        url = urlsplit(self.path)
        self.server.paths.append(url.path)
        status, answer = 401, {"message": "Bad credentials"}
        if self.headers["Authorization"] == f"token {TOKEN}" or url.hostname.startswith("logs."):
            status, answer = self.server.answer(
                url.path, parse_qs(url.query), sent and json.loads(sent)
            )
        is_text = isinstance(answer, str)
        data = (answer if is_text else json.dumps(answer)).encode()
        self.send_response(status)
        if status == 302:
            self.send_header("Location", answer)
        self.send_header("Content-Type", "text/plain" if is_text else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self):
        if length := self.headers["Content-Length"]:
            return self.do_GET(self.rfile.read(int(length)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return self.do_GET(b"".join(chunks))

    def log_message(self, *_):
        pass


def sign_in(folder, token=TOKEN):
    folder.mkdir(exist_ok=True)
    hosts = f"{HOST}:\n  user: someone\n  oauth_token: {token}\n"
    (folder / "hosts.yml").write_text(hosts if token else "")


@pytest.fixture
def forge(tmp_path, monkeypatch):
    if not shutil.which("gh"):
        pytest.skip("gh is not installed")
    sign_in(tmp_path / "gh")
    with Forge() as server:
        for name in ("GH_TOKEN", "GITHUB_TOKEN", "GH_HOST"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("GH_CONFIG_DIR", str(tmp_path / "gh"))
        monkeypatch.setenv("GH_NO_UPDATE_NOTIFIER", "1")
        monkeypatch.setenv("GH_TELEMETRY", "false")
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
