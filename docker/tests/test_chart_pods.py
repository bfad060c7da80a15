"""The Helm chart's containers and probes, on our image. Run through scripts/with-docker.sh.

Docker stands in for the kubelet: a pod is a server's container, and an exporter that shares its
network. The exporter's image cannot be pulled, so its program is built and mounted.
"""

import subprocess
import sys
import urllib.request

import pytest
from test_engine import IMAGE, ITEMS, connect, docker

from mcsdrob.server import HOST, ROOT, binary, free_port, wait_for

sys.path.append(str(ROOT / "packaging/tests"))
from chart import render


class Pod:
    def __init__(self, spec, network, name, options, started):
        server, exporter = spec["containers"]
        self.probes = [server[f"{kind}Probe"] for kind in ("startup", "readiness", "liveness")]
        declared = server["ports"] + exporter["ports"]
        self.ports = {port["containerPort"]: free_port() for port in declared}

        def start(container, *more):
            own, user = container["securityContext"], spec["securityContext"]["runAsUser"]
            flags = [
                f"--user={user}",
                f"--read-only={own['readOnlyRootFilesystem']}",
                f"--cap-drop={own['capabilities']['drop'][0]}",
                f"--security-opt=no-new-privileges={not own['allowPrivilegeEscalation']}",
            ]
            started.append(docker("run", "--detach", *flags, *more, IMAGE, *container["args"]))
            return started[-1]

        publish = [f"--publish={HOST}:{outer}:{inner}" for inner, outer in self.ports.items()]
        self.id = start(server, f"--net={network}", f"--net-alias={name}", *publish, *options)
        mount = f"--volume={binary('memcached_exporter')}:/exporter:ro"
        start(exporter, f"--net=container:{self.id}", mount, "--entrypoint=/exporter")
        wait_for(self.passes_probes, "the probes")

    def passes_probes(self):
        commands = [["docker", "exec", self.id, *probe["exec"]["command"]] for probe in self.probes]
        return all(subprocess.run(each, capture_output=True).returncode == 0 for each in commands)

    def scrape(self, port):
        try:
            with urllib.request.urlopen(f"http://{HOST}:{self.ports[port]}/metrics") as reply:
                return reply.read().decode()
        except OSError:
            return ""


@pytest.fixture
def start_pod():
    network, started = docker("network", "create", f"memcached-sdrob-test-{free_port()}"), []
    yield lambda owner, name, *options: Pod(
        owner["spec"]["template"]["spec"], network, name, options, started
    )
    docker("rm", "--force", *started)
    docker("network", "rm", network)


def test_a_node_serves_is_scraped_and_passes_its_probes_after_a_recovery(start_pod):
    objects = render("memory=100,extraArgs={-o,sdrob_strict}")
    pod = start_pod(objects["StatefulSet", "cache-memcached"], "node")
    with connect(pod.ports[11211]) as client:
        assert client.stats()["limit_maxbytes"] == str(100 << 20)
        client.set_many(ITEMS)
    wait_for(lambda: "\nmemcached_up 1\n" in pod.scrape(9150), "the exporter")
    assert 'memcached_sdrob_rollbacks_total{cause="segv"} 0' in pod.scrape(9151)
    # The probe asked the cache, and not the metrics port.
    assert docker("exec", pod.id, *pod.probes[0]["exec"]["command"]).startswith("VERSION ")

    docker("kill", "--signal=SEGV", pod.id)
    wait_for(lambda: 'recoveries_total{cause="segv"} 1' in pod.scrape(9151), "a recovery")
    assert pod.passes_probes()
    with connect(pod.ports[11211]) as client:
        assert client.get_many(ITEMS) == ITEMS
    docker("kill", "--signal=STOP", pod.id)
    assert not pod.passes_probes()


def test_the_proxy_spreads_keys_over_the_nodes_and_flushes_them(start_pod, tmp_path):
    objects = render("proxy.enabled=true,replicas=2")
    names = [f"cache-memcached-{number}" for number in range(2)]
    assert all(("Service", name) in objects for name in names)
    nodes = [start_pod(objects["StatefulSet", "cache-memcached"], name) for name in names]

    tmp_path.chmod(0o755)
    for name, text in objects["ConfigMap", "cache-memcached-proxy"]["data"].items():
        (tmp_path / name).write_text(text)
    deployment = objects["Deployment", "cache-memcached-proxy"]
    [mount] = deployment["spec"]["template"]["spec"]["containers"][0]["volumeMounts"]
    proxy = start_pod(deployment, "proxy", f"--volume={tmp_path}:{mount['mountPath']}:ro")

    wait_for(lambda: "\nmemcached_up 1\n" in proxy.scrape(9150), "the proxy's exporter")
    with connect(proxy.ports[11211]) as client:
        client.set_many(ITEMS)
        assert client.get_many(ITEMS) == ITEMS
        for node in nodes:
            with connect(node.ports[11211]) as direct:
                assert 0 < int(direct.stats()["curr_items"]) < len(ITEMS)
        assert client.command(b"flush_all") == b"OK"
        assert client.get_many(ITEMS) == {}
