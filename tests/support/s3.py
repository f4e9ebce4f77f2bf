"""MinIO on loopback, with one bucket."""

import secrets
import urllib.request
from contextlib import suppress

from tests.support.agents import wait_until
from tests.support.processes import Process
from tests.support.programs import free_ports, program

BUCKET = "evidence"


class S3Server:
    def __init__(self, folder):
        self.folder, self.process = folder, None
        self.address = f"127.0.0.1:{free_ports(1)[0]}"
        # MinIO takes a folder of its drive for a bucket.
        (folder / "drive" / BUCKET).mkdir(parents=True)
        self.settings = {
            "AGENTOPS_S3_BUCKET": f"{BUCKET}/agentops",
            "AGENTOPS_S3_ENDPOINT": f"http://{self.address}",
            "AGENTOPS_S3_ACCESS_KEY": secrets.token_hex(10),
            "AGENTOPS_S3_SECRET_KEY": secrets.token_hex(20),
        }

    def start(self):
        env = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self.settings["AGENTOPS_S3_ACCESS_KEY"],
            "MINIO_ROOT_PASSWORD": self.settings["AGENTOPS_S3_SECRET_KEY"],
            **dict.fromkeys(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"], "off"),
        }
        command = [program("minio"), "server", "--quiet", "--address", self.address, "drive"]
        self.process = Process(command, env, self.folder / "log", self.folder)
        wait_until(self._is_ready)

    def _is_ready(self):
        assert self.process.popen.poll() is None, self.process.output
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"http://{self.address}/minio/health/cluster", timeout=5):
            return True
        return False

    def objects(self):
        """Read from its drive, where each object is a folder."""
        return sorted(path.name for path in (self.folder / "drive" / BUCKET).rglob("*.zst"))

    def close(self):
        if self.process:
            self.process.kill()
