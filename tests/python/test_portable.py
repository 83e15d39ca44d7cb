"""The scalar JPEG code must stay fit for other devices."""

import ctypes
import shutil
import subprocess

import pytest
from helpers import CHECKOUT, encode, picture, pillow

SOURCE = [f"-I{CHECKOUT}/src", CHECKOUT / "tests/portable/first_pixel.c"]


def test_it_is_freestanding_c11_without_floats(tmp_path):
    library = tmp_path / "portable.so"
    strict = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Wvla", "-Werror"]
    bare = ["-ffreestanding", "-nostdlib", "-mgeneral-regs-only", "-fno-stack-protector"]
    link = ["-shared", "-fPIC", "-Wl,--no-undefined", "-o", library]
    subprocess.run(["cc", "-O1", *strict, *bare, *link, *SOURCE], check=True)
    for subsampling in range(3):
        file = encode(picture(30, 30, subsampling), subsampling=subsampling)
        color = ctypes.c_int32()
        ctypes.CDLL(library).first_pixel(file, len(file), ctypes.byref(color))
        assert color.value.to_bytes(3, "big") == pillow(file)[0, 0].tobytes()


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")
def test_it_compiles_as_cuda_device_code(tmp_path):
    defines = ["-DFL_JPEG_FUNCTION=static inline __device__", "-DENTRY_POINT=__global__"]
    output = ["-ptx", "-o", tmp_path / "portable.ptx"]
    subprocess.run(
        ["nvcc", "--x=cu", "-Werror=all-warnings", *defines, *output, *SOURCE], check=True
    )
    assert "first_pixel" in (tmp_path / "portable.ptx").read_text()
