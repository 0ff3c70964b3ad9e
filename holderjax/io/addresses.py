"""Where a coordinator listens: on one address, and never on all of a host's."""

import ipaddress
import socket

import psutil


def _names_loopback(host: str) -> bool:
    """In so many words, as a user does who keeps every process on one machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().rpartition(".")[2] == "localhost"


def _network_addresses() -> list[str]:
    states = psutil.net_if_stats()
    addresses = {
        ipaddress.IPv4Address(entry.address)
        for interface, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET and interface in states and states[interface].isup
    }
    return [str(one) for one in sorted(addresses) if not (one.is_loopback or one.is_link_local)]


def reachable(coordinator: str) -> str:
    """HOST:PORT as other hosts reach it.

    Debian and Ubuntu resolve a host's own name to 127.0.1.1, where no other host can connect.
    """
    host, _, port = coordinator.rpartition(":")
    host = host.strip("[]")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise ValueError(f"`coordinator` takes HOST:PORT, as in node0:7777, not {coordinator!r}.")
    if _names_loopback(host):
        return coordinator
    try:
        found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, None)]
    except socket.gaierror:  # its host may not be up yet, and JAX keeps trying
        return coordinator
    if not any(map(_names_loopback, found)):
        return coordinator
    own = [address for address in found if not _names_loopback(address) and "." in address]
    own = list(dict.fromkeys(own)) or _network_addresses()
    if len(own) > 1:
        raise ValueError(
            f"Here {host} means {found[0]}, which other hosts cannot reach, and this host is on "
            f"several networks. Give `coordinator` its address on theirs: {' or '.join(own)}."
        )
    return f"{own[0]}:{port}" if own else coordinator
