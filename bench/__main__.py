"""Run the sweeps of a config file, and write a table, JSON and plots."""

import argparse
import json
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from bench import report, workloads
from bench.cases import Sweep, read_config
from bench.measure import accelerator, measure
from bench.methods import METHODS


def in_new_process(task: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(task, *arguments).result()


def run(sweep: Sweep) -> list[dict[str, Any]]:
    records = []
    for number, case in enumerate(sweep.cases, 1):
        print(f"{sweep.name}: case {number} of {len(sweep.cases)}", file=sys.stderr)
        if (
            case.kind in workloads.REAL
            and not (workloads.data_folder() / workloads.REAL[case.kind]).exists()
        ):
            print(
                f"  skipped: set HOLDERJAX_DATA to a folder with {workloads.REAL[case.kind]}",
                file=sys.stderr,
            )
            continue
        records += [
            in_new_process(measure, name, case) for name in sweep.methods if METHODS[name].available
        ]
    return [record for record in records if record]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("-o", "--output", type=Path, help="default: results/NAME")
    arguments = parser.parse_args()
    try:
        sweeps = read_config(arguments.config)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if unknown := {name for sweep in sweeps for name in sweep.methods} - set(METHODS):
        parser.error(f"no method {', '.join(unknown)}; there are {', '.join(METHODS)}")
    folder = arguments.output or Path("results") / arguments.config.stem
    folder.mkdir(parents=True, exist_ok=True)

    results: dict[str, Any] = {"machine": report.machine(in_new_process(accelerator)), "sweeps": {}}
    tables, wrong = [], False
    for sweep in sweeps:
        if not (records := run(sweep)):
            continue
        frame = report.with_ratios(records)
        results["sweeps"][sweep.name] = frame.to_dict("records")
        tables.append(f"\n{sweep.name}\n{report.table(frame)}\n")
        print(tables[-1])
        (folder / "results.json").write_text(json.dumps(results, indent=1))
        (folder / "table.txt").write_text("".join(tables))
        if sweep.plot:
            report.plot(frame, sweep.plot, sweep.name, folder / f"{sweep.name}.png")
        wrong |= frame.wrong.any()
    if wrong:
        sys.exit("A result of holderjax is further than 1e-5 of the range from float64.")


if __name__ == "__main__":
    main()
