"""Time rspca beside its peers, and print the tables of docs/benchmarks.md. Linux only.

python benchmarks/speed.py [SHARED] WORK [--only PATTERN] [--repeats N]

WORK gets about 30 GB of scenes, which are made once. A clone has all that is needed. SHARED may
hold more peers in peers/, and the originals of the sample scenes in scenes/.
"""

import argparse
import os
import re
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from cases import SECTIONS, Case

HERE = Path(__file__).resolve().parent
ADDRESS = "tcp://127.0.0.1:18786"
HEADER = "| input | rspca | s | MB | time as a share |\n|---|---|--:|--:|---|"
SLOW = 20  # seconds; what takes longer is timed once
NAMES = {
    "io": "reading and writing",
    "median": "SciPy median",
    "fillnodata": "GDAL fillnodata",
    "mnf": "Spectral Python",
    "floor": "reading and writing",
    "numpy": "NumPy",
    "sklearn": "scikit-learn",
    "otb": "Orfeo ToolBox",
    "mad": "Orfeo ToolBox's MAD",
    "nspi": "NSPI",
    "rspca": "the plain command",
}


def limit_memory():
    most = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 85 // 100
    resource.setrlimit(resource.RLIMIT_AS, (most, most))


def timed(words):
    """Seconds and peak megabytes of a whole process, which writes into an empty out/."""
    empty("out")
    start = time.perf_counter()
    with Path("log.txt").open("w") as log:
        process = subprocess.Popen(words, stdout=log, stderr=log, preexec_fn=limit_memory)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{words} failed:\n{Path('log.txt').read_text()}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def empty(folder):
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir()


def spelled(command, scene):
    return shlex.split(re.sub(r"\bIN\b", scene, command).replace("ADDRESS", ADDRESS))


def rival(name, case, shared):
    """A contender's command line, or None if this machine lacks it."""
    job, *options = name.split()
    if job == "rspca":
        return spelled(name, case.scene)
    if job == "mad":
        words = f"-in1 {case.scene} -in2 2003.tif -out out/b.tif"
        program = shutil.which("otbcli_MultivariateAlterationDetector")
        return program and [program, *words.split()]
    if job == "nspi":
        words = job, case.scene, "out/b.tif", "2003.tif"
        return shared and [
            sys.executable,
            HERE / "baselines.py",
            *words,
            shared / "peers/two_dates.py",
        ]
    if job not in ("io", "median", "fillnodata", "mnf") and (shared or job != "numpy"):
        return shared and [shared / "peers/pca", job, case.scene, "out/b.tif"]
    source = "kept/scores.tif" if "invert" in case.command else case.scene
    like = ["kept/like.tif"] * (job == "io" and Path("kept/like.tif").exists())
    return [sys.executable, HERE / "baselines.py", job, source, "out/b.tif", *options, *like]


def start_cluster(exits):
    for words in (
        "dask scheduler --host 127.0.0.1 --port 18786 --dashboard-address 127.0.0.1:0",
        f"dask worker {ADDRESS} --nworkers 2 --nthreads 1 --no-dashboard --host 127.0.0.1",
    ):
        process = exits.enter_context(subprocess.Popen(words.split(), stderr=subprocess.DEVNULL))
        exits.callback(process.terminate)


def measure(case: Case, shared, repeats):
    """A row of the table. Contenders take turns, after one run that warms the caches."""
    for name in (case.scene, *re.findall(r"fields\.gpkg|2003\.tif", case.command)):
        words = name, ".", *[shared] * bool(shared)
        subprocess.run([sys.executable, HERE / "scenes.py", *words], check=True)
    empty("kept")
    if case.before:
        timed(spelled(case.before, case.scene))
    timed(ours := spelled(case.command, case.scene))
    if Path("out/a.tif").exists():
        Path("out/a.tif").rename("kept/like.tif")
    os.sync()
    rivals = {name: words for name in case.against if (words := rival(name, case, shared))}
    contenders = [ours, *rivals.values()]
    runs = [[] for _ in contenders]
    for _ in range(repeats):
        for words, own in zip(contenders, runs, strict=True):
            if not own or own[0][0] < SLOW:
                own.append(timed(words))
    seconds, *others = (statistics.median(run[0] for run in own) for own in runs)
    ratios = (
        f"{seconds / other:.2f} of {NAMES[name.split()[0]]} ({other:.2f} s)"
        for name, other in zip(rivals, others, strict=True)
    )
    shown = re.sub(r"^rspca |( --input)? IN| -o \S+| --compress none|out/|kept/", "", case.command)
    cells = (
        case.scene,
        case.label or f"`{shown}`",
        f"{seconds:.2f}",
        f"{max(run[1] for run in runs[0]):.0f}",
    )
    return f"| {' | '.join(cells)} | {'; '.join(ratios)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, nargs="?")
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", default="", help="a pattern for 'section: scene command'")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    shared = args.shared and args.shared.resolve()
    args.work.mkdir(parents=True, exist_ok=True)
    os.chdir(args.work)
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    Path("pca.yaml").write_text("stages: [{pca: {components: 3, output: out/a.tif}}]\n")
    for title, cases in SECTIONS.items():
        chosen = [c for c in cases if re.search(args.only, f"{title}: {c.scene} {c.command}")]
        if chosen:
            print(f"\n### {title}\n\n{HEADER}")
        for case in chosen:
            with ExitStack() as exits:
                if "ADDRESS" in case.command:
                    start_cluster(exits)
                print(measure(case, shared, args.repeats), flush=True)


if __name__ == "__main__":
    main()
