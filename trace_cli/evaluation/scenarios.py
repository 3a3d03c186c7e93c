"""How a clip's source stands to those that a model knows."""

from collections.abc import Sequence

from trace_cli.corpora.clip import Clip
from trace_cli.model.settings import Source

# Those of Rubio et al., and two that their corpus lacks: a twin of a known source, and a missing label.
SCENARIOS = (
    "seen source",
    "seen combination",
    "unseen combination",
    "unseen architecture",
    "unseen dataset",
    "both unseen",
    "factor not labelled",
)


def seen_labels(sources: Sequence[Source], factor: str) -> set[str]:
    return {label for source in sources if (label := getattr(source, factor))}


def scenario_of(clip: Clip, sources: Sequence[Source]) -> str:
    """Empty for a clip that is not synthetic."""
    if clip.kind != "synthetic":
        return ""
    if any(source.name == clip.source for source in sources):
        return "seen source"
    if not (clip.architecture and clip.dataset):
        return "factor not labelled"
    if any((s.architecture, s.dataset) == (clip.architecture, clip.dataset) for s in sources):
        return "seen combination"
    dataset = clip.dataset in seen_labels(sources, "dataset")
    if clip.architecture in seen_labels(sources, "architecture"):
        return "unseen combination" if dataset else "unseen dataset"
    return "unseen architecture" if dataset else "both unseen"


def is_kin(clip: Clip, sources: Sequence[Source]) -> bool:
    """An unknown source that shares both factors with a known one, or may be the same system."""
    scenario = scenario_of(clip, sources)
    declared = any(source.name == clip.kin_of for source in sources)
    return scenario == "seen combination" or (declared and scenario not in ("", "seen source"))
