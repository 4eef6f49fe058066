"""Uses Weft as someone else would: check_package.py install|fetch|wheel CMAKE SETTINGS [LAUNCHER...]"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import installed_programs
from projects import CONSUMER, SOURCE, Tools, check_consumer, copy_checkout, run


def files_in(prefix: Path) -> set[Path]:
    return {file.relative_to(prefix) for file in prefix.rglob("*") if not file.is_dir()}


def check_self_contained(prefix: Path, checkout: Path) -> None:
    for file in [*prefix.glob("bin/*"), prefix / "lib/libweft_runtime.so", prefix / "lib/weft/weft-worker"]:
        (folders,) = re.findall(r"r(?:un)?path: \[(.*)\]", run("env", "LC_ALL=C", "readelf", "--dynamic", file))
        assert all(folder.startswith("$ORIGIN") for folder in folders.split(":")), folders
        for name, path in re.findall(r"(\S+) => (.*)", run("ldd", file)):
            assert not re.match(r"lib(cu|nv)", name), name
            assert path.startswith(str(prefix)) or not re.match(r"lib(weft|Halide|fmt)", name), path
    for file in prefix.glob("lib/cmake/Weft/*"):
        assert str(checkout) not in file.read_text(), file
    assert {file.parent for file in files_in(prefix / "include")} == {Path("weft")}


def check_install(tools: Tools, work: Path) -> None:
    """Builds with no CUDA Toolkit, installs and packs. Then the checkout goes, and the results move."""
    checkout = work / "a checkout"
    build = checkout / "build"
    copy_checkout(checkout)
    launcher = f"-DCMAKE_CXX_COMPILER_LAUNCHER={tools.launcher_for(checkout)}"
    tools.configure(checkout, build, "-C", tools.settings, launcher, "-DWEFT_BUILD_TESTS=OFF", "-DWEFT_WITH_CUDA=OFF")
    tools.build(build, "weft_installables")
    run(tools.cmake, "--install", build, "--prefix", work / "first prefix")
    run(tools.cmake.with_name("cpack"), "-B", work / "archives", cwd=build)
    shutil.rmtree(checkout)

    installed = (work / "first prefix").rename(work / "moved prefix")
    (archive,) = work.glob("archives/weft-*.tar.gz")
    run("tar", "-xf", archive, cwd=work)
    unpacked = (work / archive.name.removesuffix(".tar.gz")).rename(work / "unpacked weft")
    assert files_in(unpacked) == files_in(installed)
    for prefix in (installed, unpacked):
        check_self_contained(prefix, checkout)

    # The programs are the archive's, which are stripped, and the libraries the other's. Neither may lean on its twin.
    hidden = installed.rename(work / "hidden")
    installed_programs.check(unpacked, work / "user's files")
    shutil.rmtree(unpacked)
    hidden.rename(installed)
    tools.configure(CONSUMER, work / "their build", f"-DCMAKE_PREFIX_PATH={installed}")
    check_consumer(tools, work / "their build")
    assert f"libHalide.so => {installed}" in run("ldd", work / "their build/at_run_time")


def make_repository(repository: Path) -> None:
    copy_checkout(repository)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Copy the checkout")


def check_fetch(tools: Tools, work: Path) -> None:
    repository, clone, build = work / "repository", work / "a clone", work / "their build"
    make_repository(repository)

    # For ccache, Weft is built in the clone's build/, which has to be made after cloning.
    hook = work / "launcher.cmake"
    hook.write_text(f"set(CMAKE_CXX_COMPILER_LAUNCHER [=[{tools.launcher_for(clone)}]=])\n")
    folders = f"SOURCE_DIR;{clone};BINARY_DIR;{clone / 'build'};PATCH_COMMAND;mkdir;-p;build"
    flags = [f"-DWEFT_URL={repository.as_uri()}", f"-DWEFT_FOLDERS={folders}"]
    tools.configure(CONSUMER, build, "-C", tools.settings, f"-DCMAKE_PROJECT_Weft_INCLUDE={hook}", *flags)
    check_consumer(tools, build)

    run(tools.cmake, "--install", build, "--prefix", work / "their prefix")
    assert not (work / "their prefix").exists()
    cache = (build / "CMakeCache.txt").read_text()
    assert not re.findall(r"^(?:CPACK_|CMAKE_INSTALL_\w+DIR|_?Python|BUILD_|doctest).*", cache, re.MULTILINE)
    targets = re.findall(r"^([\w-]+): phony", run("ninja", "-C", build, "-t", "targets", "all"), re.MULTILINE)
    theirs = (
        r"at_run_time|ahead_of_time|ramp|bystander|all$|test$|install$|edit_cache|rebuild_cache|list_install|cmake_"
    )
    assert [name for name in targets if not re.match(rf"weft|{theirs}", name)] == []


def check_wheel(tools: Tools, work: Path) -> None:
    """pip builds a wheel from a git URL. With the repository gone, it is installed where nothing else is."""
    repository, environment = work / "repository", work / "an environment"
    make_repository(repository)
    run(sys.executable, "-m", "venv", environment)
    python = environment / "bin/python"
    launcher = [f"CCACHE_BASEDIR={work}" if word.startswith("CCACHE_BASEDIR=") else word for word in tools.launcher]
    variables = [f"TMPDIR={work}", f"CMAKE_CXX_COMPILER_LAUNCHER={';'.join(launcher)}"]
    settings = ["-Cbuild-dir=build", f"-Ccmake.args=-C{tools.settings}"]  # For ccache.
    run("env", *variables, python, "-m", "pip", "wheel", *settings, "-w", work, f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    run(python, "-m", "pip", "install", "--no-index", "--find-links", work, "weft")

    (package,) = environment.glob("lib/*/site-packages/weft")
    for file in (package / "bin/weft", package / "lib/weft/weft-worker", *package.glob("_native*.so")):
        for name, path in re.findall(r"(\S+) => (.*)", run("ldd", file)):
            assert path.startswith(str(environment)) or not re.match(r"lib(weft|Halide|fmt)", name), path
    weft = environment / "bin/weft"
    run(weft, "compare", "blur", "root", "fastest", "--size", "99x77")
    run(weft, "compile", "blur", "-o", work / "bundle")
    run(python, SOURCE / "tests/package/wheel_user.py", cwd=work)


if __name__ == "__main__":
    way, cmake, settings, *launcher = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        for name in ("LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH", "PYTHONPATH"):
            os.environ.pop(name, None)
        os.environ["WEFT_CACHE_DIR"] = f"{folder}/cache"
        check = {"install": check_install, "fetch": check_fetch, "wheel": check_wheel}[way]
        check(Tools(Path(cmake), Path(settings), launcher), Path(folder).resolve())
