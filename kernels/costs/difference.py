"""The main difference between two launches of one shape, as the model sees it."""

import math

from tilescope.kernels.costs import model
from tilescope.kernels.costs.explain import Explanation
from tilescope.kernels.costs.reason import outside_share


def difference(slow: Explanation, fast: Explanation) -> str:
    """Worded as what the slower one does. It is empty if the model sees next to no gap."""
    gap = math.log(slow.time.ms / fast.time.ms)
    if gap < 0.04:
        return ""
    (one, other), (work, better) = (slow.plan, fast.plan), (slow.work, fast.work)
    unevenness = math.log(other.evenness / one.evenness)
    waste = math.log((1 - outside_share(better)) / (1 - outside_share(work)))
    if waste >= max(unevenness, gap / 2):
        shares = outside_share(work), outside_share(better)
        return "does {:.0%} of its work past an edge, against {:.0%}".format(*shares)
    if unevenness >= gap / 2:
        if one.idle_sms > other.idle_sms:
            return f"leaves {one.idle_sms} SMs idle, against {other.idle_sms}"
        return f"shares its blocks out less evenly: {one.evenness:.0%} against {other.evenness:.0%}"
    limits, fewer = slow.time.limits, fast.time.limits
    name = max(limits, key=lambda name: limits[name] - fewer.get(name, 0))
    if name == model.WAITING:
        return "leaves its SMs waiting for data for longer"
    activity = {
        model.ARITHMETIC: "to issue its instructions",
        model.L1: "in L1 and shared memory",
        model.L2: "to read from L2",
        model.MEMORY: "to read from main memory",
        model.LAUNCH: "to start",
        model.SCALING: "to scale C first",
        model.ADDING: "to add its sums to C",
    }[name]
    if not fewer.get(name):
        return f"alone needs time {activity}"
    ratio = limits[name] / fewer[name]
    if ratio < 10:
        return f"needs {ratio:.1f}× the time {activity}"
    return f"needs {ratio:,.0f}× the time {activity}"
