"""Tiny trees in the layouts of MLAAD and M-AILABS."""

from collections import defaultdict
from itertools import count

HEADER = (
    "path|original_file|language|is_original_language|duration|"
    "training_data|model_name|architecture|transcript"
)
# model_name: the corpus source that lends its audio, language, architecture, training data, splits
MODELS = {
    "tts_models/en/ljspeech/vits": ("piper-ljspeech", "en", "vits", "ljspeech", "train dev eval"),
    "tts_models/en/vctk/fast_pitch": ("coqui-fastpitch-vctk", "en", "fastpitch", "vctk", "train dev eval"),
    "tts_models/en/ljspeech/overflow": ("overflow-ljspeech", "en", "overflow", "ljspeech", "train dev eval"),
    "suno/bark": ("bark", "de", "bark", "unknown", "train dev eval"),
    "tts_models/en/ljspeech/tacotron2": ("tacotron2-ljspeech", "en", "tacotron2", "ljspeech", "dev"),
    "facebook/mms-tts-jav": ("mimic3-javanese", "jv", "vits", "mms", "dev"),
    "tts_models/en/vctk/vits": ("mimic3-vctk", "en", "vits", "vctk", "eval"),
    "tts_models/it/mls/vits": ("mimic3-italian", "it", "vits", "mls", "eval"),
}


def build_mlaad(folder, corpus=None, clips=6):
    """Returns the MLAAD and M-AILABS folders, with `clips` (at most 10) for each model and split.

    The audio is copied from `corpus`; without one, the files are empty.
    """
    mlaad, mailabs = folder / "MLAAD", folder / "M-AILABS"

    def place(path, source, number):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            sorted((corpus / "audio" / source).iterdir())[number].read_bytes() if corpus else b""
        )

    originals = [
        f"en_US/by_book/female/reader{n % 6}/book/wavs/book_f{n:06}.wav" for n in range(3 * clips + 1)
    ]
    for number, original in enumerate(originals):  # the last is named by no row of MLAAD
        place(mailabs / original, "human-librispeech", number)
    tables = defaultdict(list)
    for name, (source, language, architecture, dataset, splits) in MODELS.items():
        home, numbers = f"fake/{language}/{name.replace('/', '_')}", count()
        seen = f"lang_{'' if language in ('en', 'de') else 'not_'}seen"
        seen += f"___model_{'' if 'train' in splits else 'not_'}seen"
        meta = [HEADER]
        for split in splits.split() * clips:
            number = next(numbers)
            path = f"./{home}/book_f{number:06}.wav"
            place(mlaad / path, source, number)
            labels = f"{language}|True|4.0|{dataset}|{name}|{architecture}"
            meta.append(f'{path}|{originals[number]}|{labels}|"Unquoted, she said | and\nunclosed')
            for table in [split] if split == "train" else [split, f"fine/{split}___{seen}"]:
                tables[table].append(f"{path},{name}")
        (mlaad / home / "meta.csv").write_text("\n".join(meta) + "\n")
    (mlaad / "protocol" / "fine").mkdir(parents=True)
    for table, rows in tables.items():
        (mlaad / "protocol" / f"{table}.csv").write_text("\n".join(["path,model_name", *rows]) + "\n")
    return mlaad, mailabs
