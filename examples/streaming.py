"""The busiest clients in each ten seconds of made-up clicks, each with its number of errors.

python examples/streaming.py FOLDER --runner FnApiRunner
"""

import json
import sys
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.transforms import trigger, window
from apache_beam.transforms.periodicsequence import PeriodicImpulse

from heavyhitters.pipelines import Frequencies, MisraGriesCombineFn
from heavyhitters.summaries import CountMinSketch

START = 1_772_442_000


def clicks(_):
    """In every second, client n clicks 12 // n times, and its first click fails."""
    for number in range(1, 13):
        for click in range(12 // number):
            yield beam.Row(client=f"client {number}", failed=click == 0)


def write(summary, errors, folder, when=beam.DoFn.WindowParam):
    """A late pane replaces its window's file."""
    found = {it.key: [it.lower, it.upper, errors.estimate(it.key)] for it in summary.top(3).items}
    Path(folder, f"{int(when.start)}.json").write_text(json.dumps(found))


def main(folder, *flags):
    Path(folder).mkdir(exist_ok=True)
    with beam.Pipeline(options=PipelineOptions(list(flags))) as pipeline:
        rows = pipeline | PeriodicImpulse(START, START + 30, fire_interval=1) | beam.FlatMap(clicks)
        # With allowed lateness, Flink may close a window with an empty pane. In a side input that
        # would replace the sketch, so these windows allow none.
        sketches = (
            rows
            | "Failed" >> beam.FlatMap(lambda it: [it.client] if it.failed else [])
            | "OnTime" >> beam.WindowInto(window.FixedWindows(10))
            | Frequencies.Globally(width=1024)
        )
        errors = beam.pvalue.AsSingleton(sketches, default_value=CountMinSketch(width=1024))
        _ = (
            rows
            | "Clients" >> beam.Map(lambda it: it.client)
            | beam.WindowInto(
                window.FixedWindows(10),
                trigger=trigger.AfterWatermark(late=trigger.AfterCount(1)),
                accumulation_mode=trigger.AccumulationMode.ACCUMULATING,
                allowed_lateness=60,
            )
            | beam.CombineGlobally(MisraGriesCombineFn(capacity=100)).without_defaults()
            | beam.Filter(lambda it: it.total)  # Leaves out such an empty pane.
            | beam.Map(write, errors, folder)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
