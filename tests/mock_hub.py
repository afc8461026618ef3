"""A Hub on loopback, for the real huggingface_hub client.

Routes, fields and error codes are those that the client's source sends and reads: `hf_api.py` for repositories,
`_commit_api.py` and `lfs.py` for uploads, `file_download.py` for downloads and `utils/_http.py` for errors.
It stores large files with Git LFS. The Xet protocol, which the client speaks in compiled code, is left out.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import huggingface_hub
from huggingface_hub import constants, hf_api
from huggingface_hub.utils import _http

TOKEN = "made-up-token"
OWNER = "your-name"
_REPO = r"(?P<repo_id>[\w.-]+/[\w.-]+?)"
_API = rf"/api/(?P<kind>model|space)s/{_REPO}"


class Refusal(Exception):
    def __init__(self, status, message, code=None):
        self.status, self.message, self.code = status, message, code


@dataclass
class Repository:
    private: bool
    sdk: str | None = None
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)

    def commit(self, files, ref="main"):
        sha = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[sha], self.refs[ref] = files, sha
        return sha

    def resolve(self, revision):
        sha = self.refs.get(revision or "main", revision)
        if sha not in self.commits:
            raise Refusal(404, f"Invalid rev id: {revision}", "RevisionNotFound")
        return sha

    def files(self, revision="main"):
        return self.commits[self.resolve(revision)]


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.large_files, self.requests = {}, {}, []
        self.out_of_storage = False

    def add(self, repo_id, files, kind="model", private=False, sdk=None):
        self.repositories[kind, repo_id] = repository = Repository(private, sdk)
        repository.commit(files)
        return repository

    def __getitem__(self, repo_id):
        return next(each for (_, name), each in self.repositories.items() if name == repo_id)


class Handler(BaseHTTPRequestHandler):
    ROUTES = (
        ("POST", "/api/repos/create", "create"),
        ("POST", "/api/validate-yaml", "validate"),
        ("GET", rf"{_API}(/revision/(?P<revision>[^/]+))?", "info"),
        ("GET", rf"{_API}/tree/(?P<revision>[^/]+)", "tree"),
        ("POST", rf"{_API}/branch/(?P<branch>[^/]+)", "branch"),
        ("POST", rf"{_API}/preupload/(?P<revision>[^/]+)", "preupload"),
        ("POST", rf"{_API}/commit/(?P<revision>[^/]+)", "commit"),
        ("POST", rf"/((?P<kind>space)s/)?{_REPO}\.git/info/lfs/objects/batch", "batch"),
        ("PUT", r"/storage/(?P<oid>\w+)", "store"),
        ("GET|HEAD", rf"/{_REPO}/resolve/(?P<revision>[^/]+)/(?P<name>.+)", "download"),
    )

    def route(self):
        path = urlsplit(self.path).path
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, path))
        try:
            for methods, pattern, action in self.ROUTES:
                if self.command in methods and (match := re.fullmatch(pattern, path)):
                    parts = {key: unquote(value) for key, value in match.groupdict().items() if value}
                    if "repo_id" in parts:
                        parts["repository"] = self.find(parts.pop("kind", "model"), parts.pop("repo_id"))
                    return getattr(self, action)(**parts)
            raise Refusal(404, f"The mock has no route {path}")
        except Refusal as refusal:
            headers = {"X-Error-Message": refusal.message, **({"X-Error-Code": refusal.code} if refusal.code else {})}
            return self.reply({"error": refusal.message}, refusal.status, headers)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def reply(self, content, status=200, headers=()):
        if not isinstance(content, bytes):
            content, headers = json.dumps(content).encode(), {"Content-Type": "application/json", **dict(headers)}
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass

    @property
    def logged_in(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def find(self, kind, repo_id):
        self.repo_id, repository = repo_id, self.server.repositories.get((kind, repo_id))
        if repository is None or (repository.private and not self.logged_in):
            raise Refusal(404 if self.logged_in else 401, "Repository not found", "RepoNotFound")
        if self.command == "POST":
            self.check_rights(repo_id)
        return repository

    def check_rights(self, repo_id):
        if not self.logged_in:
            raise Refusal(401, "Invalid username or password.")
        if not repo_id.startswith(f"{OWNER}/"):
            raise Refusal(403, "You don't have the rights to write under this namespace")

    def create(self):
        request = json.loads(self.body)
        kind, repo_id = request.get("type", "model"), f"{request['organization']}/{request['name']}"
        self.check_rights(repo_id)
        if (kind, repo_id) in self.server.repositories:
            raise Refusal(409, "You already created this repo")
        private = request.get("visibility") == "private"
        self.server.add(repo_id, {".gitattributes": b"*.safetensors filter=lfs"}, kind, private, request.get("sdk"))
        self.reply({"url": f"{self.server.url}/{'spaces/' * (kind == 'space')}{repo_id}"})

    def validate(self):
        metadata = huggingface_hub.RepoCard(json.loads(self.body)["content"]).data
        if metadata.get("license") in (None, "apache-2.0", "mit"):
            self.reply({})
        else:
            message = '"license" must be one of [apache-2.0, mit]'
            wants_text = self.headers.get("Accept") == "text/plain"
            self.reply(message.encode() if wants_text else {"errors": [{"message": message}]}, 400)

    def info(self, repository, revision=None):
        siblings = [{"rfilename": name} for name in repository.files(revision)]
        sha = repository.resolve(revision)
        self.reply({"id": self.repo_id, "sha": sha, "private": repository.private, "siblings": siblings})

    def tree(self, repository, revision):
        files = repository.files(revision).items()
        self.reply([{"type": "file", "path": name, "size": len(data), "oid": _blob_id(data)} for name, data in files])

    def branch(self, repository, branch):
        if branch in repository.refs:
            raise Refusal(409, "Reference already exists")
        repository.refs[branch] = repository.refs["main"]
        self.reply({})

    def preupload(self, repository, revision):
        repository.resolve(revision)
        names = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {name: "lfs" if name.endswith(".safetensors") else "regular" for name in names}
        self.reply({"files": [{"path": name, "uploadMode": modes[name], "shouldIgnore": False} for name in names]})

    def batch(self, repository):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            if each["oid"] not in self.server.large_files:
                each["actions"] = {"upload": {"href": f"{self.server.url}/storage/{each['oid']}"}}
        self.reply({"transfer": "basic", "objects": objects})

    def store(self, oid):
        if self.server.out_of_storage:
            raise Refusal(413, "Storage limit reached")
        self.server.large_files[hashlib.sha256(self.body).hexdigest()] = self.body
        self.reply({})

    def commit(self, repository, revision):
        files = dict(repository.files(revision))
        for line in map(json.loads, self.body.splitlines()):
            match line["key"], line["value"]:
                case "file", {"path": name, "content": content}:
                    files[name] = base64.b64decode(content)
                case "lfsFile", {"path": name, "oid": oid}:
                    files[name] = self.server.large_files[oid]
                case "deletedFile", {"path": name}:
                    del files[name]
        sha = repository.commit(files, "refs/pr/1" if "create_pr=1" in self.path else revision)
        page = f"{self.server.url}/{'spaces/' * bool(repository.sdk)}{self.repo_id}"
        self.reply({"commitOid": sha, "commitUrl": f"{page}/commit/{sha}", "pullRequestUrl": f"{page}/discussions/1"})

    def download(self, repository, revision, name):
        if (data := repository.files(revision).get(name)) is None:
            raise Refusal(404, "Entry not found", "EntryNotFound")
        self.reply(data, headers={"X-Repo-Commit": repository.resolve(revision), "ETag": f'"{_blob_id(data)}"'})


def _blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


@contextmanager
def serve(monkeypatch, home):
    """Point the client, which reads its settings on import, at a new mock and away from the user's cache and token."""
    hub = MockHub()
    settings = {
        "ENDPOINT": hub.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_TOKEN_PATH": str(home / "token"),
        "AGENT_HARNESSES_PATH": str(home / "harnesses.json"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(hf_api.api, "endpoint", hub.url)
    monkeypatch.setattr("diffusers.utils.dynamic_modules_utils.HF_MODULES_CACHE", str(home / "modules"))
    monkeypatch.setenv("HF_TOKEN", TOKEN)

    def stay_on_the_mock(request):
        assert str(request.url).startswith(f"{hub.url}/"), f"a test tried to reach {request.url}"

    def make_client():
        hooks = {"request": [stay_on_the_mock, _http.hf_request_event_hook]}
        return huggingface_hub.utils.httpx.Client(event_hooks=hooks, trust_env=False, timeout=60)

    huggingface_hub.set_client_factory(make_client)
    threading.Thread(target=hub.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    try:
        yield hub
    finally:
        huggingface_hub.set_client_factory(_http.default_client_factory)
        hub.shutdown()
        hub.server_close()
