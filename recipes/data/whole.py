"""Make long.csv: whole recordings of people, 1 to 10 minutes each, never fitted on (see docs/data.md)."""

import argparse
from pathlib import Path

from clips import COLUMNS, clip_path, read_rows, write_clip, write_manifest
from rebuild import decoded, original

from trace_cli.audio.windows import SAMPLE_RATE

SHORTEST, LONGEST = 60, 600  # seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder that rebuild.py filled")
    parser.add_argument("--clones", type=Path, required=True, help="holds OWNER/REPO clones")
    args = parser.parse_args()

    listed = {
        origin: row | {"origin": origin, "detail": "monologue"}
        for row in read_rows(Path(__file__).with_name("origins.csv"))
        if (row["split"], row["kind"]) == ("eval", "human") and not row["origin"].startswith("debian:")
        for origin in [row["origin"].partition("#t=")[0]]
    }
    listed |= {row["origin"]: row for row in read_rows(Path(__file__).with_name("long.csv"))}
    rows = []
    for origin, row in listed.items():
        samples = decoded(original(origin, args.clones, Path()), Path(origin).suffix, 0, LONGEST)
        if (seconds := len(samples) // SAMPLE_RATE) >= SHORTEST:
            write_clip(args.out / (path := clip_path(f"{origin} whole")), samples.clip(-1, 1))
            labels = {"source": "human", "kind": "human", "subset": row["detail"], "seconds": str(seconds)}
            rows.append(row | labels | {"path": path})
    write_manifest(args.out / "long.csv", rows, (*COLUMNS, "seconds"))
    print(f"long.csv: {len(rows)} recordings")


if __name__ == "__main__":
    main()
