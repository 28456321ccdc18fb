import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { resolvePackagePath } from '#lib/storage/package.ts';

/** The interpreter that scripts/install-python.sh installs. */
export const python = join(
  process.env.CRASHCART_PEERS ?? resolvePackagePath('.peers'),
  'learners/bin/python',
);

export const exampleDirectory = resolvePackagePath('data/python/example');
export const readExampleFile = (name) => readFileSync(join(exampleDirectory, name), 'utf8');

/** A NumPy-only estimator whose `fault` parameter injects a failure. It writes its process ids to `pids`. */
export const faultyEstimatorSource = `
import os, signal, subprocess, sys, threading
import numpy as np

class Classifier:
    def __init__(self, fault=None, risk=0.25):
        self.fault, self.risk = fault, risk

    def inject_fault(self, method_name, X):
        print("PRINTED", X[0], flush=True)
        fault = (self.fault or "").removeprefix(method_name + " ")
        if fault in ("crash", "hang"):
            child = subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"])
            with open("pids", "w") as file:
                file.write(f"{os.getpid()} {child.pid} end")
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if fault == "hang":
            threading.Event().wait()
        if fault == "exception":
            raise ValueError(f"PATIENT {X[0]}")

    def fit(self, X, y):
        self.inject_fault("fit", X)
        self.pid = os.getpid()

    def predict_proba(self, X):
        self.inject_fault("predict", X)
        return np.full(len(X), {"nan": np.nan, "logit": -2, "pid": self.pid / 2**30}.get(self.fault, self.risk))
`;
