"""A whole command: each transform's settings, checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import flags
from .errors import UsageError, refuse
from .flags import Flag, Keywords
from .input import BadRows, Input, Notation
from .output import Output, Saving, Serving
from .query import Query
from .windowing import Windowing

_KINDS = Query, Input, Notation, BadRows, Windowing, Saving, Output, Serving


def flags_of(command: str) -> dict[str, Flag]:
    return {name: it for name, it in flags.flags_of(*_KINDS).items() if command in it.commands}


def is_ours(command: str, keyword: str) -> bool:
    """False for what may be one of Beam's options. Refuses a near miss of ours."""
    own = flags_of(command)
    if keyword in own:
        return True
    if keyword in flags.flags_of(*_KINDS):
        raise UsageError(f"{command} takes no {flags.spelled(keyword)}")
    if guess := flags.near_miss(keyword, [*own, "verbose"]):
        raise UsageError(f"there is no flag --{keyword}; did you mean {flags.spelled(guess)}?")
    return False


def check_together(query: Query, windowing: Windowing, saving: Saving, is_stream: bool) -> None:
    for_streams = windowing.max_delay, windowing.allowed_lateness, windowing.early
    refuse(windowing.changes and query.threshold, "--changes takes -n, not --threshold")
    refuse(windowing.changes and query.prefixes, "--changes ranks keys, not --prefixes")
    refuse(
        saving.save and windowing.session_gap,
        "--save cannot keep sessions, as later rows move their bounds: use --window",
    )
    refuse(saving.keep and not windowing.window, "--keep needs --window")
    refuse(is_stream and saving.save and not windowing.window, "--save on a stream needs --window")
    refuse(
        is_stream and query.exact, "--exact reads the input twice, which a stream does not allow"
    )
    refuse(
        not is_stream and any(setting is not None for setting in for_streams),
        "--max_delay, --allowed_lateness and --early apply only to streams: add --follow",
    )


@dataclass(frozen=True)
class Plan:
    """Only the launcher holds a whole one. Each transform takes its own parts."""

    command: str
    input: Input
    notation: Notation
    bad_rows: BadRows
    query: Query
    windowing: Windowing
    saving: Saving
    output: Output
    serving: Serving

    @classmethod
    def of(
        cls,
        command: str,
        paths: Sequence[str],
        keywords: Keywords,
        asked: Sequence[tuple[str, ...]] = (),
    ) -> Plan:
        refuse(command == "count" and not asked, "count needs a key to look up")
        return cls(
            command=command,
            input=flags.parsed(Input, keywords, paths=tuple(paths)),
            notation=flags.parsed(Notation, keywords),
            bad_rows=flags.parsed(BadRows, keywords),
            query=flags.parsed(Query, keywords, asked=tuple(asked)),
            windowing=flags.parsed(Windowing, keywords),
            saving=flags.parsed(Saving, keywords),
            output=flags.parsed(Output, keywords),
            serving=flags.parsed(Serving, keywords),
        )

    def __post_init__(self) -> None:
        check_together(self.query, self.windowing, self.saving, self.input.is_stream)
        self.output.kind(self.input.is_stream)
        output = self.output.output
        refuse(output and output == self.bad_rows.rejects, "--output and --rejects must differ")
        if self.serving.serve is not None:
            refuse(not self.input.is_stream, "--serve is for streams: add --follow, or use serve")
            refuse(self.windowing.session_gap, "--serve shows windows, not sessions")
        elif self.command == "top":
            refuse(flags.changed(self.serving), "--host and --allow_host need --serve")
        refuse(self.command == "serve" and len(self.input.paths) > 1, "serve takes one folder")

    @property
    def paths(self) -> list[str]:
        """All that it reads or writes."""
        others = (
            self.output.output,
            self.bad_rows.rejects,
            self.saving.save,
            self.input.kafka_config,
            self.input.state,
        )
        return [*self.input.paths, *filter(None, others)]
