"""The `artifact` and `dispatch_payload` blocks."""

import base64
import gzip
import hashlib
import io
import os
import socket
import ssl
import stat
import subprocess
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from group_jobs import NO_RESCHEDULE, block, directory_of, is_alive, job, shell, task
from harness import Authority, Process, wait_for

NO_RESTARTS = block("restart", attempts=0, mode="fail") + NO_RESCHEDULE


class Site:
    """Serves `files`. One whose name starts with "slow" stops half way until `go_on` is set."""

    def __init__(self, context=None):
        self.files, self.requests, self.go_on = {}, [], threading.Event()
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append((self.path, self.headers))
                name = self.path[1:].partition("?")[0]
                body = site.files.get(name, b"")
                is_redirect = isinstance(body, str)
                self.send_response(302 if is_redirect else 200 if name in site.files else 404)
                self.send_header(*(("Location", body) if is_redirect else ("Content-Length", len(body))))
                self.end_headers()
                if not is_redirect:
                    self.wfile.write(body[: len(body) // 2])
                    if name.startswith("slow"):
                        site.go_on.wait()
                    self.wfile.write(body[len(body) // 2 :])

            def log_message(self, *arguments):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *arguments: None
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def add(self, name, body):
        self.files[name] = body
        return f"{self.url}/{name}"


@pytest.fixture
def site():
    return Site()


def tar(*entries, compression="gz"):
    """Each entry is (name, bytes) or (name, type, target)."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, *rest in entries:
            info = tarfile.TarInfo(name)
            info.mode = 0o4755
            content = rest[0] if len(rest) == 1 else b""
            info.size = len(content)
            if len(rest) == 2:
                info.type, info.linkname = rest
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def artifact(source, options=None, headers=None, **settings):
    blocks = [
        block(name, **values) for name, values in (("options", options), ("headers", headers)) if values
    ]
    return block("artifact", *blocks, source=source, **settings)


def batch(*body, name="job", script="true"):
    return job(NO_RESTARTS, task("app", shell(script), *body), name=name, kind="batch")


def files_in(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(directory)): path.read_text() for path in paths}


def test_files_and_archives_arrive_where_the_job_says(muster, site):
    muster.start()
    tool = tar(
        ("bin/tool", b"#!/bin/sh\necho ran\n"),
        ("link", tarfile.SYMTYPE, "bin/tool"),
        ("hard", tarfile.LNKTYPE, "bin/tool"),
    )
    sums = f"{'0' * 64}  other\n{hashlib.sha256(tool).hexdigest()} *./tool.tar.gz\n".encode()
    site.add("plain.txt", b"plain")
    with_password = site.url.replace("//", "//user:p%2Fw@")
    artifacts = [
        artifact(f"{with_password}/plain.txt?a=%2F", {"b": "c d"}, {"X-Task": "${NOMAD_TASK_NAME}"}),
        artifact(
            site.add("moved", "/plain.txt"),
            {"checksum": f"md5:{hashlib.md5(b'plain').hexdigest()}"},
            mode="file",
            destination="local/a/b",
        ),
        artifact(
            site.add("tool.tar.gz", tool),
            {"checksum": f"file:{site.add('SUMS', sums)}"},
            destination="${NOMAD_ALLOC_DIR}/t",
        ),
        artifact(site.add("z", zipped(é="accent")) + "?archive=zip"),
        artifact(
            site.add("v.txz", tar(("v-1/in/x", b"x"), ("v-1/out", b""), compression="xz")) + "//v-*/in",
            destination="local/sub",
        ),
        artifact(
            site.add("one.tar.bz2", tar(("any", b"only"), compression="bz2")),
            mode="file",
            destination="local/one",
        ),
        artifact(site.add("text.gz", gzip.compress(b"unzipped"))),
        artifact(site.add("kept.zip", b"as is"), {"archive": "false", "filename": "renamed"}),
        artifact(site.add("t.tpl", b'{{ "from" | toUpper }}'), destination="secrets"),
    ]
    from_artifact = block("template", source="secrets/t.tpl", destination="local/rendered")
    muster.run(batch(*artifacts, from_artifact, script="../alloc/t/link > local/output"))
    [allocation] = muster.wait_for_allocations("job", status="complete")

    directory = directory_of(muster, allocation)
    assert files_in(directory / "app/local") == {
        "plain.txt": "plain",
        "a/b": "plain",
        "é": "accent",
        "sub/x": "x",
        "one": "only",
        "text": "unzipped",
        "renamed": "as is",
        "rendered": "FROM",
        "output": "ran\n",
    }
    assert stat.S_IMODE((directory / "alloc/t/hard").stat().st_mode) == 0o755
    assert sorted(path.name for path in directory.iterdir()) == ["alloc", "app"]
    path, headers = site.requests[0]
    assert path == "/plain.txt?a=%2F&b=c%20d" and headers["X-Task"] == "app"
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"user:p/w").decode()


def test_what_is_wrong_or_too_large_is_refused_and_leaves_nothing(muster, site, tmp_path):
    limits = block(
        "artifact", http_max_size="20kB", decompression_size_limit="1MB", decompression_file_count_limit=5
    )
    muster.start(block("client", limits))
    good, link = ("good", b"x"), tarfile.SYMTYPE
    cases = [
        ("bad response code: 404", site.url.replace("//", "//user:hidden@") + "/none?token=hidden"),
        ("checksums did not match", site.add("a", b"a") + f"?checksum=sha1:{'0' * 40}"),
        ("http_max_size", site.add("big", bytes(30_000))),
        ("decompression_size_limit", site.add("bomb.zip", zipped(a=bytes(2_000_000)))),
        ("decompression_file_count_limit", site.add("many.tgz", tar(*((str(n), b"") for n in range(6))))),
        ("cannot unpack it", site.add("cut.tgz", tar(("a", os.urandom(9000)))[:5000])),
        ('entry "../up" leads outside', site.add("up.tgz", tar(good, ("../up", b"x")))),
        ("leads outside", site.add("absolute.tgz", tar(good, (f"{tmp_path}/x", b"x")))),
        ('"l" leads outside', site.add("through.tgz", tar(good, ("l", link, str(tmp_path)), ("l/x", b"x")))),
        ('link "b" leads outside', site.add("chain.tgz", tar(good, ("a", link, "."), ("b", link, "a/..")))),
        ("leads outside", site.add("hard.tgz", tar(good, ("h", tarfile.LNKTYPE, "../download")))),
        ("neither a file", site.add("fifo.tgz", tar(good, ("f", tarfile.FIFOTYPE, "")))),
        ("not supported or disabled", site.add("to-file", f"file://{muster.directory}/config-1.hcl")),
    ]
    for number, (_, source) in enumerate(cases):
        muster.run(batch(artifact(source), name=f"j{number}"))
    for number, (reason, _) in enumerate(cases):
        [allocation] = muster.wait_for_allocations(f"j{number}", status="failed")
        [event] = muster.task_events(allocation, "app", "Failed Artifact Download")
        assert reason in event["DisplayMessage"] and "hidden" not in event["DisplayMessage"]
        assert not files_in(directory_of(muster, allocation) / "app")
    assert not list(tmp_path.iterdir()) and "hidden" not in muster.log

    refused = muster.cli(
        "job", "validate", muster.write(batch(artifact("s3::http://127.0.0.1/b/k"))), check=False
    )
    assert refused.returncode == 1 and "does not support s3 artifacts" in refused.stderr


def fetchers():
    listing = subprocess.run(
        ["ps", "-o", "pid=", "-C", "muster-fetch"], capture_output=True, text=True
    ).stdout
    return [pid for pid in map(int, listing.split()) if is_alive(pid)]


def test_a_slow_download_shows_progress_and_is_made_once(muster, site, app):
    muster.start()
    both = artifact(site.add("first", b"1")) + artifact(site.add("slow", bytes(3_000_000)))
    muster.run(job(task("app", app.driver(), both)))
    [allocation] = muster.wait_for_allocations("job", status="pending")
    progress = muster.wait_for_event(allocation, "app", "Downloading Artifacts", 2)
    assert progress["DisplayMessage"] == f"{site.url}/slow: 1.5 MB of 3.0 MB"

    [interrupted] = fetchers()
    muster.restart()
    wait_for(lambda: not is_alive(interrupted) and len(site.requests) == 3, "a second attempt")
    site.go_on.set()
    muster.wait_for_allocations("job")
    muster.cli("alloc", "restart", allocation["ID"])
    app.wait_for("start", 2)
    assert [path for path, _ in site.requests] == ["/first", "/slow", "/slow"]
    assert (directory_of(muster, allocation) / "app/local/slow").stat().st_size == 3_000_000


def test_a_download_ends_at_its_timeout_and_with_its_job(muster, site):
    muster.start(block("client", block("artifact", http_read_timeout="3s", git_timeout="2s")))
    silent = socket.create_server(("127.0.0.1", 9418))
    muster.run(batch(artifact("git://127.0.0.1/repo"), name="clone"))
    for name in ("late", "stopped"):
        muster.run(batch(artifact(site.add("slow", b"ab")), name=name))
    wait_for(lambda: len(site.requests) == 2, "both downloads")
    muster.stop_job("stopped")
    [allocation] = muster.wait_for_allocations("late", status="failed")
    assert (
        "http_read_timeout of 3s"
        in muster.wait_for_event(allocation, "app", "Failed Artifact Download")["DisplayMessage"]
    )
    [allocation] = muster.wait_for_allocations("clone", status="failed")
    failure = muster.wait_for_event(allocation, "app", "Failed Artifact Download")
    assert "git_timeout of 2s" in failure["DisplayMessage"]
    wait_for(lambda: not fetchers(), "the downloads to end")
    silent.close()


def test_https_trusts_only_the_authorities_that_the_node_names(muster):
    authority = Authority()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("site"))
    source = Site(context).add("file", b"safe")
    env = {"SSL_CERT_FILE": str(authority.certificate)}
    muster.start(env=env)
    muster.run(batch(artifact(source), name="untrusted"))
    [allocation] = muster.wait_for_allocations("untrusted", status="failed")
    assert (
        "certificate"
        in muster.wait_for_event(allocation, "app", "Failed Artifact Download")["DisplayMessage"]
    )

    muster.stop()
    muster.start(block("client", block("artifact", set_environment_variables="SSL_CERT_FILE")), env=env)
    muster.run(batch(artifact(source), script="grep safe local/file"))
    muster.wait_for_allocations("job", status="complete")


def test_git_gives_a_branch_a_commit_or_a_folder(muster, tmp_path):
    repository = tmp_path / "repo"
    (repository / "folder").mkdir(parents=True)

    def git(*words):
        command = [
            "git",
            "-C",
            repository,
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            *words,
        ]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    git("init", "--initial-branch=main")
    for version in "123":
        (repository / "folder/version").write_text(version)
        git("add", ".")
        git("commit", "-m", version)
        git("tag", f"v{version}")
    daemon = Process(
        "git", ["git", "daemon", "--listen=127.0.0.1", "--export-all", f"--base-path={tmp_path}"]
    )
    daemon.wait_until(lambda: socket.create_connection(("127.0.0.1", 9418)).close() is None)

    ssh = tmp_path / "ssh"  # Notes the key that it is given, and runs the remote command here.
    ssh.write_text(f'#!/bin/sh\ncat "$4" > {tmp_path}/key\nfor last; do :; done\nexec sh -c "$last"\n')
    ssh.chmod(0o755)
    passed_on = block("client", block("artifact", set_environment_variables="GIT_SSH_COMMAND"))
    muster.start(passed_on, env={"GIT_SSH_COMMAND": str(ssh)})
    url = "git://127.0.0.1/repo"
    muster.run(
        batch(
            artifact(f"git::{url}", destination="local/head"),
            artifact(f"git@127.0.0.1:{repository}", {"sshkey": "a2V5"}, destination="secrets/ssh"),
            artifact(url, {"ref": "v2", "depth": 1}, destination="local/tag"),
            artifact(f"git::{url}//folder?ref={git('rev-parse', 'v1')}", destination="local/commit"),
        )
    )
    muster.run(batch(artifact(url, {"ref": "none"}), name="wrong"))
    [allocation] = muster.wait_for_allocations("job", status="complete")
    local = directory_of(muster, allocation) / "app/local"
    assert files_in(local) == {"head/folder/version": "3", "tag/folder/version": "2", "commit/version": "1"}
    assert (tmp_path / "key").read_text() == "key"
    assert (local / "tag/.git/shallow").exists()
    [allocation] = muster.wait_for_allocations("wrong", status="failed")
    assert (
        "git checkout failed"
        in muster.wait_for_event(allocation, "app", "Failed Artifact Download")["DisplayMessage"]
    )


def test_a_dispatched_payload_is_written_to_its_file(muster):
    muster.start()
    parent = batch(block("dispatch_payload", file="in/payload"))
    muster.run(parent.replace(" group ", 'parameterized {\n payload = "required"\n}\n group ', 1))
    payload = bytes(range(256))
    answer = muster.api.put(
        "/v1/job/job/dispatch", {"JobID": "job", "Payload": base64.b64encode(payload).decode()}
    )
    [allocation] = muster.wait_for_allocations(answer["DispatchedJobID"], status="complete")
    assert (directory_of(muster, allocation) / "app/local/in/payload").read_bytes() == payload
