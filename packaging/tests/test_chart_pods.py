"""The Helm chart on a Kubernetes of one node, with a real kubelet. Run through node.sh."""

import contextlib
import itertools
import os
import signal
import ssl
import subprocess
import time
import urllib.request

import pytest
from chart import CHART
from cluster import api_server, ctr, node

from mcsdrob.client import Client, set_request, unverified_tls
from mcsdrob.server import wait_for

IMAGES = "image.tag=latest,image.pullPolicy=Never,exporter.image=memcached-sdrob-test-exporter:test"
SMALL = "threads=1,memory=64,persistence.size=1Gi,extstore.size=512Mi"
ITEMS = {b"key%d" % i: b"%d" % i * 100 for i in range(1000)}
PATIENCE = 240
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kubernetes")


@pytest.fixture(scope="module")
def api(folder):
    with api_server(folder) as api, node(folder, api):
        yield api


class Release:
    def __init__(self, api, folder):
        self.api, self.folder = api, folder
        self.namespace = f"test{next(NUMBERS)}"
        self.path = f"/api/v1/namespaces/{self.namespace}"
        api.make_restricted_namespace(self.namespace)

    def add_volumes(self, count):
        """In place of a provisioner. None is used twice."""
        on_the_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}
        for _ in range(count):
            (place := self.folder / f"volume{next(NUMBERS)}").mkdir()
            spec = {
                "capacity": {"storage": "1Gi"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": str(place)},
                "nodeAffinity": {
                    "required": {"nodeSelectorTerms": [{"matchExpressions": [on_the_node]}]}
                },
            }
            volume = {"metadata": {"name": place.name}, "spec": spec}
            self.api.request("/api/v1/persistentvolumes", volume)

    def add_secret(self, name, files):
        self.api.request(f"{self.path}/secrets", {"metadata": {"name": name}, "stringData": files})

    def helm(self, *arguments):
        self.api.helm(*arguments, "--namespace", self.namespace)

    def begin(self, values):
        self.helm("upgrade", "--install", "cache", CHART, "--set", f"{IMAGES},{SMALL},{values}")
        # In place of the cluster's name server.
        services = self.api.list(f"{self.path}/services").items()
        lines = [f"{each['spec']['clusterIP']} {name}\n" for name, each in services]
        (self.folder / "hosts/services").write_text("".join(x for x in lines if "None" not in x))

    def apply(self, values, pods):
        """Waits until that many pods are ready, and none of the earlier ones is left."""
        earlier = {pod["metadata"]["uid"] for pod in self.pods().values()}
        self.begin(values)
        self.await_new_pods(earlier, pods)

    def await_new_pods(self, earlier, count):
        def settled():
            time.sleep(0.2)
            pods = self.pods().values()
            new = [pod for pod in pods if pod["metadata"]["uid"] not in earlier and is_ready(pod)]
            return len(new) == len(pods) == count

        wait_for(settled, f"{count} new pods (logs: {self.folder})", PATIENCE)

    def pods(self):
        return self.api.list(f"{self.path}/pods")

    def address(self, name):
        return self.pods()[name]["status"]["podIP"]

    def server(self, name):
        statuses = self.pods()[name]["status"]["containerStatuses"]
        return next(each for each in statuses if each["name"] == "memcached")

    def send(self, number, name):
        """From outside the container, as the kernel sends SIGKILL."""
        container = self.server(name)["containerID"].split("//")[1]
        tasks = dict(line.split()[:2] for line in ctr("tasks", "list").splitlines())
        os.kill(int(tasks[container]), number)

    def connect(self, name, **options):
        return Client((self.address(name), 11211), **options)

    def connect_to_proxy(self, **options):
        service = self.api.list(f"{self.path}/services")["cache-memcached-proxy"]

        def serving():
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                client = Client((service["spec"]["clusterIP"], 11211), **options)
                stack.enter_context(client)
                probes = [client.command(b"mg probe%d" % number) for number in range(40)]
                return set(probes) == {b"EN"} and stack.pop_all() and client

        return wait_for(serving, "the proxy to reach every node", PATIENCE)

    def scrape(self, name, port):
        with contextlib.suppress(OSError):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"http://{self.address(name)}:{port}/metrics") as reply:
                return reply.read().decode()
        return ""


def is_ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True"


@pytest.fixture
def release(api, folder):
    release = Release(api, folder)
    yield release
    release.helm("uninstall", "cache")
    wait_for(lambda: not release.pods(), "the pods to end", PATIENCE)


@pytest.fixture
def certificate(release, tmp_path):
    """In the Secret "tls". It is its own authority, and gives a client's context."""
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=cache -keyout key -out cert"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    cert, key = (tmp_path / "cert").read_text(), (tmp_path / "key").read_text()
    release.add_secret("tls", {"tls.crt": cert, "tls.key": key, "ca.crt": cert})
    context = unverified_tls()
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    return context


NODE = "cache-memcached-0"


def test_a_node_is_scraped_outlasts_a_recovery_and_by_default_is_replaced_empty(release):
    release.apply("replicas=1,memory=100", pods=1)
    with release.connect(NODE) as client:
        assert client.stats()["limit_maxbytes"] == str(100 << 20)
        assert client.stats("sdrob")["sdrob_strict"] == "1"
        client.set_many(ITEMS)
        wait_for(lambda: "\nmemcached_up 1\n" in release.scrape(NODE, 9150), "the exporter")
        release.send(signal.SIGSEGV, NODE)
        recovered = 'memcached_sdrob_recoveries_total{cause="segv"} 1'
        wait_for(lambda: recovered in release.scrape(NODE, 9151), "a recovery")
        assert client.get_many(ITEMS) == ITEMS
    assert release.server(NODE)["restartCount"] == 0

    release.apply("replicas=1,memory=128", pods=1)
    with release.connect(NODE) as client:
        assert client.get_many(ITEMS) == {}


def test_persistence_keeps_the_items_through_an_update_an_eviction_and_a_kill(release, certificate):
    names = [NODE, "cache-memcached-1"]
    large = {b"large%d" % i: b"%03d" % i * 70_000 for i in range(400)}
    values = "replicas=2,persistence.enabled=true,extstore.enabled=true"
    values += ",tls.secretName=tls,tls.verifyClients=true,extraArgs={-o,ext_item_age=1}"

    def assert_all_is_kept():
        for name in names:
            with release.connect(name, tls=certificate) as client:
                assert client.get_many(ITEMS) == ITEMS
                lost = [key for key, value in large.items() if client.get(key) != value]
                assert not lost, str(client.stats())

    release.add_volumes(2)
    release.apply(values, pods=2)
    for name in names:
        with release.connect(name, tls=certificate) as client:
            client.set_many(ITEMS)
            for count, (key, value) in enumerate(large.items(), 1):
                client.set(key, value)
                if count % 20 == 0:  # More than fits in memory, so the disk must keep up.
                    wait_for(
                        lambda n=count: int(client.stats()["extstore_objects_written"]) > n - 50,
                        "extstore",
                    )
    assert_all_is_kept()
    wait_for(lambda: "\nmemcached_up 1\n" in release.scrape(NODE, 9150), "the exporter")
    with release.connect(NODE, tls=certificate) as client:
        assert client.stats()["ssl_handshake_errors"] == "0"
    with pytest.raises((ssl.SSLError, ConnectionError)):
        release.connect(NODE, tls=unverified_tls()).get(b"key0")

    release.apply(f"{values},memory=128", pods=2)
    assert_all_is_kept()

    evicted = release.pods()[NODE]["metadata"]["uid"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": NODE}}
    wait_for(lambda: release.api.serves(f"{release.path}/pods/{NODE}/eviction", eviction), "leave")
    release.await_new_pods({evicted}, 2)
    assert_all_is_kept()

    release.send(signal.SIGKILL, NODE)
    wait_for(lambda: release.server(NODE)["restartCount"] == 1, "a restart", PATIENCE)
    release.await_new_pods(set(), 2)
    assert_all_is_kept()


def test_a_node_asks_for_the_login_in_the_secret(release):
    release.add_secret("users", {"authfile": "app:secret\n"})
    release.apply("replicas=1,auth.secretName=users,exporter.enabled=false", pods=1)
    with release.connect(NODE) as client:
        assert client.command(b"get key") == b"CLIENT_ERROR unauthenticated"
        client.send(set_request(b"login", b"app secret"))
        assert client.read_line() == b"STORED"


def test_the_proxy_ends_tls_spreads_keys_and_flushes_them(release, certificate):
    release.apply("proxy.enabled=true,proxy.replicas=1,replicas=2,tls.secretName=tls", pods=3)
    *nodes, proxy = sorted(release.pods())
    wait_for(lambda: "\nmemcached_up 1\n" in release.scrape(proxy, 9150), "the proxy's exporter")
    with release.connect_to_proxy(tls=unverified_tls()) as client:
        client.set_many(ITEMS)
        assert client.get_many(ITEMS) == ITEMS
        for name in nodes:
            with release.connect(name) as direct:
                assert 0 < int(direct.stats()["curr_items"]) < len(ITEMS)
        assert client.command(b"flush_all") == b"OK"
        assert client.get_many(ITEMS) == {}


@pytest.mark.parametrize("persistence", ["false", "true"])
def test_a_change_of_replicas_never_serves_an_old_copy(release, persistence):
    values = "proxy.enabled=true,proxy.replicas=1,exporter.enabled=false"
    values += f",persistence.enabled={persistence}"
    for step, replicas in enumerate([3, 4, 3]):
        release.add_volumes(replicas * (persistence == "true"))
        latest = dict.fromkeys(ITEMS, b"%d" % (step - 1))
        earlier = {pod["metadata"]["uid"] for pod in release.pods().values()}
        release.begin(f"{values},replicas={replicas}")

        def has_only_new_pods(earlier=earlier):
            """Two proxies that hash differently must never serve at once."""
            pods = [pod for pod in release.pods().values() if pod["status"]["phase"] != "Succeeded"]
            placed = [pod["metadata"]["uid"] for pod in pods if pod["spec"].get("nodeName")]
            ages = {uid in earlier for uid in placed}
            assert len(ages) <= 1, "a new pod started beside an old one"
            return ages == {False}

        wait_for(has_only_new_pods, "the old pods to go", PATIENCE)
        release.await_new_pods(earlier, replicas + 1)
        with release.connect_to_proxy() as client:
            assert client.get_many(ITEMS).items() <= latest.items()
            client.set_many(dict.fromkeys(ITEMS, b"%d" % step))
