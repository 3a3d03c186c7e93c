"""Another detector's score file: how it is read, and how it is compared."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from trace_cli.corpora.clip import Clip
from trace_cli.errors import TraceError
from trace_cli.evaluation.score_file import ScoreFile, read_other_scores

EXAMPLES = Path(__file__).parent.parent / "examples"
SCORES = [0.25, -1.5, 3.0, 0.875]


def clips_of(*names):
    kinds = ("human", "synthetic")
    return [Clip(Path("/corpus", name), kinds[i % 2], kinds[i % 2], "eval") for i, name in enumerate(names)]


@pytest.fixture
def read(tmp_path):
    def run(text, clips, others=(), higher="human", column=""):
        (path := tmp_path / "scores.txt").write_bytes(text.encode())
        return read_other_scores(ScoreFile(path, higher, column), clips, [*clips, *others])

    return run


@pytest.mark.parametrize(
    "names", [["LA_E_1", "LA_E_2", "x.1", "é"], ["3", "1", "0", "2"], ["0", "1", "2", "3"]]
)
@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "{name} {score}"),
        ("", "{name} A07 spoof {score:e}"),
        ("", "LA_0009  {name} alaw ita_tx A07 spoof notrim eval\t{score}"),
        ("filename\tcm-score\n", "{name}\t{score}"),
        ("spk\tfilename\tcm-score\tasv-score\n", "E_1\t{name}\t{score}\t-"),
        ("\ufeffMy run, May\r\n\r\nfile,label,score\r\n", "{name}.flac,{label},{score}\r"),
        (",id,score\n", "{row},{name},{score}"),
        (",score\n", "{name}.flac,{score}"),
        ("", "{row},{name}.flac,{score}"),
        ("", "{score} {name}.FLAC"),
        ("sep=;\nDatei;Wert;;\n", "C:\\My data\\wavs\\{name}.wav;{comma};;"),
        ("", "/their disk/flac/{name}.flac {score}"),
        ('"file" "score"\n', '"./{name}.flac" {score}'),
        ("", '{name},"{comma}"'),
        ("file,text,score\n", '{name},"two\nlines",{score}'),
        ("# a comment\n", "{name} | {percent}%"),
    ],
)
def test_score_files_as_people_have_them(read, names, header, line):
    rows = [
        line.format(name=n, score=s, row=i, label=i % 2, comma=str(s).replace(".", ","), percent=100 * s)
        for i, (n, s) in enumerate(zip(names, SCORES, strict=True))
    ]
    other = read(header + "\n".join(rows), clips_of(*(f"flac/{name}.flac" for name in names)))
    assert other.scores.tolist() == SCORES
    assert other.counts == {"paired": 4, "missing": 0, "extra": 0, "unused": 0}
    assert other.warnings == []


def test_namesakes_are_told_apart_by_folder_and_extension(read):
    clips = clips_of("eval/real/1.wav", "eval/fake/1.wav", "eval/real/2.wav", "eval/real/2.mp3")
    text = "/x/eval/real/1.wav 4\neval/fake/1 3\nreal/2.wav 2\n2.mp3 1\ntrain/fake/1.wav 9\nother/1.wav 8\n"
    other = read(text, clips, clips_of("train/fake/1.wav"))
    assert other.scores.tolist() == [4, 3, 2, 1]
    assert other.counts == {"paired": 4, "missing": 0, "extra": 1, "unused": 1}
    for vague in ("1.wav", "fake/1.wav", "eval/real/2"):
        with pytest.raises(TraceError, match=r"line 7: .* may be any of"):
            read(f"{text}{vague} 5\n", clips, clips_of("train/fake/1.wav"))


def test_missing_and_extra_clips_are_counted_and_named(read):
    other = read("a 2\nb -inf\nc nan\nd\nzebra 3\na 2.0\n", clips_of(*(f"{name}.wav" for name in "abcde")))
    assert other.paired.tolist() == [True, True, False, False, False]
    assert other.synthetic_score[:2].tolist() == [-2, np.inf]
    missing, extra = other.warnings
    assert "no score for 3 of 5 clips" in missing and "e.wav" in missing
    assert "1 id(s) that name no clip" in extra and "zebra" in extra


def test_a_direction_that_looks_wrong_is_obeyed_and_questioned(read):
    other = read("a 2\nb 1\n", clips_of("a.wav", "b.wav"), higher="synthetic")
    assert other.synthetic_score.tolist() == [2, 1]
    assert "worse than chance" in other.warnings[0]


def test_one_of_several_columns_must_be_chosen(read):
    text, clips = "path,score,Synthetic score\na,0.5,0.25\nb,0.1,0.75\n", clips_of("a.wav", "b.wav")
    with pytest.raises(TraceError, match=r"columns score, Synthetic score\. Choose"):
        read(text, clips)
    for column in ("synthetic_score", "3"):
        assert read(text, clips, column=column).scores.tolist() == [0.25, 0.75]
    with pytest.raises(TraceError, match="no single column llr"):
        read(text, clips, column="llr")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no line with both"),
        ("x 1\ny 2\n", "It begins: 'x 1'"),
        ("a spoof\nb bonafide\n", "no line with both"),
        ("a 0.5\nb 0.1\na 0.7\n", "lines 1 and 3"),
        ("a 0.5\nb oops\nc 0.1\n", "line 2: the score 'oops'"),
        ("a;0.5\nb;1,234\n", "line 2: the score '1,234'"),
        ("a,0,5\nb,0,25\n", "columns 2, 3"),
        ("a,1\nb,0,25\nc,2\n", "line 2: 3 cells"),
        ("a 0.5\nc 0.1\n", "scores no synthetic clip"),
    ],
)
def test_a_bad_score_file_is_explained(read, text, message):
    with pytest.raises(TraceError, match=message):
        read(text, clips_of("a.wav", "b.wav", "c.wav"))


@pytest.fixture
def evaluate(tracecli, tmp_path):
    """Two of the examples pass for people, so the model is bound to make errors."""
    rows = {
        "flite.flac": "tts-a",
        "piper-cori.m4a": "tts-b",
        "espeak-ng.mp3": "human-a",
        "piper-ljspeech.opus": "human-b",
    }
    lines = [f"{EXAMPLES / name},{source},eval\n" for name, source in rows.items()]
    (tmp_path / "m.csv").write_text("path,source,split\n" + "".join(lines))
    (tmp_path / "theirs.txt").write_text("flite -3\nespeak-ng 2\npiper-ljspeech 1\nstray 0\n")
    return lambda *options: tracecli("evaluate", tmp_path / "m.csv", "--model", "lite", *options)


def test_the_comparison_is_on_the_clips_that_both_have(evaluate, tmp_path):
    theirs = ("--against", tmp_path / "theirs.txt", "--higher", "human")
    run = evaluate(*theirs, "--json", "--scores", tmp_path / "s.csv")
    assert run.status == 0, run.err
    assert "no score for 1 of 4 clips" in run.err and "piper-cori" in run.err and "stray" in run.err
    (other,) = json.loads(run.out)["results"][0]["against"]
    with (tmp_path / "s.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["against_1"] for row in rows] == ["-3.0", "", "2.0", "1.0"]
    flite, _, *people = (float(row["synthetic_score"]) for row in rows)
    cost = min(1, 1.9 * np.mean(np.array(people) >= flite))
    values = {side: figure["value"] for side, figure in other["metrics"]["min_dcf"].items()}
    assert values == pytest.approx({"ours": cost, "theirs": 0, "difference": cost})
    assert {figure["clips"] for figure in other["metrics"]["detection_eer"].values()} == {3}
    assert set(other["sources"]) == {"tts-a", "human-a", "human-b"}

    own = ("--against", tmp_path / "s.csv", "--higher", "synthetic")
    columns = ("--against-column", "2", "--against-column", "synthetic_score")
    run = evaluate(*theirs, *own, *columns)
    assert run.status == 0, run.err
    for text in ("Detection of source", "on the 3 clips", "on the 4 clips", "0.000 [", "ASVspoof 5"):
        assert text in " ".join(run.out.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Say what a higher score means"),
        (["--higher", "human", "--higher", "human"], "once for each file"),
        (["--higher", "human", "--condition", "opus"], "Add --condition clean"),
    ],
)
def test_wrong_calls(evaluate, tmp_path, options, message):
    run = evaluate("--against", tmp_path / "theirs.txt", *options)
    assert (run.status, run.out) == (2, "")
    assert message in run.err
