"""Trains and streams on one device and on all, for `test_experiments.py`: OUT [COORDINATOR PROCESS]."""

import sys

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from support import TINY, scene

import jbgs
from jbgs import dfs

if len(sys.argv) > 2:
    jax.distributed.initialize(sys.argv[2], 2, int(sys.argv[3]))
mesh = jax.sharding.Mesh(jax.devices(), "batch")


def trained(**options):
    model = jbgs.fit(scene(8, TINY)[0], jbgs.with_steps(jbgs.PAPER, 5), is_complex=False, **options)
    return np.concatenate([x.ravel() for x in jax.tree.leaves(model.params)])


counts = np.random.default_rng(0).poisson(2, (4, 5, 10, 20)).astype(np.float32)
config = dfs.Published()
streams = jax.vmap(lambda y: dfs.run(dfs.init((10, 20), config), y, config)[1].background)
sharded = jax.shard_map(streams, mesh=mesh, in_specs=jax.P("batch"), out_specs=jax.P("batch"), check_vma=False)
placed = jax.make_array_from_callback(counts.shape, jax.NamedSharding(mesh, jax.P("batch")), counts.__getitem__)
np.savez(
    sys.argv[1],
    devices=mesh.size,
    params=trained(),
    shared_params=trained(mesh=mesh),
    streams=jax.jit(streams)(counts),
    shared_streams=process_allgather(jax.jit(sharded)(placed), tiled=True),
)
