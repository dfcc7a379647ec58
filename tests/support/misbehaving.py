"""Estimators that stall or break on request. `install` registers them as an operator's package would."""

import os
import secrets
import shutil
import signal
import time
from pathlib import Path

from sklearn.naive_bayes import GaussianNB

FREE_FITS = 3


class Gated(GaussianNB):
    """Naive Bayes. After a few fits, each leaves its process id in `gate` and waits for a file named `open` there."""

    def __init__(self, gate=None, priors=None, var_smoothing=1e-9):
        super().__init__(priors=priors, var_smoothing=var_smoothing)
        self.gate = gate

    def fit(self, X, y):
        gate = Path(self.gate)
        (gate / f"fit-{secrets.token_hex(8)}").touch()
        if len(list(gate.glob("fit-*"))) > FREE_FITS and not (gate / "open").exists():
            (gate / f"held-{os.getpid()}").touch()
            deadline = time.monotonic() + 300
            while not (gate / "open").exists() and time.monotonic() < deadline:
                time.sleep(0.02)
        return super().fit(X, y)


class Hanging(GaussianNB):
    def fit(self, X, y):
        time.sleep(300)


class Greedy(GaussianNB):
    def fit(self, X, y):
        self.hoard_ = b"x" * 500 * 1024**2
        time.sleep(300)


class Dying(GaussianNB):
    def fit(self, X, y):
        os.kill(os.getpid(), signal.SIGKILL)


class Brittle(GaussianNB):
    """Dies unless the first feature is related to the target, as it is not once the target is shuffled."""

    def fit(self, X, y):
        if abs(X[y == 0, 0].mean() - X[y == 1, 0].mean()) < X[:, 0].std():
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)


class Indiscreet(GaussianNB):
    def fit(self, X, y):
        print(X)
        raise ValueError(f"Cannot learn from {X[0].tolist()}")


def install(folder):
    """Returns the environment in which Foldwise finds them."""
    (info := folder / "plugins" / "misbehaving-1.dist-info").mkdir(parents=True)
    shutil.copy(__file__, info.parent)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: misbehaving\nVersion: 1\n")
    entries = "".join(
        f"{cls.__name__} = misbehaving:{cls.__name__}\n" for cls in (Gated, Hanging, Greedy, Dying, Brittle, Indiscreet)
    )
    (info / "entry_points.txt").write_text(f"[foldwise.estimators]\n{entries}")
    return {"PYTHONPATH": str(info.parent)}
