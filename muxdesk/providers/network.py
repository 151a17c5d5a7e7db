"""The HTTP client for a server: its proxy, and the certificates that it trusts."""

import os
from typing import TYPE_CHECKING

from muxdesk.protocol.addresses import Address
from muxdesk.providers.errors import ProviderError

if TYPE_CHECKING:
    import ssl

    import httpx2

# Where companies point other tools at their own authority.
_EXTRA_CERTIFICATES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def http_client(address: Address) -> "httpx2.AsyncClient":
    import httpx2

    # A tunnel on loopback has the company's certificate too.
    verify = trusted_certificates() if address.roots[0].startswith("https:") else True
    try:
        return httpx2.AsyncClient(
            auth=address.login,
            verify=verify,
            limits=httpx2.Limits(max_keepalive_connections=8, keepalive_expiry=30),
            trust_env=not address.loopback,
            # A redirect would carry custom headers, which may be keys, to another host.
            follow_redirects=False,
        )
    except (ImportError, ValueError, OSError, httpx2.InvalidURL):
        raise ProviderError(
            "setup",
            "The proxy settings in the environment cannot be used. Check that HTTPS_PROXY, "
            "HTTP_PROXY and ALL_PROXY start with http://, https://, socks5:// or socks5h://.",
        ) from None


def trusted_certificates() -> "ssl.SSLContext":
    import ssl

    import httpx2

    variable = "SSL_CERT_FILE"
    try:
        context = httpx2.create_ssl_context()
        for variable in _EXTRA_CERTIFICATES:
            # Set for another tool, it may well be out of date.
            if os.path.isfile(path := os.path.expanduser(os.environ.get(variable, ""))):
                context.load_verify_locations(path)
    except OSError:
        raise ProviderError(
            "setup", f"{variable} does not name a file of PEM certificates. Correct or unset it."
        ) from None
    # Python 3.13 turns this on, and many a company's authority lacks the extensions that it wants.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
