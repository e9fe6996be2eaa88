"""The files of the `tls` block, and clients that trust them."""

import ssl

from group_jobs import block
from harness import Api


class Files:
    """An authority and its certificates, as muster's commands make them."""

    def __init__(self, muster, directory):
        directory.mkdir()
        self.directory, self.ca = directory, directory / "nomad-agent-ca.pem"
        muster.cli("tls", "ca", "create", cwd=directory)
        for flags in (["-server"], ["-client"], ["-cli"], ["-client", "-region=mars"]):
            muster.cli("tls", "cert", "create", *flags, cwd=directory)

    def of(self, role, region="global"):
        return [str(self.directory / f"{region}-{role}-nomad{end}.pem") for end in ("", "-key")]

    def config(self, role, **settings):
        certificate, key = self.of(role)
        files = {"ca_file": str(self.ca), "cert_file": certificate, "key_file": key}
        return block("tls", **{"http": True, "rpc": True} | files | settings)

    def api(self, port, identity=None, headers=None, host="127.0.0.1"):
        context = ssl.create_default_context(cafile=self.ca)
        if identity:
            context.load_cert_chain(*identity)
        return Api(f"https://{host}:{port}", headers or {}, context)

    def environment(self):
        certificate, key = self.of("cli")
        files = {"NOMAD_CACERT": str(self.ca), "NOMAD_CLIENT_CERT": certificate, "NOMAD_CLIENT_KEY": key}
        return {"NOMAD_ADDR": "https://127.0.0.1:4646", **files}
