"""Choosing a device, and the shapes of its launches."""

import ctypes
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import driver

TRAIN = ("factor", "train", "train.tsv", "--test", "test.tsv", "--iterations", 2)
# Promises enough work to repay a GPU, and ends early.
LONG = (*TRAIN, "--iterations", 10**6, "--threads", 1, "--patience", 1, "--lambda", 0.001)
NO_CUDA = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize(
    "option, value",
    [("--device", value) for value in ("", "open", "opencl:", "opencl:-1", "opencl:1x", "cpu:0", "opencl:" + "9" * 30)]
    + [("--launch", value) for value in ("8", "8,8,8", "8,1.5", "-1,32", "8,", "1e99,32")],
)
def test_bad_values(lode, option, value):
    lode.refuses([*TRAIN, option, value], f"{option} takes")


@pytest.mark.parametrize("solver", ["ccd", "sgd", "dsgd"])
@pytest.mark.parametrize("command", ["train", "tune"])
def test_opencl_refuses_other_solvers_before_reading(lode, command, solver):
    Path("bad.tsv").write_text("nonsense\n")
    lode.refuses(["factor", command, "bad.tsv", "--solver", solver, "--device", "opencl"], f"cover --solver {solver},")


@pytest.mark.parametrize("command", ["text vocab words", "itemsets mine words --min-count 1", "signal phase"])
def test_opencl_refuses_other_families(lode, command):
    Path("words").write_text("a b\nb c\n")
    lode.refuses([*command.split(), "--device", "opencl"], "OpenCL does not cover this command")


def test_devices_go_by_their_numbers(lode, opencl, devices, ratings):
    listed = [key for key in devices if key.startswith(("cuda:", "opencl:"))]
    for key in listed:
        assert devices[key].startswith(lode(*TRAIN, "--device", key).report["device_name"] + ", ")
    assert devices["opencl:0"].startswith(opencl(*TRAIN).report["device_name"] + ", ")
    lode.refuses([*TRAIN, "--device", "opencl:99"], "no OpenCL device", "opencl:99")
    opencl.refuses([*TRAIN, "--collectives", "nccl"], "needs a CUDA device")


def test_auto_prefers_cuda_then_an_opencl_gpu_then_the_cpu(lode, has_gpu, modest, ratings):
    def taken(*arguments, **how):
        return lode(*arguments, **how).report["device"]

    if has_gpu:
        assert taken(*LONG) == "cuda"
    assert taken(*LONG, env=modest) == taken(*LONG, env=modest, ranks=2) == "opencl"
    assert taken(*TRAIN, env=modest) == "cpu"
    assert taken(*LONG, "--solver", "ccd", env=modest) == "cpu"
    assert taken(*LONG, "--precision", "double", env=modest) == "cpu"


@pytest.mark.parametrize("ranks", [0, 2])
def test_auto_leaves_a_gpu_that_is_too_small(lode, modest, ratings, ranks):
    run = lode(*LONG, env={**modest, "MODEST_MEMORY": "100"}, ranks=ranks)
    assert run.report["device"] == "cpu" and "too little free memory" in run.err
    assert run.result["test_rmse"] == lode(*LONG, "--device", "cpu", ranks=ranks).result["test_rmse"]


@pytest.fixture
def crowded(gpu):
    """Takes all but 1,000 MiB of the GPU, out of which lode's context comes too."""
    cuda, context, buffer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    assert cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(buffer), ctypes.c_size_t(free.value - (1000 << 20))) == 0
    yield gpu
    cuda.cuCtxDestroy_v2(context)


def test_counting_fits_in_what_other_programs_leave(lode, crowded):
    lode("generate", "corpus", 1000000, "-o", "corpus.txt")
    command = ("text", "cooccur", "corpus.txt", "--min-count", 5, "-o", "counts.h5")
    found, expected = crowded(*command).result, lode(*command, "--device", "cpu").result
    assert (found["pairs"], found["sum"]) == (expected["pairs"], expected["sum"])


@pytest.mark.parametrize(
    "command",
    [
        "factor train ratings.txt --factors 512 --solver sgd --iterations 3",
        "text embed corpus.txt --dimensions 512 --method glove --iterations 1 -o o.h5",
    ],
)
def test_a_model_that_outgrows_a_crowded_gpu(lode, crowded, command):
    numbers = np.arange(600000)
    np.savetxt("ratings.txt", np.c_[numbers, numbers % 100, 1 + numbers % 5], fmt="%d")
    Path("corpus.txt").write_text("".join(f"w{number} v{number % 1000}\n" * 5 for number in numbers))
    command = (*command.split(), "--threads", 1)
    crowded.refuses(command, "device memory", code=1)
    run = lode(*command)
    assert run.report["device"] == "cpu" and "too little free memory" in run.err


def test_auto_never_takes_opencl_on_a_cpu(lode, opencl, ratings):
    listing = dict(lode("doctor", env=NO_CUDA).rows)
    if not listing.get("opencl:0", "").endswith("a CPU"):
        pytest.skip("the best OpenCL device is no CPU")
    assert lode(*LONG, env=NO_CUDA).report["device"] == "cpu"
    lode.refuses(["doctor", "--tune"], "no GPU to tune", env=NO_CUDA)


@pytest.mark.parametrize("kind", ["cuda", "opencl"])
def test_a_module_from_another_build_of_the_release_is_not_used(lode, ratings, monkeypatch, kind):
    module = Path(driver.LODE).with_name(f"lode-{kind}.so")
    if not module.exists():
        pytest.skip(f"this build has no {kind} module")
    assert "another build" not in lode("doctor", "--device", "cpu").out
    restamped, count = re.subn(rb"(\.\d+\+)[0-9a-f]{64}", rb"\g<1>" + b"0" * 64, module.read_bytes())
    assert count
    Path(module.name).write_bytes(restamped)
    monkeypatch.setattr(driver, "LODE", shutil.copy(driver.LODE, Path.cwd()))
    lode.refuses([*TRAIN, "--device", kind], f"{module.name} is from another build")
    assert lode(*LONG).report["device"] == "cpu"


@pytest.mark.parametrize("lacking", ["library", "driver"])
def test_a_machine_without_opencl_runs_the_rest(lode, ratings, tmp_path, lacking):
    (folder := tmp_path / "system").mkdir()
    bare = {**NO_CUDA, "OCL_ICD_VENDORS": str(folder), "OCL_ICD_FILENAMES": ""}
    if lacking == "library":
        (folder / "libOpenCL.so.1").touch()
        bare = {**NO_CUDA, "LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', folder)}"}
    assert dict(lode("doctor", env=bare).rows)["opencl"].startswith("none: ")
    assert lode(*LONG, env=bare).report["device"] == "cpu"
    lode.refuses([*TRAIN, "--device", "opencl"], "no OpenCL device", env=bare)


@pytest.mark.parametrize(
    "options, kernel", [("--factors 8 --precision double", "als-narrow"), ("--solver ccd++", "ccd++")]
)
@pytest.mark.parametrize("backend", ["gpu", "opencl"])
def test_a_shape_by_hand_changes_no_answer(request, backend, options, kernel):
    lode = request.getfixturevalue(backend)
    lode("generate", "train", 600, "-o", "train.tsv")
    command = ("factor", "train", "train.tsv", "--iterations", 2, *options.split())
    usual, by_hand = lode(*command), lode(*command, "--launch", "3,96")
    assert by_hand.result["objective"] == pytest.approx(usual.result["objective"], rel=1e-4)
    assert by_hand.report["launches"] == {kernel: [3, 96], "evaluate": [3, 96]} != usual.report["launches"]


def test_tuning_stores_the_fastest_right_shapes(lode, modest, ratings, tmp_path):
    own = {**modest, "XDG_CACHE_HOME": str(tmp_path)}
    assert "tuned" not in dict(lode("doctor", env=own).rows)["opencl:0"]
    # For ALS, groups of 32 are now the fastest by far, and wrong.
    rows = lode("doctor", "--tune", env={**own, "MODEST_IDLE_SIZE": "32"}).rows
    assert {row[1] for row in rows} == {"als-narrow", "als-medium", "als-wide", "ccd++", "evaluate"}
    assert all((row[5] == "0") == (row[3] == "32" and row[1].startswith("als")) for row in rows)
    for kernel in {row[1] for row in rows}:
        (best,) = [row for row in rows if row[1] == kernel and row[7] == "1"]
        right = [float(row[4]) for row in rows if row[1] == kernel and row[5] == "1"]
        assert best[5] == "1" and 0.96 * float(best[4]) <= min(right)

    (wide,) = [row for row in rows if row[1] == "als-wide" and row[7] == "1"]
    assert wide[6] == "0"
    command = (*TRAIN, "--device", "opencl", "--factors", 100)
    assert dict(lode("doctor", env=own).rows)["opencl:0"].endswith(", tuned")
    assert lode(*command, env=own).report["launches"]["als-wide"][1] == int(wide[3])
    usual = lode(*command, env=modest).report["launches"]
    assert lode(*command, "--launch", "0,0", env=own).report["launches"] == usual
    assert usual["als-wide"][1] != int(wide[3])


def test_what_cannot_be_tuned(lode):
    lode.refuses(["doctor", "--tune", "--device", "cpu"], "no launch shapes")
    lode.refuses(["doctor", "--tune", "--launch", "1,1"], "only one of")
    lode.refuses(["doctor", "--tune"], "one rank", ranks=2)
