"""The address at which a class can join. Nothing here sends a packet."""

import ipaddress
import socket
from functools import cache

import psutil
import segno
import streamlit as st
from streamlit import net_util


def own_address() -> str:
    """An IPv4 address of an interface that is up, preferring a real network to a container's."""
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = [
        (
            name.startswith(("docker", "br-", "veth", "virbr", "vmnet", "utun", "vEthernet")),
            entry.address,
        )
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up and entry.family == socket.AF_INET
        if not (ip := ipaddress.ip_address(entry.address)).is_loopback and not ip.is_link_local
    ]
    return min(found, key=lambda pair: pair[0], default=(False, "localhost"))[1]


def stay_offline() -> None:
    """Streamlit otherwise asks outside hosts for this machine's addresses."""
    net_util.get_internal_ip = own_address
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]


@cache
def invitation() -> dict[str, str] | None:
    host = st.get_option("server.address") or "localhost"
    if host in ("localhost", "::1") or host.startswith("127."):
        return None
    host = own_address() if host in ("0.0.0.0", "::") else host
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{st.get_option('server.port')}"
    if path := st.get_option("server.baseUrlPath").strip("/"):
        url += f"/{path}/"
    return {"address": url, "qr": segno.make(url, micro=False).svg_data_uri(scale=8, light="white")}
