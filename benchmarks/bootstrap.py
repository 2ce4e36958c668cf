"""A 1,000-draw gamma bootstrap at n = 1,000, against R's fitdistrplus.

Needs Debian's r-cran-fitdistrplus.

python benchmarks/bootstrap.py
"""

import numpy as np
import scenarios
from timing import duration, seconds, seconds_in_r

import steadyfit as sf

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = scenarios.draw(scenarios.truth("gamma"), 1000, (0.04, 10, 1), 1, rng)[0][0]
    ours = min(seconds(lambda: sf.fit(x, "gamma").bootstrap(1000).conf_int()) for _ in range(6))
    call = 'bootdist(fitdist(data$x, "gamma"), bootmethod = "nonparam", niter = 1000)'
    peer = seconds_in_r("fitdistrplus", call, {"x": x}, rounds=1)
    print(f"steadyfit {duration(ours)}, bootdist {duration(peer)}: {peer / ours:.0f} times faster")
