"""recur beside its peers and the machine's floors. Linux only: processes are measured through /proc."""
