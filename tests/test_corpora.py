import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from mlaad_standin import build_mlaad

from trace_cli.corpora.clip import Clip
from trace_cli.corpora.mlaad import read_mlaad
from trace_cli.corpora.reading import augmentation_files, list_corpus, read_corpus
from trace_cli.corpora.splitting import find_leaks
from trace_cli.errors import TraceError, UsageError

MANIFEST = "path,source,kind,split,dataset\na/1.wav,café,synthetic,train,vctk\nb/2.wav,anna,human,eval,\n"


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        "\ufeff" + MANIFEST.replace("\n", "\r\n").replace("/", "\\"),
        "sep=;\n" + MANIFEST.replace(",", ";"),
        MANIFEST.replace(",", "\t"),
        MANIFEST.replace(",", " , "),
        "My corpus, May\n\n" + MANIFEST.replace("\n", ",,\n,,,\n"),
        MANIFEST.replace("path,source", '"Path","SOURCE"').replace("human,eval,", "Bonafide,Test,N/A"),
        MANIFEST + MANIFEST,
    ],
)
def test_a_manifest_as_people_save_it(tmp_path, text):
    assert list_corpus([write(tmp_path / "m.csv", text)]) == [
        Clip(tmp_path / "a/1.wav", "café", "synthetic", "train", dataset="vctk"),
        Clip(tmp_path / "b/2.wav", "anna", "human", "eval"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MANIFEST.replace("source", "system"), "columns path and source"),
        (MANIFEST.replace("eval", "evl"), "line 3: the split is 'evl'"),
        (MANIFEST.replace("human", ""), "line 3: the kind is ''"),
        (MANIFEST.replace("anna", ""), "line 3: the source is empty"),
        (MANIFEST.replace("a/1", "a,1"), "line 2: 6 cells under 5 columns"),
        (MANIFEST.replace("anna", "café"), "café is both synthetic and human"),
        (MANIFEST + "a/1.wav,other,synthetic,train,\n", "under both café and other"),
        (MANIFEST.replace("dataset", "split"), "two columns named split"),
        (MANIFEST.encode("utf-16"), "not UTF-8"),
        ("path,source\n", "lists no clips"),
    ],
)
def test_a_bad_manifest_is_explained(tmp_path, text, message):
    with pytest.raises(TraceError, match=message):
        list_corpus([write(tmp_path / "m.csv", text)])


def test_missing_files_are_counted_and_named(tmp_path):
    manifest = write(tmp_path / "m.csv", MANIFEST)
    write(tmp_path / "a/1.wav")
    with pytest.raises(TraceError, match=r"1 of 2 audio files are missing: .*2\.wav"):
        read_corpus([manifest])
    assert len(read_corpus([manifest], ["train"])) == 1
    told = []
    assert [clip.source for clip in read_corpus([manifest], on_missing=told.append)] == ["café"]
    assert "2.wav" in told[0]
    with pytest.raises(UsageError, match="no clips in dev"):
        read_corpus([manifest], ["dev"])


def test_folders_are_split_stably(tmp_path):
    def splits(root):
        return {clip.path.relative_to(root): clip.split for clip in read_corpus([root])}

    root = tmp_path / "corpus"
    for name in [f"tts/{n}.wav" for n in range(200)] + [f"real/speaker{n % 3}/{n}.wav" for n in range(9)]:
        write(root / name)
    write(root / "tts/notes.txt", "not audio")
    noise = write(root / "noise/rain.wav")
    clips, before = read_corpus([root]), splits(root)
    assert Counter((c.source, c.kind) for c in clips) == {("tts", "synthetic"): 200, ("real", "human"): 9}
    assert Counter(c.split for c in clips if c.source == "real") == {"train": 3, "dev": 3, "eval": 3}
    assert 100 < sum(c.split == "train" for c in clips if c.source == "tts") < 140
    assert find_leaks(clips) == []
    assert augmentation_files([root]) == ([noise], [])
    moved = root.rename(tmp_path / "moved")
    for n in range(200, 300):
        write(moved / f"tts/{n}.wav")
    assert before.items() < splits(moved).items()


def test_folders_named_after_splits_are_obeyed(tmp_path):
    for name in ("train/a/1.wav", "test/a/2.wav", "test/b/1.wav"):
        write(tmp_path / name)
    found = {(clip.source, clip.split) for clip in read_corpus([tmp_path])}
    assert found == {("a", "train"), ("a", "eval"), ("b", "eval")}
    write(tmp_path / "c/1.wav")
    with pytest.raises(TraceError, match="outside the split folders"):
        read_corpus([tmp_path])


def test_leaks_between_splits_are_named():
    first = Clip(Path("1.wav"), "a", "synthetic", "train", group="anna")
    second = replace(first, path=Path("2.wav"), split="eval")
    assert "anna of a (eval, train)" in find_leaks([first, second])[0]
    assert find_leaks([first, replace(second, source="b"), replace(first, split="extra")]) == []
    assert "1.wav (eval, train)" in find_leaks([first, replace(second, group=None)], ["same", "same"])[0]


def test_the_mlaad_protocol_has_its_published_counts(shared):
    rows, clips = read_mlaad(shared / "mlaad"), list_corpus([shared / "mlaad"])
    assert Counter(row.split for row in rows) == {"train": 11_100, "dev": 12_000, "eval": 33_900}
    assert len(rows) - len(clips) == 109
    train, dev, test = ({c.source for c in clips if c.split == s} for s in ("train", "dev", "eval"))
    assert [len(s) for s in (train, dev, dev - train, test, test - train)] == [24, 25, 17, 64, 43]
    unknown = Counter(c.source for c in rows if c.split == "eval" and c.source not in train)
    assert round(100 * max(unknown.values()) / unknown.total()) == 35
    assert sum(c.split == "eval" and c.source in train and "model not" in c.subset for c in clips) == 91
    with pytest.raises(TraceError, match="56,891 of 56,891 audio files are missing"):
        read_corpus([shared / "mlaad"])


def test_mlaad_with_its_labels_and_its_people(tmp_path):
    mlaad, mailabs = build_mlaad(tmp_path)
    clips = read_corpus([mlaad, mailabs])
    labels = {c.source: (c.architecture, c.dataset, c.language, c.subset) for c in clips if c.split == "eval"}
    assert labels["tts_models/it/mls/vits"] == ("vits", "mls", "it", "lang not seen, model not seen")
    assert labels["suno/bark"] == ("bark", None, "de", "lang seen, model seen")
    people = [clip for clip in clips if clip.kind == "human"]
    assert (len(people), len(read_corpus([mailabs]))) == (18, 19)
    assert {clip.split for clip in people} == {"train", "dev", "eval"}
    assert find_leaks(clips) == []
    assert read_corpus([mlaad / "protocol"]) == read_corpus([mlaad])
    assert read_corpus([mlaad / "protocol/dev.csv"]) == read_corpus([mlaad], ["dev"])
    shutil.rmtree(mlaad / "protocol")
    assert {c.path for c in read_corpus([mlaad])} == {c.path for c in clips if c.kind == "synthetic"}


def test_french_m_ailabs_has_no_by_book(tmp_path):
    for reader in ("female/ezwa", "male/bernard", "male/zeckou"):
        write(tmp_path / "fr_FR" / reader / "book/wavs/book_f000001.wav")
    for given in (tmp_path, tmp_path / "fr_FR"):
        assert [(c.source, c.kind, c.language, c.group) for c in read_corpus([given])] == [
            ("human-m-ailabs", "human", "fr", reader) for reader in ("ezwa", "bernard", "zeckou")
        ]


def test_asvspoof_2019(tmp_path):
    rows = "LA_0079 LA_E_1 - - bonafide\nLA_0080 LA_E_2 - A16 spoof\n"
    protocol = write(tmp_path / "LA/ASVspoof2019_LA_cm_protocols/ASVspoof2019.LA.cm.eval.trl.txt", rows)
    files = [write(tmp_path / f"LA/ASVspoof2019_LA_eval/flac/LA_E_{n}.flac") for n in (1, 2)]
    for given in (protocol, tmp_path / "LA", tmp_path):
        assert [(c.path, c.source, c.kind, c.split, c.kin_of) for c in read_corpus([given])] == [
            (files[0], "human-asvspoof2019", "human", "eval", None),
            (files[1], "asvspoof2019-A16", "synthetic", "eval", "asvspoof2019-A04"),
        ]
    with pytest.raises(TraceError, match="line 3"):
        read_corpus([write(protocol, rows + "LA_0080 LA_E_3\n")])


def test_asvspoof_5(tmp_path):
    rows = "D_1 D_01 F - - - AC1 A11 spoof -\nD_2 D_02 M - - - - bonafide bonafide -\n"
    protocol = write(tmp_path / "ASVspoof5.dev.track_1.tsv", rows)
    files = [write(tmp_path / f"flac_D/D_0{n}.flac") for n in (1, 2)]
    for given in (protocol, tmp_path):
        assert [(c.path, c.source, c.split, c.group) for c in read_corpus([given])] == [
            (files[0], "asvspoof5-A11", "dev", "D_1"),
            (files[1], "human-asvspoof5", "dev", "D_2"),
        ]


KEYS_2021 = {
    "LA": "LA_0001 LA_E_1 gsm loc_tx A16 spoof notrim eval\n"
    "LA_0002 LA_E_2 none - bonafide bonafide only_speech hidden\n",
    "DF": "LA_0001 DF_E_1 low_ogg asvspoof A09 spoof notrim progress traditional_vocoder - - - -\n"
    "TEM1 DF_E_2 oggm4a vcc2020 Task1-team07 spoof notrim eval unknown Task1 team07 MM E\n"
    "VCC2SF1 DF_E_3 nocodec vcc2018 - bonafide notrim eval bonafide - - - -\n",
    "PA": "PA_0001 PA_E_1 R1 M2 d3 r2 m2 s3 c2 spoof notrim eval\n"
    "PA_0001 PA_E_2 R2 M1 D5 - - - - bonafide trim hidden\n",
}


def test_asvspoof_2021(tmp_path):
    for track, rows in KEYS_2021.items():
        write(tmp_path / f"keys/{track}/CM/trial_metadata.txt", rows)
        write(tmp_path / f"keys/{track}/ASV/trial_metadata.txt", rows.replace("bonafide", "target"))
        for n in range(1, rows.count("\n") + 1):
            part = "" if track == "LA" else f"ASVspoof2021_{track}_eval_part0{n % 2}/"
            write(tmp_path / f"{part}ASVspoof2021_{track}_eval/flac/{track}_E_{n}.flac")
    clips = read_corpus([tmp_path])
    assert {c.path.stem: (c.source, c.kind, c.split, c.subset, c.group) for c in clips} == {
        "LA_E_1": ("asvspoof2019-A16", "synthetic", "eval", "gsm", "LA_0001"),
        "LA_E_2": ("human-asvspoof2019", "human", "extra", "hidden", "LA_0002"),
        "DF_E_1": ("asvspoof2019-A09", "synthetic", "extra", "progress", "LA_0001"),
        "DF_E_2": ("vcc2020-Task1-team07", "synthetic", "eval", "oggm4a", "TEM1"),
        "DF_E_3": ("human-vcc2018", "human", "eval", "nocodec", "VCC2SF1"),
        "PA_E_1": ("human-asvspoof2021-replayed", "human", "eval", "R1", "PA_0001"),
        "PA_E_2": ("human-asvspoof2021-live", "human", "extra", "hidden", "PA_0001"),
    }
    keys = tmp_path / "keys/DF/CM/trial_metadata.txt"
    assert read_corpus([tmp_path / "keys"]) == clips
    assert read_corpus([keys]) == read_corpus([keys.parents[1]]) == clips[:3]
    assert read_corpus([write(keys, "\ufeff\r\n" + KEYS_2021["DF"].replace(" ", "\t"))]) == clips[:3]
    with pytest.raises(TraceError, match="line 4"):
        read_corpus([write(keys, KEYS_2021["DF"] + "TEM1 DF_E_4 oggm4a\n")])
    with pytest.raises(TraceError, match="CM, not ASV"):
        read_corpus([tmp_path / "keys/LA/ASV/trial_metadata.txt"])
    with pytest.raises(TraceError, match="not its keys"):
        read_corpus([tmp_path / "ASVspoof2021_LA_eval"])
    (bare,) = read_corpus([write(keys, "- DF_E_2 - - spoof - eval\n")])
    assert (bare.source, bare.group, bare.subset) == ("asvspoof2021-fakes", None, None)


def test_in_the_wild_s_speakers_are_never_sources(tmp_path):
    rows = 'file,speaker,label\n0.wav,First Speaker,spoof\n1.wav,"Second, Jr.",bona-fide\n'
    meta = write(tmp_path / "release_in_the_wild/meta.csv", rows)
    files = [write(meta.with_name(f"{n}.wav")) for n in (0, 1)]
    for given in (meta, meta.parent, tmp_path):
        assert [(c.path, c.source, c.kind, c.split, c.group) for c in read_corpus([given])] == [
            (files[0], "in-the-wild-fakes", "synthetic", "eval", "First Speaker"),
            (files[1], "human-in-the-wild", "human", "eval", "Second, Jr."),
        ]
    with pytest.raises(TraceError, match="line 2: the label is '1'"):
        read_corpus([write(meta, rows.replace("spoof", "1"))])
    write(meta.with_name("manifest.csv"), "path,source,file,speaker,label\n0.wav,mine,x,y,z\n")
    assert [clip.source for clip in read_corpus([meta.parent])] == ["mine"]
