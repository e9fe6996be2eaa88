"""A real gRPC server with the health service, as a task: grpc_health.py PORT FAIL_FILE [CERTIFICATE KEY]"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


def serve(port, fail_file, *tls):
    def check(request, _context):
        is_known = request in (b"", b"\n\x03app")
        return SERVING if is_known and not Path(fail_file).exists() else NOT_SERVING

    methods = {name: grpc.unary_unary_rpc_method_handler(check) for name in ("Check", "Private")}
    server = grpc.server(
        ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("grpc.health.v1.Health", methods)]
    )
    if tls:
        certificate, key = (Path(file).read_bytes() for file in tls)
        server.add_secure_port(f"0.0.0.0:{port}", grpc.ssl_server_credentials([(key, certificate)]))
    else:
        server.add_insecure_port(f"0.0.0.0:{port}")
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    serve(*sys.argv[1:])
