"""Data frames into `top()`, and its result as one."""

import html
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from heavyhitters.pipelines.engine.reports import Report
from heavyhitters.pipelines.plan.command import Plan
from heavyhitters.pipelines.read.names import folded
from heavyhitters.pipelines.read.records import column_of
from heavyhitters.pipelines.read.select import Selection
from heavyhitters.pipelines.sinks.formats.items import ItemRow, item_rows, table_of_items
from heavyhitters.pipelines.sinks.visible import visible

if TYPE_CHECKING:
    import polars

type Frame = Any  # Of pandas or Polars, or anything else that gives an Arrow stream.

_GROUP_ROWS = 1 << 20
_SHOWN_ROWS = 100


def is_frame(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") and not hasattr(value, "dtype")  # Not a series.


def write_frame(frame: Frame, path: str, plan: Plan) -> None:
    """As Parquet, which every runner can split. It has only the columns that the job may use."""
    if hasattr(frame, "iloc"):
        frame = frame.reset_index() if any(frame.index.names) else frame
        columns = {str(name): frame[name] for name in frame.columns}
    else:
        table = pa.table(frame)
        columns = dict(zip(table.column_names, table.columns, strict=True))
    by_folded = {folded(name): name for name in columns}
    wanted = map(folded, Selection(plan.query, False).wanted.among(columns))
    used = [by_folded.get(it) or by_folded.get(it.partition(".")[0]) for it in wanted]
    # Without a key, or with a mistyped field, the error is to list them all.
    is_clear = plan.query.key and used and all(used)
    arrays = {name: _array(it) for name, it in columns.items() if name in used or not is_clear}
    pq.write_table(
        pa.table(arrays),
        path,
        _GROUP_ROWS,
        use_dictionary=False,
        compression="none",
        write_statistics=False,
    )


def _array(column: Any) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_dictionary(column.type) and pa.types.is_string_view(kind):
            return column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
        return column.cast(pa.large_string()) if pa.types.is_string_view(kind) else column
    if column.dtype == object:
        return column_of(column.astype(object).where(column.notna(), None).tolist())
    return pa.array(column, from_pandas=True)


class Result(list[dict[str, Any]]):
    """The objects of the JSON Lines report. As a table it has one row for each listed key."""

    def to_arrow(self) -> pa.Table:
        return table_of_items(self._rows())

    def to_pandas(self) -> Frame:
        return self.to_arrow().to_pandas()

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self.to_arrow())

    def _rows(self) -> list[ItemRow]:
        return [row for report in self for row in item_rows(Report.of(report))]

    def _repr_html_(self) -> str:
        """For notebooks. Their own scripts read `$` as the start of a formula."""
        rows = self._rows()
        used = [
            at
            for at, name in enumerate(ItemRow._fields)
            if name == "key" or any(row[at] is not None for row in rows)
        ]

        def line(tag: str, values: tuple[object, ...]) -> str:
            texts = (visible("" if values[at] is None else str(values[at])) for at in used)
            return "<tr>" + "".join(f"<{tag}>{html.escape(it)}</{tag}>" for it in texts) + "</tr>"

        lines = [line("th", ItemRow._fields), *(line("td", row) for row in rows[:_SHOWN_ROWS])]
        more = f"<p>{len(rows) - _SHOWN_ROWS:,} more rows</p>" if len(rows) > _SHOWN_ROWS else ""
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>{more}'
