"""The Helm chart before helm and a real kube-apiserver. No kubelet runs, so no pod does."""

import contextlib
import json
import ssl
import subprocess
import urllib.request

import pytest
from chart import CHART, MODES, TOOLS, helm, render

from mcsdrob.server import HOST, ROOT, free_port, wait_for

TOKEN = "test"


class ApiServer:
    def __init__(self, port, certificate):
        self.url = f"https://{HOST}:{port}"
        self.certificate = certificate

    def request(self, path, body=None):
        request = urllib.request.Request(
            self.url + path,
            data=body and json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"},
        )
        context = ssl.create_default_context(cafile=self.certificate)
        with urllib.request.urlopen(request, context=context) as reply:
            return reply.read()

    def serves(self, path):
        with contextlib.suppress(OSError):
            return self.request(path)

    def helm(self, *arguments):
        cluster = [f"--kube-apiserver={self.url}", f"--kube-ca-file={self.certificate}"]
        result = helm(*arguments, *cluster, f"--kube-token={TOKEN}", "--kubeconfig=/dev/null")
        assert result.returncode == 0, result.stderr
        assert "warning" not in result.stderr.lower()

    def define(self, kind):
        """A stand-in for one of the Prometheus Operator's kinds, which checks no field."""
        plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        }
        definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        self.request("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        wait_for(lambda: self.serves(f"/apis/{group}/v1/{plural}"), kind)

    def make_restricted_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{how}": "restricted" for how in ("enforce", "warn")}
        self.request("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    (folder / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key"], check=True, capture_output=True)
    store, port = f"http://{HOST}:{free_port()}", free_port()
    etcd = f"""etcd --data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store}
        --listen-peer-urls=http://{HOST}:{free_port()}"""
    server = f"""kube-apiserver --etcd-servers={store} --bind-address={HOST} --secure-port={port}
        --advertise-address={HOST} --endpoint-reconciler-type=none --cert-dir=.
        --token-auth-file=tokens --service-account-issuer=test --service-account-key-file=key
        --service-account-signing-key-file=key --service-cluster-ip-range=192.0.2.0/24
        --disable-admission-plugins=ServiceAccount"""
    with contextlib.ExitStack() as stack:
        for program, *flags in (etcd.split(), server.split()):
            log = stack.enter_context((folder / f"{program}.log").open("w"))
            process = subprocess.Popen([TOOLS / program, *flags], cwd=folder, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
        api = ApiServer(port, folder / "apiserver.crt")
        wait_for(lambda: api.serves("/readyz"), f"kube-apiserver (logs: {folder})", 300)
        api.define("ServiceMonitor")
        api.define("PrometheusRule")
        yield api


@pytest.mark.parametrize("mode", MODES)
def test_helm_lint(mode):
    result = helm("lint", "--strict", CHART, "--set", MODES[mode])
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("mode", MODES)
def test_the_api_server_accepts_it_and_its_pods_as_restricted(api, mode):
    api.make_restricted_namespace(mode)
    api.helm("install", "cache", CHART, "--namespace", mode, "--set", MODES[mode])
    for (kind, name), each in render(MODES[mode]).items():
        if kind in ("StatefulSet", "Deployment"):
            pod = {"metadata": {"name": name}, "spec": each["spec"]["template"]["spec"]}
            api.request(f"/api/v1/namespaces/{mode}/pods?fieldValidation=Strict", pod)


@pytest.mark.parametrize("release", ["1.cache", "c" * 53])
def test_a_release_of_any_name_moves_through_every_mode(api, release):
    api.make_restricted_namespace(namespace := f"moves-{len(release)}")
    for values in MODES.values():
        api.helm("upgrade", "--install", release, CHART, "--namespace", namespace, "--set", values)
    api.helm("uninstall", release, "--namespace", namespace)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("replica=2", "replica"),
        ("replicas=0", "replicas"),
        ("memory=1Gi", "memory"),
        ("prometheusRule.enabled=true,metrics.enabled=false", "metrics.enabled"),
    ],
)
def test_a_bad_value_is_named(values, named):
    result = helm("template", CHART, "--set", values)
    assert result.returncode != 0
    assert named in result.stderr


def test_no_probe_gives_up_within_the_longest_recovery():
    pod = render(MODES["plain"])["StatefulSet", "cache-memcached"]["spec"]["template"]["spec"]
    for name in ("startupProbe", "readinessProbe", "livenessProbe"):
        probe = pod["containers"][0][name]
        assert probe["periodSeconds"] * (probe["failureThreshold"] - 1) > 30


def test_empty_lists_of_peers_admit_nobody():
    objects = render("replicas=1", "--set-json", 'networkPolicy={"clients":[],"scrapers":[]}')
    assert not objects["NetworkPolicy", "cache-memcached-node"]["spec"]["ingress"]


def test_the_rules_of_a_release_select_its_own_pods():
    rules = render(MODES["monitored"])["PrometheusRule", "cache-memcached"]["spec"]
    for rule in rules["groups"][0]["rules"]:
        scoped = rule["expr"].count('{namespace="default",service=~"cache-memcached(-proxy)?",')
        assert scoped == rule["expr"].count("memcached_sdrob_") > 0


def test_it_has_our_version_and_the_cluster_profile_s_routes():
    metadata = helm("show", "chart", CHART).stdout.splitlines()
    assert f"appVersion: {(ROOT / 'VERSION').read_text().strip()}" in metadata
    assert (CHART / "files/cluster.lua").read_text() == (ROOT / "docker/cluster.lua").read_text()
