import os
import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, os, signal
import jax.numpy as jnp
import holderjax as hj

f = hj.extend([0, 2], [0, 1])

def attempt(call):
    signal.alarm(60)  # a child that hangs must not outlive the test
    try:
        print(call(), flush=True)
    except RuntimeError as error:
        print("spawn" in str(error), flush=True)

def in_child(call):
    child = multiprocessing.get_context("fork").Process(target=attempt, args=(call,))
    child.start()
    child.join()

in_child(lambda: f(1))
query = jnp.ones(1)
f(1)
in_child(lambda: f(1))
in_child(lambda: f(query))
in_child(lambda: hj.slopes([0, 2], [0, 1]))
in_child(lambda: hj.net([0, 2], 1))
if not os.fork():
    attempt(lambda: hj.pairwise_pmse([0, 2], [0, 1], 1))
    os._exit(0)
os.wait()
print(f(1))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_fork_works_before_any_call_and_names_spawn_after_one():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.split() == ["0.5", *["True"] * 5, "0.5"], done.stderr
