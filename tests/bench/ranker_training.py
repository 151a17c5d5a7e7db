"""Trains the ranker's trees. Needs `pip install lightgbm`, which the app itself does not.

    python -m tests.bench.ranker_training CI_LOGS [OTHER_LOGS...] [--validate]

CI_LOGS holds logs named PROJECT-BUILD. Validation never scores a project with trees that saw it.
Bagging, monotone constraints, more trees and a fuller budget each gain no more than another seed.
"""

import argparse
import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import lightgbm
import numpy as np

from muxdesk.base.resources import resource_path
from muxdesk.system1.layout import Layout
from muxdesk.system1.ranker.evidence import Evidence
from muxdesk.system1.ranker.features import features
from muxdesk.system1.ranker.forest import LEAF_SCALE
from muxdesk.system1.ranker.ranking import rank
from muxdesk.system1.ranker.rules import Rules
from muxdesk.system1.ranker.sieve import sift
from muxdesk.system1.rows import read_blocks
from tests.bench.corpus import (
    FULL_MARKS_LINES,
    describe,
    held_back_projects,
    project_of,
    read_folder,
    squash,
)
from tests.support.planted_logs import planted_cases

TREES = 300
PARAMETERS = {
    "learning_rate": 0.05,
    "num_leaves": 12,
    "min_data_in_leaf": 100,
    "min_sum_hessian_in_leaf": 1.0,
    "lambda_l2": 5.0,
    "feature_fraction": 0.2,
    "max_bin": 63,
    "seed": 1,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
# Logs of tools run by hand are few beside the CI logs, so each counts for more.
LOCAL_WEIGHT = 3
FOLDS = 3
# The seed alone moves the recall on ten projects by a few hundredths.
HELD_BACK_SEEDS = range(1, 6)
# What is left of 6 KiB after the note and the exit code.
BUDGET = 6000
SAMPLED_SHARE = 0.15
_CI_LINE = re.compile(rb"travis_|The command \"|^Done\. Your build|^(?:\x1b\[\w+)*\$ ")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


@dataclass
class Example:
    names: list[str]
    matrix: np.ndarray
    # Each row's share of full marks, and how many rows of the pool it stands for.
    gains: np.ndarray
    stands_for: np.ndarray
    weight: float


def evidence_of(case):
    return Evidence(sift(read_blocks([case.log]), failed=True), case.exit_code)


def as_run_locally(case):
    """Without the CI system's own lines and colours, so that the trees cannot lean on them."""
    lines = (line for line in case.log.split(b"\n") if not _CI_LINE.search(line))
    return replace(case, log=_COLOUR.sub(b"", b"\n".join(lines)))


def gains_of(case, rows):
    """A line such as `}` occurs all over a log. The copy nearest to the unique lines is meant."""
    texts = [squash(row.text) for row in rows]
    wanted = Counter(map(squash, case.must_keep))
    places = {line: [at for at, text in enumerate(texts) if line in text] for line in wanted}
    places = {line: found for line, found in places.items() if found}
    gains = np.zeros(len(rows))
    if places:
        fewest = min(map(len, places.values()))
        centre = np.median([found[0] for found in places.values() if len(found) == fewest])
        for line, found in places.items():
            gains[min(found, key=lambda at: abs(at - centre))] += wanted[line]
    return gains / max(gains.sum(), min(len(case.must_keep), FULL_MARKS_LINES))


def example_of(case, weight, evidence=None):
    """Rows that are plainly routine are sampled, which makes training several times faster."""
    evidence = evidence or evidence_of(case)
    rules = Rules(evidence)
    columns = features(evidence, rules)
    matrix = np.array([np.frombuffer(column, np.uint8) for column in columns.values()]).T
    gains = gains_of(case, evidence.rows)
    certain = (gains > 0) | (np.array(rules.values) > 0.2)
    kept = certain | (np.random.default_rng(len(gains)).random(len(gains)) < SAMPLED_SHARE)
    stands_for = np.where(certain, 1, 1 / SAMPLED_SHARE)
    return Example(list(columns), matrix[kept], gains[kept], stands_for[kept], weight)


def fit(examples, count=TREES, **changes):
    """Boosts a softmax over each log's rows, so that only the order within a log is learned."""
    examples = [example for example in examples if example.gains.any()]
    logs = np.repeat(range(len(examples)), [len(example.gains) for example in examples])
    gains = np.concatenate([example.gains * example.weight for example in examples])
    stands_for = np.concatenate([example.stands_for for example in examples])
    totals = np.bincount(logs, gains)[logs]

    def objective(scores, _):
        odds = np.exp(scores) * stands_for
        shares = odds / np.bincount(logs, odds)[logs]
        return shares * totals - gains, shares * (1 - shares) * totals

    data = lightgbm.Dataset(np.concatenate([example.matrix for example in examples]), gains)
    model = lightgbm.train({**PARAMETERS, **changes, "objective": objective}, data, count)
    roots = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
    return [_plain(root, examples[0].names, _lowest(root)) for root in roots]


def _lowest(node):
    if "leaf_value" in node:
        return node["leaf_value"]
    return min(_lowest(node["left_child"]), _lowest(node["right_child"]))


def _plain(node, names, floor):
    if "leaf_value" in node:
        return round((node["leaf_value"] - floor) * LEAF_SCALE)
    branches = (_plain(node[side], names, floor) for side in ("left_child", "right_child"))
    return [names[node["split_feature"]], int(node["threshold"]), *branches]


def filtered(case, trees):
    layout = Layout(1, case.log.count(b"\n") + 1)
    ranking = rank(read_blocks([case.log]), case.exit_code, trees)
    return layout.text(ranking.choose(BUDGET, layout))


def validate(ci_cases, by_project, others):
    def scored(unseen, left_out, **changes):
        seen = [each for name in by_project if name not in left_out for each in by_project[name]]
        trees = fit(seen + others, **changes)
        return [(case, filtered(case, trees)) for case in ci_cases if project_of(case) in unseen]

    held_back = held_back_projects(ci_cases)
    tuned_on = sorted(by_project.keys() - held_back)
    folds = [set(tuned_on[fold::FOLDS]) for fold in range(FOLDS)]
    crossed = [pair for fold in folds for pair in scored(fold, fold | held_back)]
    print("across the projects tuned on:", describe(*zip(*crossed, strict=True)), flush=True)
    pooled = []
    for seed in HELD_BACK_SEEDS:
        pooled += (pairs := scored(held_back, held_back, seed=seed))
        print(f"projects held back, seed {seed}:", describe(*zip(*pairs, strict=True)), flush=True)
    figure = describe(*zip(*pooled, strict=True))
    print(f"projects held back, all seeds: {figure}; target ≥ 0.88, in ≤ 5,500 bytes")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("ci_logs", type=Path)
    parser.add_argument("other_logs", type=Path, nargs="*")
    parser.add_argument("--validate", action="store_true")
    args = parser.parse_args()
    ci_cases = read_folder(args.ci_logs)
    by_project = {}
    for case in ci_cases:
        both = example_of(case, 0.5), example_of(as_run_locally(case), 0.5)
        by_project.setdefault(project_of(case), []).extend(both)
    local = [*planted_cases(), *(case for each in args.other_logs for case in read_folder(each))]
    others = [example_of(case, LOCAL_WEIGHT) for case in local if case.exit_code]
    if args.validate:
        validate(ci_cases, by_project, others)
    trees = fit([each for examples in by_project.values() for each in examples] + others)
    lines = ",\n".join(json.dumps(tree, separators=(",", ":")) for tree in trees)
    resource_path("ranker.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
