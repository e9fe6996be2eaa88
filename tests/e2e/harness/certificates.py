"""A certificate authority for one test."""

import ssl
import subprocess
from pathlib import Path

from .paths import find_program, scratch


class Authority:
    def __init__(self, name: str = "authority") -> None:
        self.directory = scratch(name)
        self.certificate, self.key = self._create(name)

    def issue(self, name: str, alternative_names: str = "DNS:localhost,IP:127.0.0.1") -> tuple[Path, Path]:
        """Returns a certificate that suits a server or a client, and its key."""
        return self._create(
            name,
            *("-CA", self.certificate, "-CAkey", self.key),
            *("-addext", f"subjectAltName={alternative_names}"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-addext", "extendedKeyUsage=serverAuth,clientAuth"),
        )

    def client_context(self) -> ssl.SSLContext:
        """Trusts this authority alone, and presents a certificate from it."""
        context = ssl.create_default_context(cafile=self.certificate)
        context.load_cert_chain(*self.issue("test-client"))
        return context

    def _create(self, name: str, *options: str | Path) -> tuple[Path, Path]:
        certificate, key = self.directory / f"{name}.pem", self.directory / f"{name}-key.pem"
        request = "req -x509 -days 2 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
        files: list[str | Path] = ["-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
        subprocess.run([find_program("openssl"), *request, *files, *options], check=True, capture_output=True)
        return certificate, key
