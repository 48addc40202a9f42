"""A repository with a HOME of its own, and `thunderjar` run in it with an emptied environment."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Project:
    def __init__(self, folder: Path) -> None:
        self.home = folder / "home"
        self.root = self.home / "repo"
        self.root.mkdir(parents=True)
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        self.git("init", "--quiet")
        self.commit({"README": "A sample.\n"})

    def git(self, *arguments: str) -> None:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, env=self.env, check=True)

    def write(self, files: dict[str, str]) -> None:
        """A path that starts with `../` is in HOME."""
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def commit(self, files: dict[str, str]) -> None:
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Change things")

    def configure(self, config: Json) -> None:
        self.write({"thunderjar.config.ts": f"export default {json.dumps(config)};"})

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            ["thunderjar", *arguments],
            cwd=self.root,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def thunderjar(self, *arguments: str, status: int = 0) -> str:
        """Its standard output if it should succeed, and both streams if not."""
        process = self.start(*arguments)
        output, errors = process.communicate(timeout=300)
        assert process.returncode == status, output + errors
        return output + errors if status else output

    def results(self) -> list[Json]:
        results: list[Json] = json.loads(self.thunderjar("list", "results", "--format", "json"))
        return results
