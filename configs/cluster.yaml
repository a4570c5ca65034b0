# A dask.distributed cluster; docs/clusters.md says how to start and size one.
scheduler: tcp://127.0.0.1:8786
