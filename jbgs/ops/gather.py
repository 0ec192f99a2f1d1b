"""Looking rows up without checking their indices."""

from jaxtyping import Array, ArrayLike, Integer, Shaped


def take_unchecked(table: Shaped[Array, "row ..."], index: Integer[ArrayLike, "..."]) -> Shaped[Array, "..."]:
    """`table[index]`, for indices known to lie in 0 ≤ index < len(table). Checks would keep it from vectorising."""
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
