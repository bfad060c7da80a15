"""What can be known of the container's files without an engine."""

import os
import re
import subprocess
import sys

import pytest
import yaml

from mcsdrob.server import ROOT

SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


def test_compose_file_follows_the_specification():
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    subprocess.run([*check, ROOT / "compose.yaml"], check=True)


def test_the_base_is_debian_13_as_the_official_image_s():
    for name in ("compose.yaml", "docker/Dockerfile"):
        assert re.findall(r"debian:[\w-]+", (ROOT / name).read_text()) == ["debian:trixie-slim"]


def test_only_the_product_starts_without_a_profile():
    assert [name for name, service in SERVICES.items() if "profiles" not in service] == [
        "memcached"
    ]


def test_every_port_is_published_on_loopback():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports
    assert [port for port in ports if not port.startswith("127.0.0.1:")] == []


@pytest.mark.parametrize("name", sorted(SERVICES.keys() - {"bench"}))
def test_every_server_is_confined(name):
    service = SERVICES[name]
    assert service["read_only"] is True
    assert service["cap_drop"] == ["ALL"]
    assert not service.keys() & {"cap_add", "privileged", "user", "network_mode"}


def test_the_vulnerable_servers_share_no_network_with_the_others():
    def networks(lab):
        chosen = [each for each in SERVICES.values() if each["image"].endswith("-lab") == lab]
        return {network for each in chosen for network in each.get("networks", ["default"])}

    assert networks(lab=True).isdisjoint(networks(lab=False))


@pytest.mark.parametrize(
    ("given", "received"),
    [
        ([], ""),
        (["-c 16384", "-v"], "[-c 16384][-v]"),
        (["--help"], "[--help]"),
        (["memcached", "-m", "64"], "[-m][64]"),
        (["printf", "other"], "other"),
    ],
)
def test_entrypoint(tmp_path, given, received):
    stand_in = tmp_path / "memcached"
    stand_in.write_text('#!/bin/sh\nfor each; do printf "[%s]" "$each"; done\n')
    stand_in.chmod(0o755)
    command = [ROOT / "docker/docker-entrypoint.sh", *given]
    env = {"PATH": f"{tmp_path}:{os.defpath}"}
    assert subprocess.check_output(command, env=env, text=True) == received
