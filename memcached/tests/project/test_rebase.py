"""`make rebase`, in a copy of the project, onto releases made from the pinned one."""

import os
import re
import shutil
import subprocess

import pytest

from mcsdrob.server import ROOT, build_dir

VERSION = "9.9.9"
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "BUILD"))}
HOOKED = "    drive_machine(c);\n\n    /* wait for next event */"


class Project:
    def __init__(self, folder):
        self.root, self.release = folder / "project", folder / "memcached-next"
        self.tarball = folder / "next.tar"
        for name in ("mk", "scripts", "patches", "memcached", "sdrob"):
            shutil.copytree(ROOT / name, self.root / name, symlinks=True)
        shutil.copy(ROOT / "Makefile", self.root)
        for tree in (self.release, self.root / "build/upstream"):
            shutil.copytree(build_dir() / "upstream", tree)
        (self.root / "build/upstream.stamp").touch()
        (self.release / "version.m4").write_text(f"m4_define([VERSION_NUMBER], [{VERSION}])\n")

    def edit(self, name, old, new):
        text = (self.release / name).read_text()
        assert old in text
        (self.release / name).write_text(text.replace(old, new, 1))

    def pack(self):
        command = ["tar", "-cf", self.tarball, self.release.name]
        subprocess.run(command, cwd=self.release.parent, check=True)

    def make(self, *words):
        command = ["make", f"MEMCACHED_TARBALL={self.tarball}", *words]
        return subprocess.run(command, cwd=self.root, env=ENV, capture_output=True, text=True)

    def rebase(self, version=VERSION):
        return self.make("rebase", f"VERSION={version}")

    def source(self, name):
        made = self.make("source", f"{self.root}/build/lab-src.stamp")
        assert made.returncode == 0, made.stderr
        return (self.root / "build/src" / name).read_text()

    def files(self):
        paths = [*self.root.glob("patches/**/*.*"), *self.root.glob("memcached/upstream*")]
        return {path: path.read_text() for path in paths}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_the_series_moves_to_a_release_that_it_did_not_fit(project):
    project.edit("memcached.c", "#include", "/* moved down */\n" * 40 + "#include")
    project.edit("Makefile.am", "thread.c daemon.c", "thread.c fresh.c daemon.c")
    (project.release / "fresh.c").write_text("int fresh;\n")
    (project.release / "slabs.c").rename(project.release / "slab_pages.c")
    project.pack()
    before = project.files()

    result = project.rebase()
    assert result.returncode == 0, result.stderr
    assert "fresh.c" in result.stdout
    after = project.files()
    assert after.keys() == before.keys()
    for path in project.root.glob("patches/**/*.patch"):
        assert after[path].split("\n--- ")[0] == before[path].split("\n--- ")[0]
    assert f"version = {VERSION}\n" in after[project.root / "memcached/upstream.pin"]
    assert "\tfresh \\\n" in after[project.root / "memcached/upstream-units.mk"]

    ours = (build_dir() / "src/memcached.c").read_text()
    assert project.source("memcached.c").replace("/* moved down */\n", "") == ours
    assert project.source("slab_pages.c") == (build_dir() / "src/slabs.c").read_text()


def test_a_conflict_changes_nothing_until_it_is_resolved(project):
    project.edit("memcached.c", HOOKED, HOOKED.replace("(c);", "(c); /* upstream's */"))
    project.pack()
    before = project.files()
    for _ in range(2):
        result = project.rebase()
        assert result.returncode != 0
        assert re.search(
            r"patches/\S+\.patch conflicts with 9.9.9 in:\n +memcached.c", result.stderr
        )
        assert project.files() == before

    [repository] = project.root.glob("build/rebase/*/patches")
    resolve = "git checkout --theirs . && git add . && GIT_EDITOR=true git rebase --continue"
    for _ in before:
        if not (repository / ".git/rebase-merge").exists():
            break
        subprocess.run(resolve, shell=True, cwd=repository, check=False)
    result = project.rebase()
    assert result.returncode == 0, result.stderr
    assert "isolation_drive(c)" in project.source("memcached.c")


def test_a_patch_that_upstream_took_is_dropped(project):
    taken = project.root / "patches/extstore-lock.patch"
    subprocess.run(["patch", "-p1", "--posix", "-i", taken], cwd=project.release, check=True)
    project.pack()
    result = project.rebase()
    assert result.returncode == 0, result.stderr
    assert "dropping patches/extstore-lock.patch" in result.stdout
    assert not taken.exists()
    assert project.source("storage.c") == (build_dir() / "src/storage.c").read_text()


@pytest.mark.parametrize(
    ("version", "complaint"),
    [("", "name a release"), ("../1", "name a release"), ("9.9.8", "is not Memcached 9.9.8")],
)
def test_a_wrong_version_is_refused(project, version, complaint):
    project.pack()
    before = project.files()
    result = project.rebase(version)
    assert result.returncode != 0
    assert complaint in result.stderr
    assert project.files() == before


def test_a_source_file_that_the_build_lacks_stops_it(project):
    listing = project.root / "build/upstream/Makefile.am"
    listing.write_text(listing.read_text().replace("tls.c tls.h", "tls.c fresh.c tls.h", 1))
    result = project.make(f"{project.root}/build/config/config.h")
    assert result.returncode != 0
    assert "fresh" in result.stderr
    assert "Makefile.am names other files" in result.stderr
