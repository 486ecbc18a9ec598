"""Damaged and foreign .npy, audio, SigMF and word2vec files."""

import io
import random
import struct
import wave
from pathlib import Path

import numpy as np
import pytest
from support import stored
from support.driver import Driver, capped

SAMPLE = "signal sample {} --frame 16 --rate 8 -o out.h5"
RESTORE = "signal recover samples.h5 --sparsity 1"
WORD2VEC = b"3 2\n" + b"".join(word + b" " + struct.pack("<2f", 1.5, -2) for word in (b"a", b"b", b"c"))


@pytest.fixture
def lode(lode):
    stored.copy_all()
    return Driver("--device", "cpu", "--threads", "1", "--quiet")


def wav(samples=32):
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.arange(samples, dtype="<i2").tobytes())
    return content.getvalue()


def rf64(size):
    sizes = struct.pack("<IQQQI", 28, size + 72, size, size // 2, 0)
    return b"RF64\xff\xff\xff\xffWAVEds64" + sizes + wav()[12:40] + b"\xff" * 4 + wav()[44:]


def refuses(lode, name, content, command, *phrases):
    Path(name).write_bytes(content)
    lode.refuses(command.format(name).split(), name, *phrases, **capped(512))
    assert not Path("out.h5").exists()


READERS = [
    ("y.npy", "signal recover {} --dictionary atoms.npy --sparsity 1"),
    ("atoms.npy", "signal recover y.npy --dictionary {} --sparsity 1"),
    ("recording.npy", SAMPLE),
    ("recording.npy", RESTORE + " --reference {}"),
    ("sound.wav", SAMPLE),
    ("sound.wav", RESTORE + " --reference {}"),
    ("sound.flac", SAMPLE),
    ("words.bin", "text neighbors {} a"),
]


@pytest.mark.parametrize("name, command", READERS)
def test_cut_off_foreign_and_flipped(lode, name, command):
    Path("sound.wav").write_bytes(wav())
    Path("words.bin").write_bytes(WORD2VEC)
    lode(*RESTORE.split(), "-o", "sound.flac")
    whole, choice = Path(name).read_bytes(), random.Random(1)
    for content in b"", whole[:9], whole[: len(whole) // 2], whole[:-2], b"\x89PNG\r\n\x1a\n" + choice.randbytes(300):
        refuses(lode, name, content, command)
    for _ in range(6):
        flipped = bytearray(whole)
        flipped[choice.randrange(min(len(whole), 80))] ^= choice.randrange(1, 256)
        Path(name).write_bytes(flipped)
        run = lode.attempt(*command.format(name).split(), **capped(512))
        assert (run.code, len(run.complaints)) in [(0, 0), (2, 1)], run.err


@pytest.mark.parametrize("old, new", [(b"<f8", b"<c9"), (b"False", b"Xalse"), (b"fortran", b"Fortran")])
def test_npy_headers_are_not_guessed_at(lode, old, new):
    refuses(lode, "bad.npy", Path("recording.npy").read_bytes().replace(old, new), SAMPLE)


def test_huge_claims(lode):
    refuses(lode, "bad.wav", wav()[:40] + struct.pack("<I", 3 << 30) + wav()[44:], SAMPLE, "cut short")
    refuses(lode, "bad.wav", rf64(2**60), SAMPLE, "cut short")
    refuses(lode, "bad.bin", b"999999999999 65536" + WORD2VEC[3:], "info {}")
    lode(*RESTORE.split(), "-o", "sound.flac")
    flac = Path("sound.flac").read_bytes()
    refuses(lode, "bad.flac", flac[:22] + b"\xff" * 4 + flac[26:], SAMPLE, "cut short")


@pytest.mark.parametrize("size", [0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, None])
def test_a_wav_file_with_a_placeholder_for_its_size_is_sound(lode, size):
    claim = struct.pack("<I", size or 0)
    Path("piped.wav").write_bytes(b"RIFF" + claim + wav()[8:40] + claim + wav()[44:] if size else rf64(64))
    assert lode(*SAMPLE.format("piped.wav").split()).result["samples"] == 32
