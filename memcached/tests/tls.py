"""TLS with upstream's test certificate."""

import ssl

from mcsdrob.server import build_dir


def tls_flags():
    files = build_dir() / "upstream/t"
    return "-Z", "-o", f"ssl_chain_cert={files}/server_crt.pem,ssl_key={files}/server_key.pem"


def tls_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE  # The certificate names no loopback address.
    return context
