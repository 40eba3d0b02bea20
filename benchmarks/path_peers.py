"""glmnet and adelie, in a process of their own: neither has a build for the Python that fastreg needs.

`make bench-peers` installs them, and names their interpreter in PEERS. Only a request and its acknowledgement cross
between the processes while a call is timed.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

NAMES = ["glmnet", "adelie"] if os.environ.get("PEERS") else []


def by_glmnet(X, y, alphas, is_logistic, tol):
    from glmnet import GaussNet, LogNet
    from glmnet.paths.fastnet import FastNetControl

    whole_path = FastNetControl(thresh=tol, maxit=10**8, fdev=0, devmax=1)
    model = (LogNet if is_logistic else GaussNet)(lambda_values=alphas, standardize=False, control=whole_path)
    return model.fit(X, y).coefs_, model.intercepts_


def by_adelie(X, y, alphas, is_logistic, tol):
    import adelie

    matrix = adelie.matrix.sparse(X) if sparse.issparse(X) else np.asfortranarray(X)
    loss = adelie.glm.binomial(1.0 * y) if is_logistic else adelie.glm.gaussian(y)
    limits = {"tol": tol, "irls_tol": tol, "max_iters": 10**8, "early_exit": False}
    found = adelie.grpnet(matrix, loss, lmda_path=alphas, progress_bar=False, **limits)
    return found.betas.toarray(), found.intercepts


class Peer:
    """Call it with a tolerance. It then stands for that answer, a pair of coefficients and intercepts."""

    def __init__(self, name, X, y, alphas, is_logistic):
        self.folder = tempfile.TemporaryDirectory()
        (sparse.save_npz if sparse.issparse(X) else np.savez)(Path(self.folder.name, "X.npz"), X)
        np.savez(Path(self.folder.name, "rest.npz"), y, alphas, is_logistic)
        command = [os.environ["PEERS"], "-W", "ignore", __file__, name, self.folder.name]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.ask("save")  # wait until it has started

    def ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        while (line := self.process.stdout.readline()) != "done\n":
            assert line, "the peer's process has ended"
        return self

    __call__ = ask

    def __getitem__(self, index):
        self.ask("save")
        return np.load(Path(self.folder.name, "answer.npz"))[f"arr_{index}"]


def serve(name, folder):
    stored = np.load(folder / "X.npz")
    X = stored["arr_0"] if "arr_0" in stored else sparse.load_npz(folder / "X.npz")
    solve = partial({"glmnet": by_glmnet, "adelie": by_adelie}[name], X, *np.load(folder / "rest.npz").values())
    answer = solve(0.01)  # imports the library
    for request in sys.stdin:
        if request == "save\n":
            np.savez(folder / "answer.npz", *answer)
        else:
            answer = solve(float(request))
        print("done", flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]))
