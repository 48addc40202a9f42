"""Runs each deployment's own command lines against the built programs, through one batch.

This stands in for Docker, the kubelet and systemd, so it tests our flags, paths and scripts and
not theirs. Each deployment gets private mount, network and process namespaces, which needs root.
"""

import base64
import contextlib
import http.server
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import tomllib
import urllib.request
from pathlib import Path

from cluster import CHART, DEPLOY, VALUES, api_server, background, run, wait_for

UID = 10001
API_KEY = {"API_KEY": "not-a-real-key"}
LOGIN = "bench:not-a-real-password"
GIT_HOST = "127.0.0.1:7480"
# The agent passes only if it has the key and can read none of the worker's secrets.
CONFIG = """
passEnv = ["API_KEY"]
[commands.harnesses]
agent = '''
sleep 2
for secret in /etc/thunderjar/git/credentials /etc/thunderjar/access/worker.access /run/credentials/worker/worker.access; do
  if cat "$secret"; then exit; fi
done
test -n "$API_KEY" && touch done
'''
[tasks.touch]
prompt = "Make the file."
measurements = [{ type = "command", run = "test -e done" }]
"""


def write(path, text, mode=0o644):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def expect(what, found, wanted):
    if found != wanted:
        sys.exit(f"{what}: expected {wanted!r}, found {found!r}")


def volume(name, uid=UID):
    path = Path("volumes", name).resolve()
    if not path.exists():
        path.mkdir(0o700, parents=True)
        os.chown(path, uid, uid)
    return path


def confined(command, mounts, environment, uid=UID, container=True):
    """`command` with no privileges on a read-only root. `mounts` holds (source, target, read-only)."""
    steps = []
    for source, target, read_only in mounts:
        Path(target).mkdir(parents=True, exist_ok=True)
        steps.append(f"mount --bind -o {'ro' if read_only else 'rw'} {source} {target}")
    if container:
        # As container runtimes do. It is enough to rule bubblewrap out.
        steps.append("mount --bind -o ro /proc/sys /proc/sys")
    steps += [f"mount -o remount,bind,ro {path}" for path in ["/", "/etc", "/var", "/run"]]
    steps += ["cd /", "mount --no-mtab -t tmpfs tmpfs /tmp", 'exec "$@"']
    variables = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/var/home", **environment}
    return [
        "unshare", "--mount", "sh", "-ec", "\n".join(steps), "sh",
        "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--no-new-privs", "--bounding-set=-all",
        "env", "-i", *(f"{name}={value}" for name, value in variables.items()), *command,
    ]


def entrypoint(target):
    stage = (DEPLOY / "Dockerfile").read_text().split(f" AS {target}\n")[1]
    return json.loads(re.search(r"^ENTRYPOINT (.*)", stage, re.MULTILINE)[1])


def fetch(path):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:7421{path}", timeout=5).read().decode()
    except OSError:
        return ""


def systemd(stack):
    write("/etc/thunderjar/gitconfig", (DEPLOY / "gitconfig").read_text())

    def start(role, uid, options, variables, mounts):
        lines = (DEPLOY / f"systemd/thunderjar-{role}.service").read_text().splitlines()
        unit = dict(line.split("=", 1) for line in lines if re.match(r"\w+=", line))
        variables |= dict(pair.split("=", 1) for pair in shlex.split(unit.get("Environment", "")))
        line = re.sub(r"\$\{(\w+)\}", lambda name: variables[name[1]], unit["ExecStart"])
        state = f"/var/lib/{unit['StateDirectory']}"
        mounts = [(volume(role, uid), state, False), *mounts]
        command = shlex.split(line.replace("$OPTIONS", options))
        return stack.enter_context(background(confined(command, mounts, {"HOME": state, **variables}, uid, False)))

    start("coordinator", UID + 1, "--name localhost", {}, [])
    access = volume("coordinator") / "worker.access"
    wait_for("worker.access", access.exists)
    shutil.copy(access, volume("credentials"))
    os.chown(volume("credentials") / access.name, UID, UID)
    credentials = "/run/credentials/worker"
    worker = start("worker", UID, "--slots 2", {"CREDENTIALS_DIRECTORY": credentials, **API_KEY}, [
        (volume("credentials"), credentials, True), (volume("git"), "/etc/thunderjar/git", True),
    ])
    return volume("coordinator"), worker, "bubblewrap"


def compose(stack):
    config = run("docker-compose", "--file", DEPLOY / "compose/compose.yaml", "--env-file", os.devnull,
                 "config", "--no-env-resolution", "--format", "json")
    services = json.loads(config)["services"]

    def line(name, command=None, variables=()):
        service = services[name]
        program = service.get("entrypoint") or entrypoint(service["build"]["target"])
        mounts = [(volume(Path(v["source"]).name), v["target"], v.get("read_only")) for v in service["volumes"]]
        return confined(command or program + (service.get("command") or []), mounts, dict(variables))

    write("/etc/hosts", "127.0.0.1 localhost coordinator\n")
    stack.enter_context(background(line("coordinator")))
    check = line("coordinator", ["sh", "-c", services["coordinator"]["healthcheck"]["test"][1]])
    wait_for("the health check", lambda: subprocess.run(check, check=False, capture_output=True).returncode == 0)
    run(*line("publish-access"))
    expect("what workers get", os.listdir(volume("worker-access")), ["worker.access"])
    return volume("coordinator"), stack.enter_context(background(line("worker", variables=API_KEY))), "landlock"


def helm(stack):
    port, certificate = stack.enter_context(api_server())
    release = ["thunderjar", CHART, "--values", VALUES / "full.yaml"]
    run("helm", "install", *release)
    write("/etc/hosts", "127.0.0.1 localhost thunderjar-coordinator.bench.svc\n")

    def get(kind, name):
        return json.loads(run("kubectl", "get", kind, name, "--output=json"))

    def start(role, index, variables=()):
        container = get("statefulset", f"thunderjar-{role}")["spec"]["template"]["spec"]["containers"][index]
        mounts = [
            (volume(role if m["name"] == "data" else m["name"]), m["mountPath"], m.get("readOnly"))
            for m in container["volumeMounts"] if m["name"] != "tmp"
        ]
        variables = dict(variables) | {v["name"]: v["value"] for v in container.get("env", [])}
        command = container.get("command", entrypoint(role)) + container["args"]
        process = stack.enter_context(background(confined(command, mounts, variables)))
        for probe in (value for key, value in container.items() if key.endswith("Probe")):
            wait_for(probe, lambda probe=probe: fetch(probe["httpGet"]["path"]))
        return process

    def published():
        return get("secret", "thunderjar-worker-access").get("data", {})

    write(volume("account") / "token", run("kubectl", "create", "token", "thunderjar-coordinator").strip())
    write(volume("account") / "ca.crt", certificate.read_text())
    start("coordinator", 1, {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": port})
    start("coordinator", 0)
    secret = wait_for("the Secret", published)
    expect("what workers get", list(secret), ["worker.access"])
    run("helm", "upgrade", *release, "--set", "worker.replicas=3")
    expect("the Secret after an upgrade", published(), secret)
    write(volume("access") / "worker.access", base64.b64decode(secret["worker.access"]).decode())
    return volume("coordinator") / "data", start("worker", 0, API_KEY), "landlock"


class GitServer(http.server.BaseHTTPRequestHandler):
    """Serves the repository to those who have the password."""

    packs = 0

    def do_GET(self):
        if self.headers["Authorization"] != f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            self.wfile.write(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
            return
        GitServer.packs += self.command == "POST"
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        answer = subprocess.check_output(["git", "http-backend"], input=body, env={
            "PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": os.getcwd(), "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        })
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

    do_POST = do_GET


def serve_repository():
    write("sample/thunderjar.toml", CONFIG)
    write("sample/README", "A sample.\n")
    for step in ["init", "add .", "commit -m Start", f"remote add origin http://{GIT_HOST}/sample",
                 "update-ref refs/remotes/origin/main HEAD"]:
        run("git", "-C", "sample", "-c", "user.name=Test", "-c", "user.email=test@example.com", *step.split())
    write(volume("git") / "credentials", f"http://{LOGIN}@{GIT_HOST}\n")
    host, port = GIT_HOST.split(":")
    threading.Thread(target=http.server.HTTPServer((host, int(port)), GitServer).serve_forever, daemon=True).start()


def check_grpc(access_file):
    access = tomllib.loads(access_file.read_text())
    write("ca.pem", access["ca_certificate"])
    call = ["grpcurl", "-cacert", "ca.pem", "-H", f"authorization: Bearer {access['token']}",
            access["address"].removeprefix("https://")]
    expect("health", json.loads(run(*call, "grpc.health.v1.Health/Check")), {"status": "SERVING"})
    expect("reflection", "thunderjar.v2.ClientService" in run(*call, "list").split(), True)


def install(programs):
    """Lays out what the images and the manual do, over copies of the system's folders."""
    for index, path in enumerate(["/etc", "/var", "/usr/local/bin"]):
        upper, work = (Path(f"layers/{index}/{part}").resolve() for part in ["upper", "work"])
        upper.mkdir(parents=True)
        work.mkdir()
        run("mount", "-t", "overlay", "overlay", "-o", f"lowerdir={path},upperdir={upper},workdir={work}", path)
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    run("ip", "link", "set", "lo", "up")
    for program in [*(f"{programs}/thunderjar-{name}" for name in ["coordinator", "worker", "ctl"]), shutil.which("tini")]:
        shutil.copy(program, "/usr/local/bin")
    write("/var/home/.gitconfig", (DEPLOY / "gitconfig").read_text())


def rehearse(deployment, programs, scratch):
    run("mount", "-t", "tmpfs", "tmpfs", scratch)
    os.chdir(scratch)
    install(programs)
    serve_repository()
    with contextlib.ExitStack() as stack:
        data, worker, sandbox = deployment(stack)
        check_grpc(data / "client.access")

        def ctl(line):
            return run("/usr/local/bin/thunderjar-ctl", "--access", data / "client.access", *line.split(), cwd="sample")

        ctl("submit --harness agent --trials 2 --detach")
        busy = {"thunderjar_runs_queued 0", "thunderjar_runs_running 2"}
        wait_for("two running runs", lambda: busy <= set(fetch("/metrics").splitlines()))
        worker.terminate()
        expect("the drained worker's exit status", worker.wait(60), 0)
        results = json.loads(ctl("list results --format json"))
        expect("results", [(r["outcome"], r["attempts"], r["sandbox"]) for r in results], [("PASS", 1, sandbox)] * 2)
        expect("the worker fetched with its credentials", GitServer.packs > 0, True)
    print(f"{deployment.__name__}: two runs passed under {sandbox}, through a drain")


def main():
    deployments = {deployment.__name__: deployment for deployment in [systemd, compose, helm]}
    if len(sys.argv) > 2:
        expect("this process's id in its namespace", os.getpid(), 1)
        return rehearse(deployments[sys.argv[2]], sys.argv[1], sys.argv[3])
    for name in deployments:
        with tempfile.TemporaryDirectory() as scratch:
            private = ["unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child"]
            if subprocess.run([*private, sys.executable, __file__, os.path.abspath(sys.argv[1]), name, scratch], check=False).returncode:
                sys.exit(f"{name} failed")


if __name__ == "__main__":
    main()
