"""The genes and exons of a GTF file."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from techrep.errors import InputError

_FIELDS = ["chrom", "source", "kind", "start", "end", "score", "strand", "frame", "attributes"]
_ATTRIBUTES = {"gene_id": "gene_id", "gene": "gene(?:_name|_symbol)?", "biotype": "gene_(?:bio)?type"}


def read_gtf(path: Path) -> pd.DataFrame:
    """Distinct rows of chrom, start, end (1-based), strand, kind (gene or exon), gene_id, gene and biotype."""

    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        return "skip" if row.text.startswith(("#", "track ", "browser ")) or not row.text.strip() else "error"

    types = dict.fromkeys(("chrom", "kind", "strand", "attributes"), pa.string()) | {"start": "int64", "end": "int64"}
    try:
        batches = pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(column_names=_FIELDS, block_size=2**24, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=on_odd_row),
            pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
        )
        parts = [_with_attributes(batch.filter(pc.field("kind").isin(["gene", "exon"]))) for batch in batches]
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path}: cannot read this as a GTF file of nine columns: {str(error)[:300]}") from error
    rows = pd.concat(parts, ignore_index=True).dropna(subset="gene_id").fillna("") if parts else pd.DataFrame()
    if rows.empty:
        raise InputError(f"{path}: no gene or exon has the attribute gene_id. Give a GTF file, not GFF3 or BED.")
    return rows


def _with_attributes(batch: pa.RecordBatch) -> pd.DataFrame:
    found = {
        name: pc.extract_regex(batch["attributes"], rf'(?:^|[; "]){key}[ =]+"*(?P<value>[^";]+)').flatten()[0]
        for name, key in _ATTRIBUTES.items()
    }
    table = pa.table({name: batch[name] for name in ("chrom", "start", "end", "strand", "kind")} | found)
    return table.group_by(table.column_names, use_threads=False).aggregate([]).to_pandas()
