"""Rows, with a header that says how they were made, as the bytes of one Parquet file."""

from typing import TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from numlens.core import files

T = TypeVar("T")

#: A file that claims more is refused unread.
_MOST_ROWS = 1_000_000


def to_parquet(kind: str, header: object, rows: pd.DataFrame) -> bytes:
    table = pa.Table.from_pandas(rows, preserve_index=False)
    table = table.replace_schema_metadata({"numlens": files.to_json(kind, header)})
    stream = pa.BufferOutputStream()
    pq.write_table(table, stream, compression="zstd", write_page_checksum=True)
    return bytes(stream.getvalue())


def from_parquet(data: bytes, name: str, kind: str, header_type: type[T]) -> tuple[T, pd.DataFrame]:
    try:
        parquet = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        header = files.from_json(parquet.schema_arrow.metadata[b"numlens"], name, kind, header_type)
        if parquet.metadata.num_rows > _MOST_ROWS:
            raise files.damaged(name, kind)
        rows = parquet.read().to_pandas()
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise files.damaged(name, kind) from error
    # Booleans with gaps would come back as Python objects.
    with_gaps = [field.name for field in parquet.schema_arrow if field.type == pa.bool_()]
    return header, rows.astype({name: "boolean" for name in with_gaps if rows[name].dtype == object})
