"""Loopback detection and the TLS context, which every HTTP client shares."""

import ipaddress
import ssl
from functools import cache

import httpx


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@cache
def ssl_context() -> ssl.SSLContext:
    """Loading the certificates takes tens of milliseconds. Honours SSL_CERT_FILE and SSL_CERT_DIR."""
    return httpx.create_ssl_context()
