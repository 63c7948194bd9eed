"""Several h5ad files as one AnnData, for result.h5ad."""

import warnings
from collections.abc import Mapping

import anndata
from anndata import AnnData

from techrep.io.names import free_name

_MATRICES = ("layers", "obsm", "obsp", "varm", "varp")


def join_h5ad(parts: Mapping[str, AnnData]) -> tuple[AnnData, list[str]]:
    """Stack the cells of files, each known by its label. Also returns the names of what cannot be joined.

    An entry of var or uns on which the files differ is kept for each, with the file's label after its name.
    """
    # anndata warns of some of what it drops, and all of that is returned.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        joined = anndata.concat(parts, join="outer", merge="same", uns_merge="same", index_unique="-", pairwise=True)
    # Mappings in uns are merged key by key, which leaves only what the files share.
    shared_uns = [name for name in joined.uns if all(_is_whole(joined.uns, part.uns, name) for part in parts.values())]
    joined.uns, shared_var = {name: joined.uns[name] for name in shared_uns}, joined.var.columns
    for label, part in parts.items():
        for name in part.var.columns.difference(shared_var, sort=False):
            joined.var[free_name(f"{name}_{label}", joined.var)] = part.var[name].reindex(joined.var_names)
        for name in sorted(part.uns.keys() - shared_uns):
            joined.uns[free_name(f"{name}_{label}", joined.uns)] = part.uns[name]
    lost = [
        f"{slot}/{name}"
        for slot in _MATRICES
        for name in dict.fromkeys(name for part in parts.values() for name in getattr(part, slot))
        if name is not None and name not in getattr(joined, slot)
    ]
    raws = [part.raw for part in parts.values() if part.raw is not None]
    if raws and joined.raw is None:
        lost.append("raw")
    elif raws:
        lost += dict.fromkeys(f"raw/var/{name}" for raw in raws for name in raw.var if name not in joined.raw.var)
        lost += dict.fromkeys(f"raw/varm/{name}" for raw in raws for name in raw.varm if name not in joined.raw.varm)
    return joined, lost


def _is_whole(joined: Mapping, part: Mapping, name: str) -> bool:
    if not isinstance(part.get(name), Mapping):
        return name in joined or name not in part
    return name in joined and all(_is_whole(joined[name], part[name], inner) for inner in part[name])
