"""Real servers on loopback: files over HTTP, a Helm repository and an OCI registry."""

import base64
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from chartquilt.base.archive import write_archive
from chartquilt.tools import binaries
from support.programs import debian

USER, PASSWORD = "packager", "s3cret-word"
LOGIN = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
_BCRYPT = "$2b$04$BFksyP12ZwUlMFX4mgZFEui3Wgmm4ZL3ZkoImx1fo0pp/zgBbszze"


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        if self.server.script:
            self.server.script.pop(0)(self)
        elif self.server.private and self.headers["Authorization"] != LOGIN:
            answer(401, WWW_Authenticate="Basic realm=tests")(self)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


def answer(status, body=b"", **headers):
    """A step for a server's `script`, which answers the next request."""

    def step(handler):
        handler.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body)

    return step


@contextmanager
def http_server(folder, tls=None):
    """Serve `folder`. The server has `url`, `folder`, `requests`, `script` and `private`."""
    folder.mkdir(exist_ok=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.folder, server.requests, server.script, server.private = folder, [], [], False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def oci_registry(folder, private=False):
    """Run docker-registry, and yield its ``host:port``."""
    config = f"""
        version: 0.1
        storage: {{filesystem: {{rootdirectory: '{folder}/data'}}}}
        http: {{addr: '127.0.0.1:0', secret: unused}}
        {f"auth: {{htpasswd: {{realm: tests, path: '{folder}/users'}}}}" if private else ""}
    """
    (folder / "config.yml").write_text(config)
    (folder / "users").write_text(f"{USER}:{_BCRYPT}\n")
    log = folder / "log"
    command = [debian("docker-registry"), "serve", folder / "config.yml"]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            while not (listening := re.search(r"listening on ([\d.]+:\d+)", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.02)
            yield listening[1]
        finally:
            server.kill()


def own_helm_home(folder, monkeypatch):
    """Keep Helm, and us, away from the user's repositories and logins."""
    for name in ("HELM_CONFIG_HOME", "HELM_CACHE_HOME", "DOCKER_CONFIG"):
        monkeypatch.setenv(name, str(folder / name.lower()))
    for name in ("HELM_REPOSITORY_CONFIG", "HELM_REPOSITORY_CACHE", "HELM_REGISTRY_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    # With no login at all, Helm would store a new one in the system's keychain.
    (folder / "helm_config_home/registry").mkdir(parents=True)
    (folder / "helm_config_home/registry/config.json").write_text(
        '{"auths": {"registry.example": {}}}'
    )


def helm(*arguments, major=4):
    result = subprocess.run([binaries.helm(major).path, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def log_in(registry):
    helm("registry", "login", registry, "--plain-http", "-u", USER, "-p", PASSWORD)


def chart_archive(name, version, values=""):
    about = f"apiVersion: v2\nname: {name}\nversion: '{version}'\n"
    files = {"Chart.yaml": about, "values.yaml": values}
    return write_archive((f"{name}/{path}", text.encode()) for path, text in files.items())


def add_charts(folder, name, *versions, values="", url=""):
    """Put versions of a chart in a Helm repository's folder, and let Helm index it."""
    for version in versions:
        (folder / f"{name}-{version}.tgz").write_bytes(chart_archive(name, version, values))
    helm("repo", "index", folder, f"--url={url}")
