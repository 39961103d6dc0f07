"""Installs Java, Kafka and OpenSearch into the cache, by package name. An interrupted install is never trusted."""

import asyncio
import errno
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from app.errors import UserError
from app.local.accounts import ServerAccount
from app.local.console import step
from app.models.ids import digest

KAFKA_VERSION = "4.3.1"
OPENSEARCH_VERSION = "3.5.0"
_MIN_JAVA = 21
# Each of the others adds to every start. The k-NN plugin needs gRPC.
_OPENSEARCH_MODULES = {
    "analysis-common",
    "lang-painless",
    "parent-join",
    "percolator",  # For the index of alerts that format 2 left, until the upgrade has deleted it.
    "reindex",
    "transport-grpc",
    "transport-netty4",
}
_NEEDED_GB = 2
# The `!` stops log4j's dependency management from swapping in an old kafka-clients.
_KAFKA = (
    f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}+org.apache.kafka:kafka-tools:{KAFKA_VERSION}"
    "+org.apache.logging.log4j:log4j-slf4j-impl:2.25.4!"
)


def install_once(cache: Path, name: str, what: str, install: Callable[[Path], object]) -> Path:
    """The folder `name` in the cache, filled by `install` unless an earlier call finished doing so."""
    folder = cache / name
    finished = folder / ".installed"
    if finished.exists():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / f"{name}.lock"):
        if finished.exists():
            return folder
        full = f"Free {_NEEDED_GB} GB on the disk that holds {cache}, or set SAIDWHEN_CACHE_DIR to another folder."
        if shutil.disk_usage(cache).free < _NEEDED_GB * 1e9 / 2:
            raise UserError(f"There is no room to install {what}. {full}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            with step(f"Downloading {what}", watch=cache):
                install(folder)
        except Exception as error:
            is_full = getattr(error, "errno", None) == errno.ENOSPC or "No space left" in str(error)
            advice = full if is_full else "Check the network connection and any proxy, then run the command again."
            raise UserError(f"Could not download {what}: {error}\n{advice}") from error
        # OpenSearch may run as another user, whatever this one's umask.
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        finished.touch()
    return folder


def java_home(cache: Path, account: ServerAccount) -> Path:
    """An installed Java that OpenSearch can use, or else conda-forge's."""
    candidates = []
    if on_path := shutil.which("java"):
        candidates.append(Path(on_path).resolve().parent.parent)
    candidates += sorted(Path("/usr/lib/jvm").glob("*"))
    candidates += sorted(Path("/Library/Java/JavaVirtualMachines").glob("*/Contents/Home"))
    for home in candidates:
        if _is_full_java(home) and account.can_read(home / "bin" / "java"):
            return home
    folder = install_once(cache, "java", "Java", lambda to: conda_install(to, f"openjdk >={_MIN_JAVA},<26", solve=True))
    return folder / "lib" / "jvm"


def _is_full_java(home: Path) -> bool:
    file = home / "release"
    if not file.is_file():
        return False
    release = file.read_text()
    version = re.search(r'^JAVA_VERSION="(\d+)', release, re.MULTILINE)
    # Without locale data OpenSearch starts, and then cannot create an index.
    return version is not None and int(version[1]) >= _MIN_JAVA and "jdk.localedata" in release


def kafka_jars(cache: Path) -> Path:
    def install(folder: Path) -> None:
        from jgo.env import EnvironmentBuilder
        from jgo.maven import MavenContext

        scratch = folder / "download"
        builder = EnvironmentBuilder(context=MavenContext(repo_cache=scratch / "maven"), cache_dir=scratch / "linked")
        for jar in builder.from_endpoint(_KAFKA).all_jars:
            shutil.copyfile(jar, folder / jar.name)
        shutil.rmtree(scratch)

    return install_once(cache, f"kafka-{KAFKA_VERSION}", f"Apache Kafka {KAFKA_VERSION}", install)


def opensearch_home(cache: Path) -> Path:
    def install(folder: Path) -> None:
        conda_install(folder, f"opensearch =={OPENSEARCH_VERSION}", solve=False)
        (folder / "libexec" / "opensearch" / "plugins").mkdir(exist_ok=True)

    name = f"opensearch-{OPENSEARCH_VERSION}-{digest(sorted(_OPENSEARCH_MODULES), length=6)}"
    folder = install_once(cache, name, f"OpenSearch {OPENSEARCH_VERSION}", install)
    home = folder / "libexec" / "opensearch"
    for module in (home / "modules").iterdir():
        if module.name not in _OPENSEARCH_MODULES:
            shutil.rmtree(module, ignore_errors=True)
    plugin, link = _knn_plugin(cache), home / "plugins" / "opensearch-knn"
    if not link.exists():
        with suppress(FileExistsError):
            link.symlink_to(os.path.relpath(plugin, link.parent))
    return home


def _knn_plugin(cache: Path) -> Path:
    """Only its jars, which is all that the Lucene engine needs."""

    def install(folder: Path) -> None:
        from jgo.maven import MavenContext

        scratch = folder / "download"
        project = MavenContext(repo_cache=scratch).project("org.opensearch.plugin", "opensearch-knn")
        shutil.unpack_archive(project.at_version(f"{OPENSEARCH_VERSION}.0").artifact(packaging="zip").resolve(), folder)
        shutil.rmtree(scratch)

    return install_once(cache, f"opensearch-knn-{OPENSEARCH_VERSION}", "OpenSearch's k-NN plugin", install)


def conda_install(folder: Path, spec: str, *, solve: bool) -> None:
    """Installs from conda-forge: with `solve`, a package and all that it needs; without, one noarch package alone."""
    import rattler

    scratch = folder / "download"

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=scratch / "index")
        if solve:
            virtual = rattler.VirtualPackage.detect()
            records = await rattler.solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=virtual)
        else:
            found = await gateway.query(["conda-forge"], ["noarch"], [spec], recursive=False)
            builds = [record for part in found for record in part]
            records = [max(builds, key=lambda record: record.build_number)]
        await rattler.install(records, folder, cache_dir=scratch / "packages", show_progress=False)

    asyncio.run(install())
    shutil.rmtree(scratch)
