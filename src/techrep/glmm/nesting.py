"""Groups that differ only between subjects are compared between subjects, however the design names them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from techrep.glmm.design import Comparison, is_estimable
from techrep.glmm.formula import Formula

_SUBJECT = re.compile(
    r"(subj(ect)?|patient|donor|ind(iv(idual)?)?|participant|person|animal|mouse|rat|litter|cage|family)s?"
    r"[ _.]?(id|n|no|nr|num|number|nested)?|(.*[ _.])?id",
    re.IGNORECASE,
)


def between_subjects(table: pd.DataFrame, formula: Formula, comparisons: Sequence[Comparison]) -> Formula:
    """The formula with a random intercept for each fixed term whose levels are subjects within the compared groups.

    As fixed terms they would hide the groups' difference, or have it tested against the noise within a subject.
    """
    named = {part[0] for comparison in comparisons for part in (*comparison.differences, *comparison.within)}
    factors = [name for name in formula.variables if not pd.api.types.is_float_dtype(table[name])]
    free = [name for name in factors if name not in named]
    # Subjects that are numbered afresh in each group look like any other factor. Their name tells them apart, or else
    # the lack of both a term of their own and of replicates.
    numbered = [name for name in free if _SUBJECT.fullmatch(name)]
    if not numbered and factors and not table.duplicated(factors).any():
        numbered = [name for name in free if (name,) not in formula.terms]

    nested: list[tuple[str, ...]] = []
    for comparison in comparisons:
        changed = [difference[0] for difference in comparison.differences]
        for term in formula.terms:
            others = set(term) - set(changed)
            # A term with a level for each sample is a slip in the design, which is refused.
            if not others or not others <= set(free) or not table.duplicated(list(term)).any():
                continue
            if set(changed) <= set(term):
                is_nested = others <= set(numbered) and set(changed) <= set(factors)
            else:
                is_nested = _lies_within(table[comparison.includes(table)], term, changed) and not is_estimable(
                    table, replace(formula, terms=(tuple(changed), term)), comparison
                )
            if is_nested and term not in nested:
                nested.append(term)
    if not nested:
        return formula
    # A nested term also held the effects of the columns that it is nested in.
    outer = [tuple(name for name in term if name in named) for term in nested]
    terms = [term for term in (*formula.terms, *outer) if term and term not in nested]
    return replace(
        formula,
        terms=tuple({frozenset(term): term for term in terms}.values()),
        random=formula.random | {":".join(term): term for term in nested},
    )


def _lies_within(table: pd.DataFrame, term: tuple[str, ...], changed: list[str]) -> bool:
    """Whether each level of the term lies in one group, and some are replicates. A slope counts as two groups."""
    n_levels, n_groups = (len(table[list(columns)].drop_duplicates()) for columns in (term, changed))
    if any(pd.api.types.is_float_dtype(table[name]) for name in changed):
        n_groups = 2
    return n_levels == len(table[list({*term, *changed})].drop_duplicates()) and n_levels > n_groups
