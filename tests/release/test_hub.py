"""The upload, through the real huggingface_hub, to a stand-in for the Hub on loopback."""

import base64
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from test_release import FLAGS, contents, flip, make_release

REPOSITORY = "/api/datasets/lab/water"
COMMIT = "c" * 40


class Hub(ThreadingHTTPServer):
    """One dataset repository. It takes every file inside the commit, as the Hub does small ones."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.files, self.tags, self.takes_commits = None, {}, {}, True

    def answer(self, path, body):
        if path == "/api/repos/create":
            existed = self.private is not None
            if not existed:
                self.private = json.loads(body).get("visibility") == "private"
            return 409 if existed else 200, {"url": f"{self.url}/datasets/lab/water"}
        match path.removeprefix(REPOSITORY).split("/")[1:]:
            case []:
                files = [{"rfilename": name} for name in self.files]
                return 200, {"id": "lab/water", "private": self.private, "siblings": files}
            case ["api", "validate-yaml"]:
                return 200, {}
            case ["refs"]:
                tags = [{"name": tag, "ref": tag, "targetCommit": COMMIT} for tag in self.tags]
                return 200, {"branches": [], "converts": [], "tags": tags}
            case ["tree", "main"]:
                return 200, [{"type": "file", "path": n, "size": 1, "oid": "0"} for n in self.files]
            case ["preupload", "main"]:
                mode = {"uploadMode": "regular", "shouldIgnore": False}
                return 200, {"files": [file | mode for file in json.loads(body)["files"]]}
            case ["commit", "main"] if self.takes_commits:
                self.commit(map(json.loads, body.splitlines()))
                url = f"{self.url}/datasets/lab/water/commit/{COMMIT}"
                return 200, {"commitUrl": url, "commitOid": COMMIT}
            case ["settings"]:
                self.private = json.loads(body)["visibility"] == "private"
                return 200, {}
            case ["tag", revision] if revision == COMMIT:
                self.tags[json.loads(body)["tag"]] = dict(self.files)
                return 200, {}
        return 403, {"error": f"{path} is forbidden"}

    def commit(self, operations):
        for operation in operations:
            value = operation["value"]
            if operation["key"] == "file":
                self.files[value["path"]] = base64.b64decode(value["content"])
            elif operation["key"] == "deletedFile":
                del self.files[value["path"]]


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.answer(self.path.partition("?")[0], body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def upload(hub, tmp_path):
    """In a process of its own, since huggingface_hub reads its address when it is imported."""

    def run(*arguments, fails=False, token="stand-in", start=("-m", "suve")):
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING"))}
        own = {"HF_ENDPOINT": hub.url, "HF_TOKEN": token, "HF_HOME": str(tmp_path / "hf")}
        own |= {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "*", "no_proxy": "*"}
        command = [sys.executable, *start, "release", *arguments, "--hub", "lab/water"]
        result = subprocess.run(command, env=kept | own, capture_output=True, text=True)
        assert bool(result.returncode) == fails and "Traceback" not in result.stderr, result.stderr
        return result.stderr if fails else result.stdout

    return run


@pytest.fixture(scope="module")
def release(suve, dataset, tmp_path_factory):
    return make_release(suve, dataset, tmp_path_factory.mktemp("releases"))


def test_an_upload_is_private_whole_and_resumable(hub, upload, dataset, tmp_path):
    command, release = [dataset, *FLAGS, "--out", tmp_path], tmp_path / "suve-1.0.0"
    hub.takes_commits = False
    assert "again to resume" in upload(*command, "--public", fails=True)
    assert hub.private and not hub.tags

    hub.takes_commits, released = True, contents(release)
    (release / "private notes.txt").write_text("not for the Hub")
    assert "datasets/lab/water (private)" in upload(*command)
    assert hub.private and hub.tags == {"v1.0.0": released}
    assert "already has v1.0.0" in upload(release, fails=True)


def test_a_new_version_replaces_the_old_and_is_public_if_asked(hub, upload, release):
    hub.private, hub.files = True, {"SHA256SUMS": b"old", "videos/gone.h5": b"old"}
    upload(release, "--public")
    assert not hub.private and hub.files == contents(release)


@pytest.mark.parametrize(
    ("private", "files", "message"),
    [(False, {}, "is public"), (True, {"videos/a.h5": b"theirs"}, "other than a release")],
)
def test_an_unsuitable_repository_is_left_alone(hub, upload, release, private, files, message):
    hub.private, hub.files = private, dict(files)
    assert message in upload(release, fails=True)
    assert (hub.private, hub.files) == (private, files)


@pytest.mark.parametrize(
    ("private", "excess", "warned"), [(None, 1, True), (None, 0, False), (False, 1, False)]
)
def test_too_much_for_a_free_private_repository_is_said_first(
    hub, upload, release, private, excess, warned
):
    limit = sum(map(len, contents(release).values())) - excess
    script = (
        f"import runpy, suve.release.hub as hub; hub.FREE_PRIVATE_BYTES = {limit};"
        "runpy.run_module('suve', run_name='__main__')"
    )
    hub.private, hub.takes_commits = private, False
    said = upload(release, "--public", fails=True, start=("-c", script))
    assert "again to resume" in said and ("A free account has" in said) == warned


def test_nothing_is_sent_without_a_login_or_from_a_damaged_release(hub, upload, release, tmp_path):
    assert "hf auth login" in upload(release, fails=True, token="")
    damaged = shutil.copytree(release, tmp_path / "damaged")
    flip(damaged / "index.csv", 9)
    assert "index.csv does not match" in upload(damaged, fails=True)
    assert hub.private is None
