"""Submits the chart to a real kube-apiserver on loopback. It has no nodes, so no pod starts."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

DEPLOY = Path(__file__).resolve().parents[1]
CHART = DEPLOY / "helm/thunderjar"
VALUES = DEPLOY / "test/values"


def run(*command, **options):
    done = subprocess.run(command, check=False, text=True, capture_output=True, timeout=120, **options)
    if done.returncode:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def succeeds(*command):
    return subprocess.run(command, check=False, capture_output=True, timeout=30).returncode == 0


def wait_for(what, condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.2)
    return value


@contextlib.contextmanager
def background(command, **options):
    """Shows the end of the command's output if the block fails."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        try:
            yield process
        except BaseException:
            log.seek(0)
            print(f"--- {str(command)[-200:]}\n{log.read()[-1500:]}", file=sys.stderr)
            raise
        finally:
            process.kill()
            process.wait()


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


@contextlib.contextmanager
def api_server():
    """Points KUBECONFIG at a new server, and yields its port and its certificate."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        client, peer, port = free_ports(3)
        etcd, token = f"http://127.0.0.1:{client}", secrets.token_hex()
        key, certificate = folder / "key.pem", folder / "apiserver.crt"
        run("openssl", "genrsa", "-out", key, "2048")
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        stack.enter_context(background([
            "etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}", f"--listen-peer-urls=http://127.0.0.1:{peer}",
        ]))
        stack.enter_context(background([
            "kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={folder}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
            "--authorization-mode=RBAC", f"--token-auth-file={folder}/tokens",
            "--service-account-issuer=https://127.0.0.1", f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        ]))
        config = folder / "kubeconfig"
        config.touch(0o600)
        config.write_text(json.dumps({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "bench"}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://127.0.0.1:{port}", "certificate-authority": str(certificate),
            }}],
        }))
        os.environ.update(KUBECONFIG=str(config), KUBECACHEDIR=str(folder / "cache"))
        wait_for("the API server", lambda: succeeds("kubectl", "get", "--raw", "/readyz"))
        run("kubectl", "create", "namespace", "bench")
        run("kubectl", "label", "namespace", "bench", "pod-security.kubernetes.io/warn=restricted")
        yield port, certificate


def main():
    with api_server():
        for values in sorted(VALUES.iterdir()):
            rendered = run("helm", "template", "x" * 53, CHART, "--values", values)
            # KEDA's definition of this kind is not in any package that we install.
            objects = [o for o in yaml.safe_load_all(rendered) if o and o["kind"] != "ScaledObject"]
            run("kubectl", "create", "--dry-run=server", "--validate=strict", "--warnings-as-errors",
                "--filename=-", input=yaml.safe_dump_all(objects))
            print(f"{values.name}: {len(objects)} objects accepted")


if __name__ == "__main__":
    main()
