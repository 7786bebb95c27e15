"""From a release tarball to a Debian package and a prefix, with every optional library left out."""
import json
import lzma
import os
import re
import shutil
import tarfile

import pytest

from support.tools import FIXTURES, ROOT, commands, ktr, run

SMALLEST = ["--werror", "-Dauto_features=disabled", "-Dman=enabled", "-Doptimization=0",
            "-Ddebug=false"]


def make_tarball(folder):
    """Of the files as they are now, committed or not."""
    clone = folder / "clone"
    shutil.copytree(ROOT, clone, symlinks=True, ignore=lambda parent, names: [
        name for name in names if parent == str(ROOT) and name.startswith((".git", "build"))])
    shutil.copy(ROOT / ".gitignore", clone)
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words, cwd=clone)
    run("meson", "setup", "build", "-Dauto_features=disabled", cwd=clone, timeout=600)
    run("meson", "dist", "-C", "build", "--no-tests", "--formats", "gztar", cwd=clone, timeout=600)
    with tarfile.open(next(clone.glob("build/meson-dist/*.tar.gz"))) as tarball:
        tarball.extractall(folder)
    shutil.rmtree(clone)
    return next(folder.glob("ktr-*"))


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """A folder with ktr.deb and prefix/, and no longer any source."""
    folder = tmp_path_factory.mktemp("install")
    source = make_tarball(folder)
    package = run(source / "scripts/make-deb", "build", *SMALLEST, timeout=1500).out.strip()
    shutil.move(package, folder / "ktr.deb")
    run("meson", "configure", "build", f"--prefix={folder}/prefix", "--libdir=lib", cwd=source)
    run("meson", "install", "-C", "build", cwd=source, timeout=1500)
    shutil.rmtree(source)
    return folder


def check_tree(prefix):
    for path in ("include/ktr/plugin.h", "share/doc/ktr/tutorial.md",
                 "share/bash-completion/completions/ktr", "share/zsh/*/_ktr",
                 "share/fish/vendor_completions.d/ktr.fish", "lib/**/pkgconfig/ktr.pc",
                 *(f"share/man/man1/ktr-{command}.1*" for command in commands())):
        assert list(prefix.glob(path)), path
    assert "\n       ktr-record - " in run("man", "-M", prefix / "share/man", "ktr-record").out
    trace = lzma.open(FIXTURES / "text/events.dat.xz").read()
    words = ("report", "-", "--sched", "--format", "json")
    report = json.loads(run(prefix / "bin/ktr", *words, stdin=trace).out)
    assert report["tables"]["tasks"] and report == json.loads(ktr(*words, stdin=trace).out)


def test_a_prefix_has_all_and_works(shipped):
    check_tree(shipped / "prefix")


def test_a_plugin_builds_with_pkg_config_and_is_found(shipped):
    def ask(question):
        return run("pkg-config", question, "ktr", env={
            **os.environ, "PKG_CONFIG_PATH": str(shipped / "prefix/lib/pkgconfig")}).out.strip()

    os.makedirs(ask("--variable=plugindir"), exist_ok=True)
    run("cc", "-shared", "-fPIC", *ask("--cflags").split(), ROOT / "examples/naps.c",
        "-o", ask("--variable=plugindir") + "/naps.so")
    assert "naps" in run(shipped / "prefix/bin/ktr", "list", "plugins").out
    if not os.geteuid():
        os.chown(ask("--variable=plugindir") + "/naps.so", 0, 1)
        os.chmod(ask("--variable=plugindir") + "/naps.so", 0o775)
        listed = run(shipped / "prefix/bin/ktr", "list", "plugins")
        assert "naps" not in listed.out and "others than root can change naps.so" in listed.err
        os.remove(ask("--variable=plugindir") + "/naps.so")


def test_the_package_has_all_and_works(shipped):
    run("dpkg-deb", "-x", shipped / "ktr.deb", shipped / "unpacked")
    check_tree(shipped / "unpacked/usr")


def test_the_package_depends_on_what_the_binary_needs(shipped):
    depends = run("dpkg-deb", "-f", shipped / "ktr.deb", "Depends").out
    names = {entry.split()[0] for entry in depends.split(",")}
    assert {"libc6", "libtracefs1", "libzstd1"} <= names and "libdw1" not in names
    run("apt-get", "install", "--simulate", shipped / "ktr.deb")


def test_a_feature_that_is_left_out_is_named(shipped):
    small = shipped / "prefix/bin/ktr"
    assert re.findall(r"\+\w+", run(small, "--version").out) == ["+reader"]
    assert "-Delf=enabled" in run(small, "list", small, status=1).err
