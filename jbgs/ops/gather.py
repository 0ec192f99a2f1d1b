"""Looking values up without checking their indices."""

from jaxtyping import Array, ArrayLike, Integer, Shaped

Index = Integer[ArrayLike, "..."]


def take_unchecked(table: Shaped[Array, "row ..."], index: Index | tuple[slice | Index, ...]) -> Shaped[Array, "..."]:
    """`table[index]`, for indices known to lie within it and not below 0. Checks would keep it from vectorising."""
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
