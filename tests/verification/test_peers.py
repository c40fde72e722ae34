import threading

import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.verification import peers


def test_a_peer_that_never_answers_is_not_waited_for(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(peers, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(
        "jax.experimental.multihost_utils.process_allgather", lambda *_, **__: released.wait()
    )
    with pytest.raises(qn.UnsupportedError, match=r"peer process was lost.*no answer"):
        peers.summed(np.zeros((2, 2)), 0)
    released.set()
