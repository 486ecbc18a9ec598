"""lode as it is installed, packaged and cloned, used from a folder outside the checkout."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import driver
from support.driver import LODE, ROOT, Driver
from support.signals import plant

BUILD = Path(LODE).resolve().parent
IS_RELEASE = bool(os.environ.get("LODE_TEST_RELEASE"))
HAS_CUDA = (BUILD / "lode-cuda.so").exists()

pytestmark = pytest.mark.skipif(not (BUILD / "CPackConfig.cmake").exists(), reason="lode is not in its build folder")


def output_of(*command, **how):
    how.setdefault("env", {name: value for name, value in os.environ.items() if not name.startswith("LODE")})
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def package(generator, pattern, folder):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder, cwd=folder)
    (made,) = folder.glob(pattern)
    return made


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    output_of(
        "tar",
        "-xzf",
        package("TGZ", "lode-*.tar.gz", folder),
        "--strip-components=1",
        "--one-top-level=lode",
        cwd=folder,
    )
    return folder / "lode"


@pytest.fixture(scope="module")
def deb_file(tmp_path_factory):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("no dpkg-shlibdeps")
    return package("DEB", "lode_*.deb", tmp_path_factory.mktemp("deb"))


@pytest.fixture(scope="module")
def deb(deb_file):
    output_of("dpkg-deb", "--extract", deb_file, deb_file.with_name("root"))
    return deb_file.with_name("root") / "usr"


@pytest.fixture(params=["installed", "tarball", "deb"])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def use(lode, monkeypatch):
    """Has every Driver run another program, through a link in the working folder."""

    def choose(program):
        Path("link").symlink_to(program)
        monkeypatch.setattr(driver, "LODE", "./link")

    return choose


def check_all_families(lode):
    """Needs the ratings. Goes through each library that the CPU loads at run time."""
    error = lode.train("train.tsv", "--test", "test.tsv", "--factors", 3, "-o", "model.h5")["test_rmse"]
    assert error < 0.75 * np.loadtxt("test.tsv", usecols=2).std()

    Path("baskets.txt").write_text("a b\na b c\na c\na b\n")
    assert lode("itemsets", "mine", "baskets.txt", "--min-count", 3, "--count-only").result["itemsets"] == 3

    Path("corpus.txt").write_text("the cat sat down\nthe dog sat down\none bird flew up\n" * 20)
    lode("text", "embed", "corpus.txt", "--method", "svd", "--dimensions", 4, "-o", "vectors.h5")
    assert "dog" in lode("text", "neighbors", "vectors.h5", "cat", "--top", 1).rows[0]

    codes = plant()[2]
    lode("signal", "recover", "y.npy", "--dictionary", "atoms.npy", "--sparsity", 4, "-o", "codes.npy")
    np.testing.assert_allclose(np.load("codes.npy"), codes, atol=1e-3)
    tone = np.cos(np.arange(256) * np.pi / 8).astype("f4") / 2
    np.save("tone.npy", tone)
    lode("signal", "sample", "tone.npy", "--frame", 64, "--rate", 32, "--sample-rate", 8000, "-o", "sampled.h5")
    lode("signal", "recover", "sampled.h5", "--sparsity", 2, "-o", "tone.wav")
    assert Path("tone.wav").read_bytes().startswith(b"RIFF")


def check_without_cuda(lode):
    check_all_families(lode)
    run = lode.attempt("factor", "train", "train.tsv", "--device", "cuda")
    assert run.code != 0 and "no cuda module" in run.err


def test_it_runs_with_its_modules(prefix, lode, use, ratings, devices, has_gpu):
    use(prefix / "bin/lode")
    modules = sorted(path.name for path in BUILD.glob("lode-*.so"))
    assert sorted(path.name for path in prefix.glob("lib/lode/*")) == modules
    # Without a GPU, it is the module that says so.
    found = dict(lode("doctor", "--device", "cpu").rows)
    for name in ("cuda", "cuda:0", "opencl", "opencl:0"):
        assert found.get(name, "").split(",")[0] == devices.get(name, "").split(",")[0]
    check_all_families(Driver("--device", "cuda") if has_gpu else lode)


@pytest.mark.skipif(not HAS_CUDA, reason="this build has no CUDA module to take away")
def test_it_runs_without_the_cuda_module(prefix, lode, use, ratings):
    shutil.copytree(prefix, "copy", symlinks=True, ignore=shutil.ignore_patterns("lode-cuda.so"))
    use("copy/bin/lode")
    check_without_cuda(lode)


def test_nothing_points_outside_the_installation(prefix):
    for binary in [prefix / "bin/lode", *prefix.glob("lib/lode/*")]:
        assert not re.search(r"\(R(UN)?PATH\).*\[.+\]", output_of("readelf", "--dynamic", binary))
    for path in prefix.rglob("*"):
        assert path.resolve(strict=True).is_relative_to(prefix)
        assert path.stat().st_mode & 0o004
    for name in (
        "doc/lode/README.md",
        "doc/lode/docs/install.md",
        "man/man1/lode.1",
        "bash-completion/completions/lode",
    ):
        assert (prefix / "share" / name).is_file()


def test_the_deb_names_every_library_that_is_loaded(deb_file):
    def field(name):
        return output_of("dpkg-deb", "--field", deb_file, name)

    homes = {
        "libfftw3": ("Depends", "libfftw3-double3"),
        "libfftw3f": ("Depends", "libfftw3-single3"),
        "liblapacke": ("Depends", "liblapacke"),
        "libsndfile": ("Depends", "libsndfile1"),
        "libnccl": ("Suggests", "libnccl2"),
        "libcufft": ("Suggests", "libcufft-"),
    }
    sources = [path for folder in ("src", "io", "comm", "gpu") for path in (ROOT / folder).rglob("*.c*")]
    assert {name for path in sources for name in re.findall(r'"(lib\w+)\.so', path.read_text())} == set(homes)
    for name, package_name in homes.values():
        assert package_name in field(name) or (name == "Suggests" and not HAS_CUDA)
    assert "libhdf5" in field("Depends") and "libopenmpi" in field("Depends")
    assert "openmpi-bin" in field("Recommends")
    assert not re.search("cuda|nvidia|nccl", re.sub(r"\|[^,]*", "", field("Depends")))


def test_scripts_find_their_parts_through_a_link(prefix, ratings):
    Path("study").symlink_to(prefix / "bin/lode-scaling")
    table = output_of("./study", "--threads", "1,2", "--", "factor", "train", "train.tsv", "--iterations", 2)
    assert len(table.splitlines()) == 3
    assert Path("scaling/speedup.svg").exists() == bool(shutil.which("gnuplot"))
    assert "--questions FILE" in output_of(prefix / "bin/lode-overnight", "--help")


def test_a_batch_job_runs_the_lode_that_it_was_installed_with(installed, slurm, ratings):
    Path("other").mkdir()
    Path("other/lode").symlink_to(shutil.which("false"))
    path = f"{Path.cwd()}/other:{installed}/bin:{os.environ['PATH']}"
    train = ["factor", "train", "./train.tsv", "--report", "the run.json"]
    code, log = slurm("sbatch", "--wait", "--nodes=2", "lode-sbatch", *train, PATH=path)
    assert code == 0, log
    assert json.loads(Path("the run.json").read_text())["ranks"] == 2


@pytest.mark.skipif(bool(shutil.which("lode")), reason="a lode on the PATH goes first")
def test_a_batch_job_finds_the_build_of_its_checkout(slurm):
    shutil.copytree(ROOT / "jobs", "a checkout/jobs")
    Path("a checkout/build").symlink_to(BUILD)
    code, log = slurm("sbatch", "--wait", "a checkout/jobs/run.sbatch", "--version")
    assert code == 0 and output_of(LODE, "--version") in log, log


@pytest.fixture(scope="module")
def helps():
    """Each command's --help."""
    names = [line[2:20].strip() for line in output_of(LODE, "--help").split("\n\n")[1].splitlines()]
    assert len(set(names)) == len(names) > 20
    return {name: output_of(LODE, *name.split(), "--help") for name in names}


def options_in(text):
    return set(re.findall(r"^ {2,7}(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


def test_the_manual_page_is_sound_and_complete(installed, helps):
    def render(width):
        environment = {**os.environ, "MANWIDTH": width, "MANPATH": str(installed / "share/man"), "LC_ALL": "C.UTF-8"}
        done = subprocess.run(["man", "--warnings=w", "lode"], env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    render("80")
    common, *rest = re.split(r"^   lode (.*)$", render("999"), flags=re.MULTILINE)
    sections = dict(zip(rest[::2], rest[1::2]))
    assert list(sections) == list(helps)
    for name, text in helps.items():
        assert options_in(common + sections[name]) | {"--help", "--version"} == options_in(text)
        assert text.splitlines()[-1].strip() in sections[name]
    assert "--solver=als|ccd++|" in sections["factor train"]


def typed(installed, lines):
    """What bash makes of each line, with Tab for a tab."""
    start = 'source "$SCRIPT"; lode() { echo "$*"; }\n'
    script = installed / "share/bash-completion/completions/lode"
    environment = {**os.environ, "SCRIPT": str(script), "INPUTRC": os.devnull, "HISTFILE": ""}
    keys = start + "".join(f"lode {line}\n" for line in lines)
    return output_of("bash", "--norc", "-i", input=keys, env=environment, start_new_session=True).splitlines()


def test_completion_completes(installed, lode):
    Path("my ratings.csv").touch()
    Path("mysteries").mkdir()
    Path("zebra.txt").touch()
    cases = {
        "fa\ttr\t": "factor train",
        "--v\t": "--version",
        "factor z\t": "factor z",
        "text ne\tze\t": "text neighbors zebra.txt",
        "factor train --hol\t": "factor train --holdout",
        "factor train --min-s\t": "factor train --min-s",
        "factor train --solver ds\tze\t": "factor train --solver dsgd zebra.txt",
        "factor train --solver=ds\t": "factor train --solver=dsgd",
        "signal recover --solver o\t--device op\t": "signal recover --solver omp --device opencl",
        "factor train --implicit ze\t": "factor train --implicit zebra.txt",
        "factor train --factors ze\t": "factor train --factors ze",
        "factor train --factors=3 --test=ze\t": "factor train --factors=3 --test=zebra.txt",
        "import -o ze\tmy\\ \t": "import -o zebra.txt my ratings.csv",
        "import --scratch my\t": "import --scratch mysteries/",
        "generate --seed 1 ba\tba\t": "generate --seed 1 baskets ba",
        "doctor ze\t": "doctor ze",
    }
    assert typed(installed, cases) == list(cases.values())


def test_completion_knows_every_option(installed, helps, lode):
    # Escape and * insert all completions.
    for name, line in zip(helps, typed(installed, [f"{name} --\x1b*" for name in helps]), strict=True):
        assert set(line.removeprefix(name).split()) == options_in(helps[name])


@pytest.mark.skipif(not HAS_CUDA, reason="this build has no CUDA module")
def test_every_kernel_is_built_for_every_gpu():
    is_chosen = "\nCMAKE_CUDA_ARCHITECTURES:" in (BUILD / "CMakeCache.txt").read_text()
    if not IS_RELEASE and (is_chosen or not shutil.which("cuobjdump")):
        pytest.skip("needs cuobjdump, and a build for the default GPUs")
    module = BUILD / "lode-cuda.so"
    kernels = {}
    for part in output_of("cuobjdump", "--dump-resource-usage", module).split("Fatbin elf code:")[1:]:
        kernels.setdefault(re.search(r"arch = sm_(\d+)", part)[1], []).extend(re.findall(r"Function (\S+):", part))
    assert sorted(kernels) == ["75", "80", "90"]
    assert sorted(kernels["75"]) == sorted(kernels["80"]) == sorted(kernels["90"])
    portable = output_of("cuobjdump", "--dump-ptx", module)
    assert set(re.findall(r"^\.target (\w+)", portable, re.MULTILINE)) == {"sm_90"}
    assert len(re.findall(r"\.entry ", portable)) == len(kernels["90"]) > 50


@pytest.mark.skipif(not IS_RELEASE, reason="LODE_TEST_RELEASE is not set, so no clone is built")
def test_a_clone_builds_and_runs(lode, use, ratings):
    output_of("git", "clone", "--quiet", ROOT.as_uri(), "a clone")
    Path("demo").symlink_to("a clone/jobs/demo")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LODE")}
    # No build type's flags, so no optimisation.
    environment["LODE_CMAKE_OPTIONS"] = "-DLODE_CUDA=OFF -DCMAKE_BUILD_TYPE=None"
    assert "held-out RMSE: 0." in output_of("./demo", env=environment)
    use("a clone/build/lode")
    check_without_cuda(lode)
    if HAS_CUDA:
        shutil.copy(BUILD / "lode-cuda.so", "a clone/build")
        assert "no cuda module" not in lode("doctor", "--device", "cpu").out
        check_all_families(lode)
