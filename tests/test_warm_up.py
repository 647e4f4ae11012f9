import subprocess
import sys

_UNCOMPILED = """
import gc
from numba.core.dispatcher import Dispatcher
from heavyhitters.pipelines.cli.warm_up import warm_up

warm_up()
kernels = [it for it in gc.get_objects() if type(it).__mro__[1:2] == (Dispatcher,)]
ours = [it for it in kernels if it.py_func.__module__.startswith("heavyhitters.")]
kernels = [it for it in ours if "forceinline" not in it.targetoptions]
print(len(kernels) > 30, [it.__name__ for it in kernels if not it.signatures])
"""


def test_warming_up_leaves_an_image_no_kernel_to_compile():
    done = subprocess.run([sys.executable, "-P", "-c", _UNCOMPILED], capture_output=True, text=True)
    assert done.stdout == "True []\n", done.stderr
