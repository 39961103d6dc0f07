"""The check of NVIDIA's driver, against a library that answers its three calls as the driver does."""

import subprocess

import pytest

from app.speech.models import driver_problem

DRIVER = """
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = CUDA; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == 75 ? MAJOR : 0; return 0; }
"""


@pytest.mark.parametrize(("cuda", "major", "is_fit"), [(12_040, 9, False), (12_080, 9, True), (12_040, 8, True)])
def test_only_hopper_and_later_need_driver_570(tmp_path, cuda, major, is_fit):
    library = tmp_path / "libcuda.so"
    command = ["cc", "-shared", "-fPIC", f"-DCUDA={cuda}", f"-DMAJOR={major}", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=DRIVER, text=True, check=True)

    assert (driver_problem(str(library)) is None) == is_fit
