"""How often a fast precision gives the verdict that fp32 gives, and what it costs in EERc.

python benchmarks/agreement.py MANIFEST --model DIR [--precision int8]
"""

import argparse
import json
from pathlib import Path

from trace_cli.corpora.reading import read_corpus
from trace_cli.evaluation.protocol import evaluate_model
from trace_cli.features.extraction import Extractor
from trace_cli.model.folder import Model
from trace_cli.verdicts.tracer import Tracer

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    clips, tracer = read_corpus([options.manifest], ["eval"]), Tracer(Model.load(options.model))
    (fast_figures, fast), (exact_figures, exact) = (
        evaluate_model(tracer, Extractor(tracer.model.settings.branches, precision=precision), clips)
        for precision in (options.precision, "fp32")
    )
    agree = (fast.verdict == exact.verdict) & (fast.named == exact.named)
    abstains = [(o.verdict == "inconclusive") | (o.verdict == "unknown_source") for o in (fast, exact)]
    result = {
        "clips": len(clips),
        "agreement": agree.mean(),
        "contradictions": int((~agree & ~abstains[0] & ~abstains[1]).sum()),
        "eerc": fast_figures["metrics"]["eerc"]["value"],
        "eerc_fp32": exact_figures["metrics"]["eerc"]["value"],
    }
    print(json.dumps(result))
