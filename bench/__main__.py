"""Run the sweeps and experiments of a config file, and write tables, JSON and plots."""

import argparse
import json
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bench import (
    abstention_claims,
    abstention_speed,
    accuracy,
    claims,
    commands,
    features,
    first_answer,
    growth,
    peers,
    report,
    shifts,
    workloads,
)
from bench.cases import Sweep, read_sweeps
from bench.measure import accelerator, in_new_process, measure
from bench.methods import METHODS

EXPERIMENTS: dict[str, Callable[..., claims.Record]] = {
    function.__name__: function
    for function in (
        abstention_claims.abstention_bounds,
        abstention_speed.two_ellipsoids,
        abstention_speed.ellipsoid_method,
        abstention_speed.many_test_rows,
        shifts.shifted_data,
        accuracy.accuracy,
        accuracy.maps,
        accuracy.against_a_gaussian_process,
        accuracy.boosted_map,
        features.features,
        first_answer.whole_scripts,
        first_answer.second_processes,
        first_answer.small_calls,
        growth.growth,
        claims.learning_curves,
        claims.average_against_worst,
        claims.lower_bound,
        commands.command_line,
        commands.out_of_core,
        peers.slopes_and_nets,
        peers.relabelling,
    )
}


def experiment(name: str, settings: dict[str, Any], quick: bool, folder: Path) -> claims.Record:
    """`settings` are the experiment's arguments, and its `quick` table overrides some."""
    preset = settings.pop("quick", {})
    figure = Figure(figsize=(11, 4.5), dpi=130, layout="constrained")
    record = EXPERIMENTS[name](figure, **(settings | preset if quick else settings))
    figure.savefig(folder / f"{name}.png")
    return record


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
    parser.add_argument("--quick", action="store_true", help="use the config's quick presets")
    arguments = parser.parse_args()
    try:
        config = tomllib.loads(arguments.config.read_text())
        sweeps = read_sweeps(config, arguments.quick)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if unknown := {name for sweep in sweeps for name in sweep.methods} - set(METHODS):
        parser.error(f"no method {', '.join(unknown)}; there are {', '.join(METHODS)}")
    if unknown := set(config) - {"sweep", *EXPERIMENTS}:
        parser.error(f"no experiment {', '.join(unknown)}; there are {', '.join(EXPERIMENTS)}")
    slow = [name for name in config if name != "sweep" and "quick" not in config[name]]
    if arguments.quick and slow:
        parser.error(f"{slow[0]} has no quick preset. Give it one.")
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
        (folder / "table.txt").write_text("".join(tables))
        if sweep.plot:
            report.plot(frame, sweep.plot, sweep.name, folder / f"{sweep.name}.png")
        wrong |= frame.wrong.any()
    for name in (name for name in config if name in EXPERIMENTS):
        results[name] = experiment(name, config[name], arguments.quick, folder)
        print(name, json.dumps(results[name], indent=1))
    (folder / "results.json").write_text(json.dumps(results, indent=1))
    if wrong:
        sys.exit("A result of holderjax is further than 1e-5 of the range from float64.")


if __name__ == "__main__":
    main()
