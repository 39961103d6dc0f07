"""The user that OpenSearch runs as. It refuses to run as root."""

import os
import pwd
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class ServerAccount:
    uid: int
    gid: int

    @classmethod
    def choose(cls) -> Self:
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        nobody = pwd.getpwnam("nobody")
        return cls(nobody.pw_uid, nobody.pw_gid)

    @property
    def is_other_user(self) -> bool:
        return self.uid != os.geteuid()

    @property
    def popen_options(self) -> dict[str, Any]:
        return {"user": self.uid, "group": self.gid, "extra_groups": []} if self.is_other_user else {}

    def can_read(self, path: Path) -> bool:
        return subprocess.run(["test", "-r", path], cwd="/", check=False, **self.popen_options).returncode == 0

    def can_enter(self, folder: Path) -> bool:
        return subprocess.run(["test", "-x", folder], cwd="/", check=False, **self.popen_options).returncode == 0

    def give(self, folder: Path) -> None:
        if self.is_other_user:
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.gid}", folder], check=True)
