"""How far an address reaches. Pure: nothing here resolves a name or connects."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from muxdesk.tools.needs import Reach

# Outside the link-local range, Alibaba, Azure, AWS and Google also answer at these.
_METADATA = {
    ip_address(each)
    for each in (
        "100.100.100.200",
        "168.63.129.16",
        "fd00:ec2::254",
        "fd00:ec2::23",
        "fd20:ce::254",
    )
}
# IPv6 ranges whose last 32 bits are the IPv4 address that is really reached.
_WRAPPERS = tuple(map(ip_network, ("::ffff:0:0/96", "64:ff9b::/96", "::/96")))


def reach_of(host: str) -> Reach | None:
    """None for a name, which only resolving can tell."""
    try:
        address = _unwrapped(ip_address(host.partition("%")[0]))
    except ValueError:
        return "loopback" if host.rstrip(".") == "localhost" else None
    if address.is_loopback or address.is_unspecified:
        return "loopback"
    if address.is_link_local or address in _METADATA:
        return "metadata"
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return "public" if address.is_global and not (address.is_multicast or site_local) else "private"


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(address, IPv4Address) or address.is_loopback:
        return address
    if any(address in wrapper for wrapper in _WRAPPERS):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address
