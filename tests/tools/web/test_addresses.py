import pytest

from muxdesk.tools.web.addresses import reach_of

REACHES = {
    "loopback": "localhost localhost. 127.0.0.1 127.9.9.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1",
    "private": "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 224.0.0.1 fc00::1 fec0::1 "
    "::ffff:10.0.0.1 64:ff9b::a00:1 2002:c0a8:101::1",
    "metadata": "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 fd00:ec2::254 "
    "fe80::1%eth0 ::ffff:a9fe:a9fe 64:ff9b::169.254.169.254",
    "public": "8.8.8.8 172.32.0.1 2606:4700::1111 ::ffff:8.8.8.8",
    None: "example.com localhost.example.com 127.0.0.1.example.com 2130706433",
}


@pytest.mark.parametrize("reach", REACHES)
def test_an_address_is_judged_by_what_it_really_reaches(reach):
    hosts = REACHES[reach].split()
    assert {host: reach_of(host) for host in hosts} == dict.fromkeys(hosts, reach)
