"""A real S3 server on loopback."""

import os
import secrets

import httpx

from fairlog.stack import programs
from fairlog.stack.child import Child
from fairlog.stack.ports import LOOPBACK, free_port
from tests.support.servers import require


def minio_server():
    return programs.from_conda_forge("minio-server", "bin/minio", "MinIO's own instructions")


class Minio(Child):
    def __init__(self, folder):
        self.endpoint, self.password = f"http://{LOOPBACK}:{free_port()}", secrets.token_hex(12)
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
        env |= {"MINIO_ROOT_USER": "fairlog", "MINIO_ROOT_PASSWORD": self.password}
        address = self.endpoint.removeprefix("http://")
        command = [str(require(minio_server)[0]), "server", "--quiet", "--address", address, str(folder / "data")]
        super().__init__("minio", command, folder / "minio.log", env)

    def is_ready(self):
        try:
            return httpx.get(f"{self.endpoint}/minio/health/cluster", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def make_bucket(self):
        import boto3

        login = {"aws_access_key_id": "fairlog", "aws_secret_access_key": self.password}
        boto3.client("s3", endpoint_url=self.endpoint, region_name="us-east-1", **login).create_bucket(Bucket="tests")

    def new_archive(self):
        """Its variables. With an endpoint and keys, a client looks for no other credentials."""
        return {
            "FAIRLOG_ARCHIVE": f"s3://tests/{secrets.token_hex(4)}",
            "FAIRLOG_ARCHIVE_ENDPOINT": self.endpoint,
            "FAIRLOG_ARCHIVE_REGION": "us-east-1",
            "FAIRLOG_ARCHIVE_ACCESS_KEY_ID": "fairlog",
            "FAIRLOG_ARCHIVE_SECRET_ACCESS_KEY": self.password,
        }
