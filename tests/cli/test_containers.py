"""The limit of a control group counts as the machine's memory."""

import os
import subprocess
from pathlib import Path

import pytest
from support.driver import Driver

# Made-up groups stand in for the real ones, in a mount namespace that only this command sees.
UNSHARE = ("unshare", "--map-root-user", "--mount")
MOUNT = 'mount --bind groups /sys/fs/cgroup && mount --bind membership /proc/$$/cgroup && exec "$@"'
MACHINE = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
UNLIMITED = 2**63 - 4096


class Contained(Driver):
    def launch(self, *arguments, **how):
        command, environment = super().launch(*arguments, **how)
        return [*UNSHARE, "sh", "-c", MOUNT, "sh", *command], environment


def contained(membership, limits):
    Path("groups").mkdir()
    Path("membership").write_text(membership + "\n")
    for name, limit in limits.items():
        Path("groups", name).parent.mkdir(parents=True, exist_ok=True)
        Path("groups", name).write_text(f"{limit}\n")
    if subprocess.run([*UNSHARE, "sh", "-c", MOUNT, "sh", "true"], capture_output=True, check=False).returncode:
        pytest.skip("this system allows no mount namespace")
    return Contained("--device", "cpu")


@pytest.mark.parametrize(
    "membership, limits, expected",
    [
        ("0::/", {"memory.max": 7e8}, 7e8),
        ("0::/a/b c", {"a/memory.max": 9e8, "a/b c/memory.max": 7e8, "other/memory.max": 1e8}, 7e8),
        ("0::/a/b", {"a/memory.max": 7e8, "a/b/memory.max": "max"}, 7e8),
        ("0::/a", {"a/memory.max": "max"}, MACHINE),
        ("0::/a", {}, MACHINE),
        ("5:cpu:/b\n12:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": 7e8}, 7e8),
        ("5:cpu:/b\n4:memory:/a", {"memory/b/memory.limit_in_bytes": 7e8}, MACHINE),
        ("4:memory:/docker/1f", {"memory/memory.limit_in_bytes": 7e8}, 7e8),
        ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED}, MACHINE),
    ],
)
def test_the_lowest_limit_above_the_process_counts(lode, membership, limits, expected):
    held = contained(membership, {name: limit if limit == "max" else int(limit) for name, limit in limits.items()})
    assert f", {expected / 1e9:.1f} GB" in held("doctor").result["cpu"]


def test_ratings_that_outgrow_the_limit_go_to_scratch(lode):
    Path("in.tsv").write_text("".join(f"{at // 50}\t{at % 97}\t{1 + at % 5}\n" for at in range(200_000)))
    train = ("factor", "train", "in.tsv", "--factors", 2, "--iterations", 1)
    free, tight = lode(*train, "--device", "cpu"), contained("0::/", {"memory.max": 10 << 20})(*train)
    assert "in blocks" in tight.err and "in blocks" not in free.err
    assert tight.result["train_rmse"] == pytest.approx(free.result["train_rmse"], abs=1e-5)
